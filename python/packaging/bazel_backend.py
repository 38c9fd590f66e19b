"""This PEP 517 backend lets `pip install .` build the wheel with Bazel."""

import shutil
import subprocess
import tempfile
from pathlib import Path


def build_wheel(
    wheel_directory: str,
    config_settings: object = None,
    metadata_directory: object = None,
) -> str:
    # No server and no build folder outlive the installation.
    with tempfile.TemporaryDirectory() as folder:
        bazel = ["tools/bazel", "--batch", f"--output_base={folder}/base"]
        flags = [f"--symlink_prefix={folder}/"]
        subprocess.run([*bazel, "build", *flags, "//python:wheel"], check=True)
        (wheel,) = Path(folder, "bin/python").glob("streamlab-*.whl")
        shutil.copyfile(wheel, Path(wheel_directory) / wheel.name)
    return wheel.name
