"""Lets `pip install git+URL` build the wheel with Bazel (PEP 517)."""

import shutil
import subprocess
from pathlib import Path


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: object = None,
) -> str:
    # With --batch, no server outlives pip's temporary checkout.
    subprocess.run(["tools/bazel", "--batch", "build", "//python:wheel"], check=True)
    wheels = Path("bazel-bin/python").glob("streamlab-*.whl")
    wheel = max(wheels, key=lambda path: path.stat().st_mtime)
    shutil.copyfile(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name
