"""One process of the study own_job. lib/job_workers.cc starts it, and asks the questions."""

import contextlib
import ctypes
import gc
import io
import itertools
import json
import os
import statistics
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import streamlab_job
import streamlab_peer as peer
import streamlab_worker
import torch
import torch_instances as ways
import torch_outputs
from streamlab_values import Values, is_all_nan, require_numbers, values_of
from streamlab_worker import Body, Code, Worker
from torch_inputs import VARIATIONS
from torch_instances import Instance

CHECKED_REQUESTS = 5
REPEATS_OF_A_VARYING_JOB = 8
CU_DEVICE_ATTRIBUTE_MPS_ENABLED = 133
WAYS = {"streams": ways.streams, "threads": ways.threads, "graphs": ways.graphs}

Config = dict[str, Any]


class InputsRefused(Exception):
    """The job failed on varied inputs. The message is the next variation's index.

    That one is tried in a new process, since a kernel's assertion spoils this one.
    """


def open_device(config: Config, worker: Worker) -> torch.device:
    if config["device"] is None:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise peer.Unsupported("this PyTorch can't use the GPU")
    device = torch.device("cuda", config["device"])
    torch.cuda.set_device(device)
    if config["way"] == "mps":
        # A client that can't reach its daemon silently runs without it.
        attached = ctypes.c_int()
        ctypes.CDLL("libcuda.so.1").cuDeviceGetAttribute(
            ctypes.byref(attached), CU_DEVICE_ATTRIBUTE_MPS_ENABLED, 0
        )
        if not attached.value:
            raise peer.Unsupported("it didn't attach to the MPS daemon")
        worker.is_mps_client = True
    return device


def own_host_bytes() -> int:
    """What this process has in memory, less shared files."""
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGESIZE")


def size_of(instance: Instance) -> int:
    values = values_of((instance.inputs, instance.output))
    return sum(value.numel() for value in values)


class Alone:
    """Runs each instance with no other in the process, as the others will be asked to.

    It chooses the variation of the inputs: the first that tells the instances apart.
    """

    def __init__(self, config: Config, device: torch.device, worker: Worker) -> None:
        self._config, self._device, self._worker = config, device, worker
        self._facts: dict[str, float] = {}
        plain = self._run("none", 0)
        require_numbers(plain)
        facts = self._facts
        variation, outputs = "none", [plain] * config["instances"]
        limits = self._tolerances("none", plain)
        if limits and min(limits) < 1:
            variation, outputs, limits = self._vary(plain) or (
                variation,
                outputs,
                limits,
            )
        labels = torch_outputs.labels(plain, limits, told_apart=variation != "none")
        saved = io.BytesIO()
        torch.save(
            {
                "variation": variation,
                "outputs": outputs,
                "limits": limits,
                "labels": labels,
                "size": facts["size"],
            },
            saved,
        )
        self._answers = {
            b"outputs": saved.getvalue(),
            b"facts": json.dumps(facts).encode(),
        }

    def __call__(self, request: bytes) -> bytes:
        return self._answers[request]

    def _run(self, variation: str, number: int, seed: int = 0) -> Values:
        gc.collect()
        config = self._config
        instance = Instance(
            config["batch"], self._device, config["seed"], self._worker.note_progress
        )
        ways.seed_all(config["seed"] + seed)
        serve = ways.serial([instance])
        with instance.varied_inputs(variation, number):
            answers_ms = serve(CHECKED_REQUESTS)[0]["host_waits_ms"]
            values = values_of(instance.output)
        self._facts = {
            "request_ms": statistics.median(
                b - a for a, b in itertools.pairwise(answers_ms)
            ),
            "size": size_of(instance),
            "host_bytes": own_host_bytes(),
        }
        return values

    def _tolerances(self, variation: str, first: Values) -> list[float]:
        repeats = [self._run(variation, 0, seed=1)]
        if any(torch_outputs.errors(repeats[0], first)):
            seeds = range(2, 1 + REPEATS_OF_A_VARYING_JOB)
            repeats += [self._run(variation, 0, seed) for seed in seeds]
        return torch_outputs.tolerances(first, repeats)

    def _vary(self, plain: Values) -> tuple[str, list[Values], list[float]] | None:
        for index in range(self._config["first_variation"], len(VARIATIONS)):
            variation = VARIATIONS[index]
            try:
                numbers = range(self._config["instances"])
                outputs = [self._run(variation, number) for number in numbers]
                limits = self._tolerances(variation, outputs[0])
            except Exception as error:
                raise InputsRefused(index + 1) from error
            others = outputs[1:] or [plain]
            if not any(map(is_all_nan, outputs)) and any(
                torch_outputs.differ(other, outputs[0], limits) for other in others
            ):
                return variation, outputs, limits
        return None


