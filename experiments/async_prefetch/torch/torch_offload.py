"""The study `offload`: ways to run a model with only a part of its weights on the card."""

import copy
import functools
import math
import statistics
import time

import streamlab
import streamlab_peer as peer
import torch
import torch_large_models
from torch import nn
from torch_block_swap import BlockSwap

VERIFIED_CALLS = 5  # They also let streamlab.offload learn and settle.
# A sample is the mean of calls that follow each other for this long, as in a loop.
SAMPLE_MS = 150


def with_accelerate(model: nn.Module, block_classes: list[str], budget: int) -> None:
    try:
        import accelerate
    except ModuleNotFoundError:
        raise peer.Unsupported("accelerate isn't installed") from None
    card = torch.cuda.current_device()
    places = accelerate.infer_auto_device_map(
        model, {card: budget, "cpu": 1 << 50}, no_split_module_classes=block_classes
    )
    accelerate.dispatch_model(model, places, main_device=card)


def bus_ms(size: int) -> float:
    """Returns the time that the bus needs for so many bytes, at its best.

    The source is larger than the host's caches, as a model's weights are.
    """
    source = torch.empty(1 << 30, dtype=torch.uint8, pin_memory=True)
    target = torch.empty_like(source, device="cuda")
    copy_ms = min(
        peer.time_ms(lambda: target.copy_(source, non_blocking=True)) for _ in range(5)
    )
    return float(copy_ms * size / source.nbytes)


class Variants:
    """Variants holds one model, and each variant's copy of it."""

    def __init__(self, model: str, tokens: int, budget_percent: int) -> None:
        self._job = torch_large_models.make(model, tokens)
        resident = self._job.model
        self.weight_bytes = sum(x.nbytes for x in resident.parameters())
        self.budget = self.weight_bytes * budget_percent // 100
        peer.require_host_memory(5 * self.weight_bytes)
        tensors = *resident.parameters(), *resident.buffers()
        self._on_host = [(x, x.cpu()) for x in tensors]
        self._expected = self._job.call(resident)
        self.models: dict[str, nn.Module] = {}
        self._counts: dict[str, int] = {}

    def _copy_on_host(self) -> nn.Module:
        """The copies share the weights' memory, which no variant writes."""
        replacements = {
            id(x): nn.Parameter(y, False) if isinstance(x, nn.Parameter) else y.clone()
            for x, y in self._on_host
        }
        return copy.deepcopy(self._job.model, replacements)

    def set_up(self, variant: str) -> float:
        """Makes and verifies a variant, and returns the time that making it took."""
        model = self._job.model if variant == "resident" else self._copy_on_host()
        classes, started = self._job.block_classes, time.perf_counter()
        if variant == "accelerate":
            with_accelerate(model, classes, self.budget)
        elif variant == "block_swap":
            blocks = [x for x in model.modules() if type(x).__name__ in classes]
            BlockSwap(model, blocks, self.budget)
        elif variant != "resident":
            pack = variant == "offload"
            streamlab.offload(model, self.budget, pack=pack, progress=False)
        setup_ms = 1e3 * (time.perf_counter() - started)
        # No wait comes between the calls, since one could hide a race.
        calls = 2 if variant == "accelerate" else VERIFIED_CALLS
        outputs = [self._job.call(model) for _ in range(calls)]
        if not self._expected.isfinite().all():
            raise peer.WrongResult("the resident model's output isn't finite")
        if not all(torch.equal(y, self._expected) for y in outputs):
            raise peer.WrongResult("its output differs from the resident model's")
        self.models[variant] = model
        once_ms = peer.time_ms(lambda: self._job.call(model))
        self._counts[variant] = math.ceil(SAMPLE_MS / once_ms)
        return setup_ms

    def sample(self, variant: str) -> list[peer.Timing]:
        model, count = self.models[variant], self._counts[variant]
        ms = peer.time_ms(lambda: [self._job.call(model) for _ in range(count)])
        return [{"total_ms": ms / count}]


@torch.no_grad()  # type: ignore[untyped-decorator]
def measure(cases: list[peer.Case], samples: int) -> list[peer.Case]:
    variants = functools.cache(lambda: Variants(**cases[0]["params"]))

    def set_up(case: peer.Case, _: int) -> peer.Case:
        return {"metrics": {"setup_ms": variants().set_up(case["variant"])}}

    answers = {case["variant"]: peer.answer(set_up, case, samples) for case in cases}
    names = [name for name, answer in answers.items() if "status" not in answer]
    jobs = {name: functools.partial(variants().sample, name) for name in names}
    for name, taken in peer.take_samples(jobs, samples).items():
        answers[name].update(taken)
    ms = {name: statistics.median(answers[name]["samples_ms"]) for name in names}
    if "resident" in ms:
        excess = variants().weight_bytes - variants().budget
        bound_ms = max(ms["resident"], bus_ms(excess))
        for name in names:
            answers[name]["metrics"].update(
                bound_ms=bound_ms, bound_ratio=ms[name] / bound_ms
            )
    for name in {"offload", "offload_unpacked"} & ms.keys():
        report = variants().models[name].offload_report
        answers[name]["metrics"].update(
            predicted_ms=report.predicted_ms, packing_fraction=report.packing_saving
        )
    return list(answers.values())
