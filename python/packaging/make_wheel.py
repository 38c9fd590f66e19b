"""Usage: make_wheel.py ARCHIVE README WHEEL

Turns a tar archive of the package into a wheel, with the same bytes every time.
"""

import base64
import hashlib
import stat
import sys
import tarfile
import zipfile
from pathlib import Path

MAX_BYTES = 15_000_000

# PyTorch is only an extra, since the right build of it depends on the machine.
METADATA = """Metadata-Version: 2.1
Name: streamlab
Version: {version}
Summary: Checks, diagnoses and speeds up the use of CUDA streams in PyTorch
Requires-Python: >=3.10
Provides-Extra: torch
Requires-Dist: torch>=2.10; extra == "torch"
Description-Content-Type: text/markdown

"""

ENTRY_POINTS = """[console_scripts]
streamlab = streamlab.__main__:main

[torch_dynamo_backends]
streamlab = streamlab:backend
"""

WHEEL = """Wheel-Version: 1.0
Generator: streamlab
Root-Is-Purelib: false
Tag: {tag}
"""


def main(archive: Path, readme: Path, wheel: Path) -> None:
    name, version, tag = wheel.stem.split("-", 2)
    info = f"{name}-{version}.dist-info"
    files: dict[str, tuple[bytes, int]] = {}  # With each one's permissions.
    with tarfile.open(archive) as tar:
        for member in tar:
            if source := tar.extractfile(member):
                files[member.name] = (source.read(), member.mode)
    metadata = METADATA.format(version=version).encode() + readme.read_bytes()
    files[f"{info}/METADATA"] = (metadata, 0o644)
    files[f"{info}/WHEEL"] = (WHEEL.format(tag=tag).encode(), 0o644)
    files[f"{info}/entry_points.txt"] = (ENTRY_POINTS.encode(), 0o644)

    record = ""
    for path, (data, _) in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=")
        record += f"{path},sha256={digest.decode()},{len(data)}\n"
    files[f"{info}/RECORD"] = (f"{record}{info}/RECORD,,\n".encode(), 0o644)

    with zipfile.ZipFile(wheel, "w") as out:
        for path, (data, mode) in files.items():
            entry = zipfile.ZipInfo(path)
            entry.external_attr = (stat.S_IFREG | mode) << 16
            out.writestr(entry, data, zipfile.ZIP_DEFLATED)
    if wheel.stat().st_size > MAX_BYTES:
        sys.exit(f"The wheel is larger than {MAX_BYTES} bytes.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
