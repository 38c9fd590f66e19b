"""The study own_job: several instances of the user's job, in each way of sharing.

The case `alone` comes first, and its answer has the outputs that the others must match.
"""

import base64
import contextlib
import functools
import gc
import io
import itertools
import math
import os
import statistics
import sys
import time
import traceback
from typing import Any

import streamlab_job
import streamlab_peer as peer
import streamlab_worker
import torch
import torch_instances as ways
import torch_outputs
from streamlab_values import Values, is_all_nan, require_numbers, values_of
from streamlab_worker import Worker
from torch_inputs import VARIATIONS
from torch_instances import Instance
from torch_share import own_host_bytes

CHECKED_REQUESTS = 5
REPEATS_OF_A_VARYING_JOB = 8
# What one instance alone would take in a sample. It spans many time slices.
SAMPLE_ALONE_MS = 40
WAYS = {"streams": ways.streams, "threads": ways.threads, "graphs": ways.graphs}


def size_of(instance: Instance) -> int:
    values = values_of((instance.inputs, instance.output))
    return sum(value.numel() for value in values)


class Alone:
    """Runs each instance with no other in the process, as the others will be asked to."""

    def __init__(self, case: peer.Case, device: torch.device, worker: Worker) -> None:
        self._params, self._device, self._worker = case["params"], device, worker
        self._seed = torch.initial_seed()
        self._first_variation = (case["reference"] or {}).get("again", 0)
        self._facts: dict[str, float] = {}

    def answer(self) -> peer.Case:
        """Chooses the first variation of the inputs that tells the instances apart."""
        plain = self._run("none", 0)
        require_numbers(plain)
        facts, numbers = self._facts, range(self._params["instances"])
        chosen = "none", [plain for _ in numbers], self._tolerances("none", plain)
        can_compare = bool(chosen[2]) and min(chosen[2]) < 1
        for variation in VARIATIONS[self._first_variation :] if can_compare else ():
            try:
                outputs = [self._run(variation, number) for number in numbers]
                limits = self._tolerances(variation, outputs[0])
            except Exception:  # noqa: BLE001
                # The next is tried in a new process, since a kernel's assertion
                # spoils this one.
                return {"again": VARIATIONS.index(variation) + 1}
            if not any(map(is_all_nan, outputs)) and any(
                torch_outputs.differ(other, outputs[0], limits)
                for other in outputs[1:] or [plain]
            ):
                chosen = variation, outputs, limits
                break
        saved = io.BytesIO()
        torch.save(chosen, saved)
        return facts | {
            "expected": base64.b64encode(saved.getvalue()).decode(),
            "check": torch_outputs.labels(plain, chosen[2], chosen[0] != "none"),
        }

    def _run(self, variation: str, number: int, seed: int = 0) -> Values:
        gc.collect()
        make = functools.partial(
            streamlab_job.make, self._params["batch"], self._device
        )
        instance = Instance(make, self._device, self._seed, self._worker.note_progress)
        ways.seed_all(self._seed + seed)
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


class Shared:
    """The instances that this process has, served in one of the ways."""

    def __init__(self, case: peer.Case, device: torch.device, worker: Worker) -> None:
        self._way, self._total = case["variant"], case["params"]["instances"]
        self._alone: dict[str, Any] = case["reference"]
        batch, self._numbers = case["params"]["batch"], range(self._total)
        self._processes = self._total if self._way in ("processes", "mps") else 1
        peer.require_host_memory(self._processes * self._alone["host_bytes"])
        if self._way == "batched":
            batch, self._numbers = batch * self._total, range(1)
        elif self._way in ("processes", "mps"):
            self._numbers = self._numbers[worker.index :][:1]
        seed = torch.initial_seed()
        make = functools.partial(streamlab_job.make, batch, device)
        self._instances = [
            Instance(make, device, seed, worker.note_progress) for _ in self._numbers
        ]
        self._serve = WAYS.get(self._way, ways.serial)(self._instances)
        worker.reply({"is_set_up": True})

    def answer(self, samples: int) -> peer.Case:
        host_bytes = own_host_bytes() * self._processes / self._total
        labels = self._check() | {"function": streamlab_job.file_and_name()[1]}
        if self._way == "batched":
            labels["valid"] = "only for shared weights"
        requests = math.ceil(SAMPLE_ALONE_MS / max(self._alone["request_ms"], 0.04))
        requests = max(requests, 2)

        def sample() -> list[peer.Timing]:
            before = time.process_time()
            timings = self._serve(requests)
            timings[0]["cpu_ms"] = 1e3 * (time.process_time() - before)
            return timings

        return peer.take_samples({self._way: sample}, samples)[self._way] | {
            "metrics": {"requests": requests, "worker_host_bytes": host_bytes},
            "labels": labels,
        }

    def _check(self) -> dict[str, str]:
        """Verifies the instances, and returns the labels that say how well."""
        if self._way == "batched" and self._total > 1:
            if size_of(self._instances[0]) <= self._alone["size"]:
                raise peer.Unsupported(
                    "its inputs and outputs don't grow with the batch"
                )
            return {"verified": "only that it grows with the batch"}
        saved = io.BytesIO(base64.b64decode(self._alone["expected"]))
        variation, expected, limits = torch.load(saved, weights_only=True)
        with contextlib.ExitStack() as stack:
            for number, instance in zip(self._numbers, self._instances):
                stack.enter_context(instance.varied_inputs(variation, number))
            self._serve(CHECKED_REQUESTS)
            outputs = [values_of(instance.output) for instance in self._instances]
        for number, actual in zip(self._numbers, outputs):
            try:
                torch_outputs.verify(number, actual, expected[number], limits)
            except peer.WrongResult as error:
                if self._way != "graphs":
                    raise
                raise peer.Unsupported(
                    f"a graph leaves out its host code: {error}"
                ) from None
        return dict(self._alone["check"])


def patience_s() -> float:
    """Returns how long one call of the job may take."""
    text = os.environ.get("STREAMLAB_JOB_TIMEOUT", "60")
    with contextlib.suppress(ValueError):
        if 0 < float(text) <= 500:
            return float(text)
    raise peer.Misuse(
        f'STREAMLAB_JOB_TIMEOUT is "{text}", and must be up to 500 seconds'
    )


def explain_hang() -> str:
    stacks = map(traceback.extract_stack, sys._current_frames().values())
    where = next(filter(None, map(streamlab_job.users_frames, stacks)), "the card")
    return f"hung at {where} for {patience_s():g} s, which is $STREAMLAB_JOB_TIMEOUT"


def measure(case: peer.Case, samples: int) -> peer.Case:
    worker, seed = streamlab_worker.current, torch.initial_seed()
    assert worker is not None
    worker.watch(patience_s(), explain_hang)
    device = torch.device("cpu")
    if case["labels"]["processor"] == "gpu":
        device = torch.device("cuda", torch.cuda.current_device())
    if case["variant"] in ("threads", "processes", "mps"):
        share = torch.get_num_threads() // case["params"]["instances"]
        torch.set_num_threads(max(1, share))
    torch.backends.cudnn.benchmark = False  # That is the job's own choice.
    ways.seed_all(seed)
    streamlab_job.import_file()
    torch.manual_seed(seed)  # The file may have set a seed of its own.
    if case["variant"] == "alone":
        return Alone(case, device, worker).answer()
    return Shared(case, device, worker).answer(samples)
