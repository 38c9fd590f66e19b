"""Sets up, verifies and times the variants of every study of whole_networks."""

import contextlib
import math
import os
from collections.abc import Callable, Iterator
from typing import Any

import streamlab
import streamlab_job
import streamlab_peer as peer
import torch
import torch_compare
import torch_models
import torch_variants
from streamlab_values import require_numbers, values_of
from torch_models import Job

MOST_COMPILERS = 16
# A process sleeps while the others take their samples, and its Python is then slow for
# several calls. A loop that serves or trains doesn't pay that.
WARM_MS = 4


@contextlib.contextmanager
def compiling_on_all_cores() -> Iterator[None]:
    """Lends Inductor a pool of processes, and ends them before anything is timed.

    The harness sets a point's peers up one after another, so the cores are free.
    """
    from torch._inductor import async_compile, config

    config.compile_threads = min(MOST_COMPILERS, len(os.sched_getaffinity(0)))
    try:
        yield
    finally:
        config.compile_threads = 1
        async_compile.shutdown_compile_workers()


@contextlib.contextmanager
def setting_up(case: peer.Case) -> Iterator[None]:
    """Skips a case that lacks a library, and prepares for one that compiles."""
    if torch.__version__ < "2.10":
        raise peer.Unsupported(f"needs PyTorch 2.10, not {torch.__version__}")
    # Its search is noisy, so each variant's process would get other kernels.
    torch.backends.cudnn.benchmark = False
    compiles = case["variant"] in torch_variants.COMPILERS and torch.cuda.is_available()
    try:
        with compiling_on_all_cores() if compiles else contextlib.nullcontext():
            yield
    except ModuleNotFoundError as error:
        if case["study"] == "job" or str(error.name).startswith("streamlab"):
            raise
        raise peer.Unsupported(f"{error.name} isn't installed") from error


def load(case: peer.Case, device: torch.device) -> Job:
    batch = case["params"]["batch"]
    if case["study"] == "job":
        fn, inputs = streamlab_job.make(batch, device)
        require_numbers(values_of(fn(*inputs)))
        return torch_models.users_job(fn, inputs)
    study = {"inference": torch_models.inference, "training": torch_models.training}
    return study[case["study"]](case["params"]["model"], batch, device)


def plan_on_cpu(case: peer.Case) -> peer.Case:
    answer: peer.Case = {"status": "skipped", "reason": "there is no GPU"}
    if case["variant"] == case["baseline"]:
        job = load(case, torch.device("cpu"))
        plan = streamlab.plan(job.eager(), *job.inputs)
        answer["labels"] = {"plan": str(plan).replace("\n", " ")}
    return answer


def verify(case: peer.Case, fn: Callable[..., Any], job: Job) -> peer.Case:
    """Returns the answer's labels and metrics so far."""
    name = case["variant"]
    if name == "torch_eager":
        require_numbers(values_of(fn(*job.inputs)))
        return {"labels": {}, "metrics": {}}
    try:
        error, how = torch_compare.verify(fn, job, name in torch_variants.COMPILERS)
    except peer.WrongResult as wrong:
        # PyTorch's graphs drop a function's work on the host without a word.
        if case["study"] == "job" and name in torch_variants.PYTORCHS_OWN:
            raise peer.Unsupported(f"it changes the job's result: {wrong}") from wrong
        raise
    return {"labels": {"verified": how}, "metrics": {"error": error}}


def add_reports(case: peer.Case, fn: Callable[..., Any], answer: peer.Case) -> None:
    """Records what streamlab or Inductor says of the graphs that made the last call."""
    metrics, labels = answer["metrics"], answer["labels"]
    if case["variant"] == "reduce_overhead":
        skips = torch._dynamo.utils.counters["inductor"]["cudagraph_skips"]
        metrics["plain_pieces"] = skips
    elif case["variant"] == "backend":
        pieces = streamlab.reports()
        metrics |= torch_variants.count_pieces(pieces)
        if case["study"] == "job" and len(pieces) == 1:
            labels["plan"] = pieces[0].reason
    elif isinstance(fn, streamlab.Parallelized):
        report = fn.report
        if not report.is_graph:
            raise peer.Unsupported(report.reason)
        reported = {
            "streams": report.streams,
            "peak_device_bytes": report.bytes,
            "bound_ms": report.bound_ms,
            "reported_gain": report.gain,
        }
        metrics |= {k: v for k, v in reported.items() if math.isfinite(v)}
        labels["checked"] = "yes"
        if case["study"] == "job":
            labels["plan"] = report.reason


def measure(case: peer.Case, samples: int) -> peer.Case:
    with setting_up(case):
        if not torch.cuda.is_available():
            return plan_on_cpu(case)
        if case["variant"] in torch_variants.COMPILERS:
            # Dropout then draws the same numbers as in eager calls.
            torch._inductor.config.fallback_random = True
        job = load(case, torch.device("cuda", torch.cuda.current_device()))
        variant = torch_variants.make_variant(case["variant"], job)
        answer = verify(case, variant.fn, job)
        # The eager calls of the check may have replaced gradients.
        for _ in range(torch_variants.WARM_UPS):
            variant.fn(*job.inputs)
    answer["metrics"] |= variant.metrics
    add_reports(case, variant.fn, answer)
    fn, inputs = variant.fn, job.inputs
    samples_ms = peer.sample_ms(lambda: fn(*inputs), samples, WARM_MS)
    return answer | {"samples_ms": samples_ms}


def measure_zoo(cases: list[peer.Case], samples: int) -> list[peer.Case]:
    """A model's variants share a process, since loading its library takes longest.

    The baseline is no graph, so no other variant can slow it.
    """
    calls: dict[str, Callable[[], object]] = {}
    seed = torch.initial_seed()

    def set_up(case: peer.Case, samples: int) -> peer.Case:
        torch.manual_seed(seed)
        device = torch.device("cuda", torch.cuda.current_device())
        with setting_up(case):
            import torch_zoo  # It needs Python 3.11, for tomllib.

            try:
                trial = torch_zoo.set_up(
                    case["params"]["model"], case["variant"], device
                )
            except torch_zoo.Refused as error:
                skipped = {"status": "skipped", "reason": str(error)}
                return skipped | {"labels": {"taken": "refused"}}
            except (peer.WrongResult, torch.cuda.OutOfMemoryError, ModuleNotFoundError):
                raise
            except Exception as error:  # noqa: BLE001
                return {"status": "failed", "reason": streamlab_job.describe(error)}
        calls[case["variant"]] = trial.call
        return {"metrics": trial.metrics, "labels": trial.labels()}

    answers = {case["variant"]: peer.answer(set_up, case, samples) for case in cases}
    if calls:
        with torch.no_grad():
            peer.time_interleaved(calls, answers, cases[0]["baseline"], samples, 1)
    return list(answers.values())


if __name__ == "__main__":
    peer.main(measure, by_point={"zoo": measure_zoo})
