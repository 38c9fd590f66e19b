"""What every torch_peer.py shares: its command line, its clock and its errors.

The harness puts this module on the path. A script calls `main` with a function that
measures one case. That function sets the case up, verifies it, and calls `sample_ms`,
which waits while the harness samples the job among the point's other variants.
"""

import argparse
import ctypes
import difflib
import functools
import itertools
import json
import math
import os
import signal
import time
from collections.abc import Callable, Mapping
from typing import Any

import streamlab_worker
import torch

Case = dict[str, Any]
Timing = dict[str, Any]  # It has the fields of common/schedule/timing.h.

REWARM_BELOW_MS = 20
PR_SET_PDEATHSIG = 1

# Otherwise torch.compile starts a process for each core, beside what is timed. Inductor
# reads this when it is imported, which a study's `peer_imports` may do before `main`.
os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

# The variants that the harness is waiting to sample, and the number of samples that the
# script was asked for. It is None once they have been sampled, or with no harness.
_awaited: tuple[list[str], int] | None = None


class WrongResult(Exception):
    """Fails the case that is being measured."""


class Unsupported(Exception):
    """Skips the case that is being measured."""


class _OutOfMemory(Unsupported):
    """Skips the case, which the harness then tries by itself."""


class _BadAnswer(Exception):
    """Fails a case whose answer can't be stored."""


class Misuse(Exception):
    """The user's --job isn't one. It ends the run, with exit status 2."""


def require_host_memory(needed: int) -> None:
    """Skips the case unless that many bytes were free when this script started."""
    free = int(os.environ.get("STREAMLAB_FREE_HOST_BYTES", needed))
    if needed > free:
        raise _OutOfMemory(f"needs {needed} bytes of host memory, and {free} are free")


def require_several_processes() -> None:
    if os.environ.get("STREAMLAB_EXCLUSIVE_PROCESS"):
        raise Unsupported(
            "the card is in exclusive-process mode, so only one process can use it"
        )


def die_with_parent() -> None:
    parent = os.getppid()
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent:
        os.kill(os.getpid(), signal.SIGKILL)


def time_ms(job: Callable[[], object]) -> float:
    """Returns the wall time of one call and of the work that it queued on the card."""
    wait = torch.cuda.synchronize if torch.cuda.is_available() else lambda: None
    wait()
    start = time.perf_counter()
    job()
    wait()
    return 1e3 * (time.perf_counter() - start)


def take_samples(
    jobs: Mapping[str, Callable[[], list[Timing]]], count: int
) -> dict[str, Case]:
    """Returns the `samples_ms` of each job, and a baseline's `control_ms`.

    A job gives a timing for each of its threads. The harness chooses when each runs,
    and how often, if `jobs` are the variants that it is waiting for. Otherwise, as in
    a trial of which form is fastest, each runs `count` times here.
    """
    global _awaited
    worker = streamlab_worker.current
    if worker and _awaited and set(jobs) <= set(_awaited[0]):
        _awaited = None
        request = worker.reply({"sampled": list(jobs)})
        while "run" in request:
            request = worker.reply({"timings": jobs[request["run"]]()})
        return {
            name: {
                key: case[key] for key in ("samples_ms", "control_ms") if key in case
            }
            for name, case in request["samples"].items()
        }
    rounds = [{name: job() for name, job in jobs.items()} for _ in range(count)]
    return {
        name: {"samples_ms": [max(t["total_ms"] for t in one[name]) for one in rounds]}
        for name in jobs
    }


def collect(sample: Callable[[], float], count: int) -> list[float]:
    """Returns samples of a function that times itself, in milliseconds.

    Pass on the `samples` that `measure` was given, and the harness interleaves these
    with the point's other variants. Any other count is taken here and now.
    """
    name = ""
    if _awaited and len(_awaited[0]) == 1 and count == _awaited[1]:
        name = _awaited[0][0]
    taken = take_samples({name: lambda: [{"total_ms": sample()}]}, count)
    return list(taken[name]["samples_ms"])


def sample_ms(job: Callable[[], object], count: int, warm_ms: float = 0) -> list[float]:
    """Like `collect`, for a job that has been warmed.

    A short one is warmed each time: for `warm_ms`, and then by one more call.
    """
    last = 0.0

    def sample() -> float:
        nonlocal last
        if last < REWARM_BELOW_MS:
            warmed_ms = last
            while warmed_ms < warm_ms:
                warmed_ms += time_ms(job)
            job()
        last = time_ms(job)
        return last

    return collect(sample, count)


def time_interleaved(
    calls: Mapping[str, Callable[[], object]],
    answers: Mapping[str, Case],
    baseline: str,
    rounds: int,
    warm_ups: int,
) -> None:
    """Gives each call's answer its samples, and the baseline's a control too.

    `warm_ups` calls come before each sample. The harness chooses the number of rounds.
    """

    def sample(call: Callable[[], object]) -> list[Timing]:
        return [{"total_ms": [time_ms(call) for _ in range(warm_ups + 1)][-1]}]

    jobs = {name: functools.partial(sample, call) for name, call in calls.items()}
    for name, samples in take_samples(jobs, rounds).items():
        answers[name].update(samples)


def _number(value: Any, name: str) -> float:
    try:
        if math.isfinite(number := float(value)):
            return number
    except (TypeError, ValueError, RuntimeError):
        pass
    raise _BadAnswer(f"{name} is {value!r:.40}, and must be a finite number")