class Shared:
    """The instances that this process has, served in one of the ways."""

    def __init__(self, config: Config, device: torch.device, worker: Worker) -> None:
        self._way, self._total = config["way"], config["instances"]
        batch, self._numbers = config["batch"], range(self._total)
        if self._way == "batched":
            batch, self._numbers = batch * self._total, range(1)
        elif self._way in ("processes", "mps"):
            self._numbers = self._numbers[config["index"] :][:1]
        self._instances = [
            Instance(batch, device, config["seed"], worker.note_progress)
            for _ in self._numbers
        ]
        self._serve = WAYS.get(self._way, ways.serial)(self._instances)

    def __call__(self, request: bytes) -> bytes:
        verb, _, argument = request.partition(b" ")
        answer = self._check(argument) if verb == b"check" else self._run(int(argument))
        return json.dumps(answer).encode()

    def _run(self, requests: int) -> object:
        before = time.process_time()
        timings = self._serve(requests)
        return {"timings": timings, "cpu_ms": 1e3 * (time.process_time() - before)}

    def _check(self, saved: bytes) -> object:
        host_bytes = own_host_bytes()
        expected = torch.load(io.BytesIO(saved), weights_only=True)
        labels = expected["labels"]
        if self._way == "batched" and self._total > 1:
            if size_of(self._instances[0]) <= expected["size"]:
                raise peer.Unsupported(
                    "its inputs and outputs don't grow with the batch"
                )
            labels = {"verified": "only that it grows with the batch"}
        else:
            self._verify(expected)
        return {"host_bytes": host_bytes, "labels": labels}

    def _verify(self, expected: dict[str, Any]) -> None:
        with contextlib.ExitStack() as stack:
            for number, instance in zip(self._numbers, self._instances):
                stack.enter_context(
                    instance.varied_inputs(expected["variation"], number)
                )
            self._serve(CHECKED_REQUESTS)
            outputs = [values_of(instance.output) for instance in self._instances]
        for number, actual in zip(self._numbers, outputs):
            try:
                torch_outputs.verify(
                    number, actual, expected["outputs"][number], expected["limits"]
                )
            except peer.WrongResult as error:
                if self._way != "graphs":
                    raise
                raise peer.Unsupported(
                    f"a graph leaves out its host code: {error}"
                ) from None


def explain(error: BaseException) -> tuple[Code, str]:
    if isinstance(error, InputsRefused):
        return Code.OUT_OF_RANGE, str(error)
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


def explain_hang(patience_s: float) -> str:
    stacks = map(traceback.extract_stack, sys._current_frames().values())
    where = next(filter(None, map(streamlab_job.users_frames, stacks)), "the card")
    return f"hung at {where} for {patience_s:g} s, which is $STREAMLAB_JOB_TIMEOUT"


def main() -> None:
    worker, index = Worker(), streamlab_worker.index()

    def set_up(text: bytes) -> Body:
        config = json.loads(text) | {"index": index}
        worker.watch(config["patience_s"], lambda: explain_hang(config["patience_s"]))
        device = open_device(config, worker)
        if config["way"] in ("threads", "processes", "mps"):
            torch.set_num_threads(
                max(1, torch.get_num_threads() // config["instances"])
            )
        ways.seed_all(config["seed"])
        streamlab_job.import_file()
        return (Alone if config["way"] == "alone" else Shared)(config, device, worker)

    worker.serve(set_up, explain)


if __name__ == "__main__":
    main()
