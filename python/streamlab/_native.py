"""Runs the C++ programs that ship in the package."""

import subprocess
from pathlib import Path


def run_native(program: str, *arguments: str, stdin: str = "") -> str:
    """Returns what it prints, or raises its error message."""
    done = subprocess.run(
        [str(Path(__file__).parent / "bin" / program), *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env={},  # They find their libraries and files beside themselves.
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(
            done.stderr.strip() or f"{program} ended with status {done.returncode}"
        )
    return done.stdout
