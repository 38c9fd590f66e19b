"""The program that runs an experiment's torch_peer.py for the harness. Internal.

The script gets the command line that the guide shows, and appends its answers to a
file, which is sent to the harness when the script ends. In between, streamlab_peer lets
the harness take the samples. common/harness/measure/trial/script_process.h has the
messages.
"""

import contextlib
import ctypes
import importlib
import json
import os
import runpy
import sys
import tempfile
from pathlib import Path

import streamlab_job
import streamlab_peer as peer
import streamlab_worker
import torch
from streamlab_worker import Code, Message, Worker

_CU_DEVICE_ATTRIBUTE_MPS_ENABLED = 133


def _attach_to_mps(worker: Worker) -> None:
    """A client that can't reach its daemon would silently run without it."""
    attached = ctypes.c_int()
    if torch.cuda.is_available():
        torch.cuda.init()
        ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(
            ctypes.byref(attached), _CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0
        )
    if not attached.value:
        raise peer.Unsupported("it didn't attach to the MPS daemon")
    worker.is_mps_client = True


def _run_script(worker: Worker) -> Message:
    request = worker.first_request
    case, script = request["cases"][0], request["script"]
    os.environ.update(request["environment"])
    if case["labels"].get("workers") == "mps":
        _attach_to_mps(worker)
    # A file with no name leaves nothing behind, however the run ends.
    answers = tempfile.TemporaryFile()  # noqa: SIM115
    out = f"/proc/{os.getpid()}/fd/{answers.fileno()}"
    flags = [
        f"{x}" for n in ("device", "seed", "samples") for x in (f"--{n}", request[n])
    ]
    sys.argv = [script, "--out", out, *flags, json.dumps(case)]
    sys.path.insert(0, str(Path(script).parent))
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise
    lines = Path(out).read_text().splitlines()
    return {"answers": [json.loads(line) for line in lines if line.strip()]}


def _explain(error: BaseException) -> tuple[Code, str]:
    if isinstance(error, peer.Misuse):
        return Code.INVALID_ARGUMENT, str(error)
    if isinstance(error, peer.Unsupported):
        return Code.UNIMPLEMENTED, str(error)
    if isinstance(error, peer.WrongResult):
        return Code.INTERNAL, f"wrong result: {error}"
    words = streamlab_job.describe(error)
    if isinstance(error, MemoryError) or any(
        sign in str(error) for sign in ("out of memory", "can't allocate memory")
    ):
        return Code.RESOURCE_EXHAUSTED, words.split(" GPU ")[0]
    return Code.INTERNAL, words


if __name__ == "__main__":
    if torch.__version__ < "2.5":
        sys.exit("PyTorch is too old")
    for module in os.environ["STREAMLAB_PEER_IMPORTS"].split():
        # If a case needs it, the script's own import gives the error.
        with contextlib.suppress(Exception):
            importlib.import_module(module)
    streamlab_worker.serve(_run_script, _explain)
