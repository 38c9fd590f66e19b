"""This module finds and runs the C++ programs and libraries that ship in the package."""

import os
import subprocess
from pathlib import Path


def native_path(name: str) -> str:
    return str(Path(__file__).parent / "bin" / name)


def native_environment() -> dict[str, str]:
    """The programs find their libraries and files beside themselves.

    HOME is the folder that they leave out of pages.
    """
    return {"HOME": os.environ.get("HOME", "")}


def run_native(program: str, *arguments: str, stdin: str = "") -> str:
    """Returns what it prints, or raises its error message."""
    done = subprocess.run(
        [native_path(program), *arguments],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=native_environment(),
        check=False,
    )
    if done.returncode != 0:
        raise RuntimeError(
            done.stderr.strip() or f"{program} ended with status {done.returncode}"
        )
    return done.stdout