def _tidied(result: object) -> Case:
    """Returns an answer in the types that a run stores, whatever NumPy or PyTorch gave."""
    if not isinstance(result, dict):
        raise _BadAnswer(
            f"measure returned {result!r:.40}, and must return a dict such as "
            '{"samples_ms": peer.sample_ms(job, samples)}'
        )
    known = ["samples_ms", "metrics", "labels"]
    for key in result.keys() - known:
        for meant in difflib.get_close_matches(key, known, cutoff=0.8):
            raise _BadAnswer(f"measure returned the key {key}; is that {meant}?")
    tidy = dict(result)
    if "samples_ms" in tidy:
        tidy["samples_ms"] = [_number(ms, "a sample") for ms in tidy["samples_ms"]]
    if "metrics" in tidy:
        metrics = tidy["metrics"].items()
        tidy["metrics"] = {k: _number(v, f"the metric {k}") for k, v in metrics}
    if "labels" in tidy:
        tidy["labels"] = {k: str(v) for k, v in tidy["labels"].items()}
    return tidy


def _cudnn_version() -> str:
    """Returns a version such as "9.10.2", or "" if PyTorch can load no cuDNN."""
    read: Callable[[], int | None] = torch.backends.cudnn.version
    try:
        number = read()
    except RuntimeError:
        return ""
    if not number:
        return ""
    # Before version 9, the minor version had one digit.
    major, rest = divmod(number, 10_000 if number >= 90_000 else 1000)
    return f"{major}.{rest // 100}.{rest % 100}"


def answer(measure: Callable[[Case, int], Case], case: Case, samples: int) -> Case:
    """Returns the keys of a case that `measure` fills in, or why it couldn't."""
    labels = {"processor": "gpu", "checked": "no"} | case.get("labels", {})
    if labels["processor"] == "gpu" and not torch.cuda.is_available():
        return {"status": "skipped", "reason": "this PyTorch has no CUDA"}
    try:
        result = _tidied(measure(case, samples))
    except WrongResult as error:
        return {"status": "failed", "reason": f"wrong result: {error}"}
    except (_OutOfMemory, torch.cuda.OutOfMemoryError) as error:
        reason = str(error).split(" GPU ")[0]
        return {"status": "skipped", "reason": reason, "out_of_memory": True}
    except Unsupported as error:
        return {"status": "skipped", "reason": str(error)}
    except _BadAnswer as error:
        return {"status": "failed", "reason": str(error)}
    labels["torch"] = str(torch.__version__)
    if labels["processor"] == "gpu" and (cudnn := _cudnn_version()):
        labels["cudnn"] = cudnn
    return result | {"labels": labels | result.get("labels", {})}


def main(
    measure: Callable[[Case, int], Case],
    by_point: Mapping[str, Callable[[list[Case], int], list[Case]]] | None = None,
) -> None:
    """Answers each case with `measure(case, samples)`, which returns the keys to fill in.

    Each case has a process of its own. A study in `by_point` has a function that
    answers all of a point's cases in one process instead.
    """
    options = _start()
    for cases in _points(options.cases):
        if together := (by_point or {}).get(cases[0].get("study", "")):
            _answer_together(together, cases, options)
            continue
        for case in cases[:1] if streamlab_worker.current else cases:
            _answer_together(
                lambda one, samples: [answer(measure, one[0], samples)], [case], options
            )


def main_by_point(measure: Callable[[list[Case], int], list[Case]]) -> None:
    """Answers all of a point's cases with `measure(cases, samples)`, in one process."""
    options = _start()
    for cases in _points(options.cases):
        _answer_together(measure, cases, options)


def _points(cases: list[Case]) -> list[list[Case]]:
    points = itertools.groupby(cases, lambda c: (c.get("study"), c.get("params")))
    return [list(point) for _, point in points]


def _start() -> argparse.Namespace:
    """Reads the command line, and sets PyTorch up as every peer has it."""
    parser = argparse.ArgumentParser(description="The harness starts this script.")
    parser.add_argument("--out", required=True, help="gets a line for each case")
    parser.add_argument("--device", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--samples", type=int, default=30)
    parser.add_argument("cases", nargs="+", type=json.loads, help="as JSON")
    options = parser.parse_args()
    extras = {"job": None, "reference": None}
    if streamlab_worker.current:
        request = streamlab_worker.current.first_request
        options.cases = request["cases"]
        extras = {
            "job": json.loads(request["job"] or "null"),
            "reference": request["reference"],
        }
    options.cases = [extras | case for case in options.cases]
    if torch.cuda.is_available():
        torch.cuda.set_device(options.device)
    torch.manual_seed(options.seed)
    torch.backends.cudnn.benchmark = True
    return options


def _answer_together(
    measure: Callable[[list[Case], int], list[Case]],
    cases: list[Case],
    options: argparse.Namespace,
) -> None:
    global _awaited
    if streamlab_worker.current:
        _awaited = [case["variant"] for case in cases], options.samples
        streamlab_worker.current.reply({"takes": _awaited[0]})
    results = measure(cases, options.samples)
    with open(options.out, "a") as out:
        for case, result in zip(cases, results, strict=True):
            line = {k: v for k, v in case.items() if k not in ("job", "reference")}
            print(json.dumps(line | result, allow_nan=False), file=out)
