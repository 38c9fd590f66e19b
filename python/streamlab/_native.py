"""The C++ programs and libraries that ship in the package."""

import subprocess
from pathlib import Path


def native_path(name: str) -> str:
    return str(Path(__file__).parent / "bin" / name)


def run_native(program: str, *arguments: str, stdin: str = "") -> str:
    """Returns what it prints, or raises its error message."""
    done = subprocess.run(
        [native_path(program), *arguments],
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
