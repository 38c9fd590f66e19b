"""Measures all of a point's variants in one process, interleaved."""

import statistics
import traceback
from collections.abc import Callable

import streamlab
import streamlab_job
import streamlab_peer as peer
import torch
import torch_models
from streamlab_values import require_numbers, values_of
from torch_models import Compiler, Job
from torch_variants import Variant, make_variant

ALONE_CALLS = 60  # They time the baseline before any other graph exists.
WARM_UPS = 2  # Of the caches, on the card and on the host.


def load(case: peer.Case, device: torch.device) -> Callable[[Compiler], Job]:
    batch = case["params"]["batch"]
    if case["study"] == "job":
        fn, inputs = streamlab_job.make(batch, device)
        require_numbers(values_of(fn(*inputs)))
        return lambda compiler: (compiler(fn), inputs)
    study = {"inference": torch_models.inference, "training": torch_models.training}
    return study[case["study"]](case["params"]["model"], batch, device)


def on_gpu(cases: list[peer.Case], rounds: int) -> list[peer.Case]:
    device = torch.device("cuda", torch.cuda.current_device())
    make_job = load(cases[0], device)
    baseline = cases[0]["baseline"]
    variants: dict[str, Variant] = {}

    def set_up(case: peer.Case, rounds: int) -> peer.Case:
        name = case["variant"]
        variant = variants[name] = make_variant(name, make_job, device)
        if name == baseline:
            times = [peer.time_ms(variant.call) for _ in range(ALONE_CALLS)]
            variant.metrics["alone_ms"] = statistics.median(times)
        labels = {}
        if variant.verified:
            labels["verified"] = variant.verified
        if variant.report:
            labels["checked"] = "yes"
            if case["study"] == "job":
                labels["plan"] = variant.report.reason
        return {"metrics": variant.metrics, "labels": labels}

    answers = {case["variant"]: peer.answer(set_up, case, rounds) for case in cases}
    calls = {name: variant.call for name, variant in variants.items()}
    peer.time_interleaved(calls, answers, baseline, rounds, WARM_UPS)
    return list(answers.values())


def on_cpu(cases: list[peer.Case]) -> list[peer.Case]:
    fn, inputs = load(cases[0], torch.device("cpu"))(lambda fn: fn)
    advice = str(streamlab.plan(fn, *inputs))
    answers = [skipped("there is no GPU") for _ in cases]
    answers[0]["labels"] = {"plan": advice.replace("\n", " ")}
    return answers


def skipped(reason: str) -> peer.Case:
    return {"status": "skipped", "reason": reason}


def measure(cases: list[peer.Case], rounds: int) -> list[peer.Case]:
    is_job, has_gpu = cases[0]["study"] == "job", torch.cuda.is_available()
    if torch.__version__ < "2.10":
        return [skipped(f"needs PyTorch 2.10, not {torch.__version__}")] * len(cases)
    if not (has_gpu or is_job):
        return [skipped("this PyTorch has no CUDA")] * len(cases)
    try:
        return on_gpu(cases, rounds) if has_gpu else on_cpu(cases)
    except peer.Misuse:
        raise
    except peer.WrongResult as error:
        return [{"status": "failed", "reason": f"wrong result: {error}"}] * len(cases)
    except Exception as error:  # noqa: BLE001
        if isinstance(error, ModuleNotFoundError) and not is_job:
            return [skipped(f"{error.name} isn't installed")] * len(cases)
        reason = streamlab_job.describe(error) if is_job else traceback.format_exc(-1)
        return [{"status": "failed", "reason": reason}] * len(cases)


if __name__ == "__main__":
    peer.main_by_point(measure)
