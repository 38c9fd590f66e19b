"""The study `loader`: ways to get pageable batches to a training loop."""

import functools
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence

import streamlab
import streamlab_peer as peer
import torch
from torch.utils.data import DataLoader

Batch = Sequence[torch.Tensor]  # Images and labels.

STEPS = 32
DISTINCT_BATCHES = 8
IMAGE = 3, 224, 224


def plain(batches: Sequence[Batch]) -> Iterator[Batch]:
    for batch in batches:
        yield [x.to("cuda") for x in batch]


def pinning(batches: Sequence[Batch]) -> Iterable[Batch]:
    """The batches are ready, so workers would only add a copy through shared memory."""
    loader: Iterable[Batch] = DataLoader(batches, batch_size=None, pin_memory=True)
    return loader


def pinned(batches: Sequence[Batch]) -> Iterator[Batch]:
    for batch in pinning(batches):
        yield [x.to("cuda", non_blocking=True) for x in batch]


def on_side_stream(
    side: torch.cuda.Stream, batches: Sequence[Batch]
) -> Iterator[Batch]:
    """The next batch is pinned and sent on its way before this one is handed over."""

    def send(batch: Batch | None) -> Batch | None:
        with torch.cuda.stream(side):
            return batch and [x.to("cuda", non_blocking=True) for x in batch]

    loader = iter(pinning(batches))
    coming = send(next(loader, None))
    while batch := coming:
        torch.cuda.current_stream().wait_stream(side)
        for x in batch:
            x.record_stream(torch.cuda.current_stream())
        coming = send(next(loader, None))
        yield batch


def trainer(name: str) -> Callable[[Batch], None]:
    try:
        import torchvision
    except ModuleNotFoundError:
        raise peer.Unsupported("torchvision isn't installed") from None
    if not torch.cuda.is_bf16_supported(including_emulation=False):
        raise peer.Unsupported("the card has no bfloat16")
    model = torchvision.models.get_model(name).to(
        "cuda", memory_format=torch.channels_last
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)

    def step(batch: Batch) -> None:
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(model(batch[0]), batch[1])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    return step


class Training:
    """One model, and an epoch's batches on the host and on the card."""

    def __init__(self, model: str, batch: int) -> None:
        self._step = trainer(model)
        size = 4 * batch * torch.Size(IMAGE).numel()
        # PyTorch's pinned copies are rounded up, and pile up while the card is behind.
        peer.require_host_memory((DISTINCT_BATCHES + 2 * STEPS) * size)
        on_card = [
            (
                torch.randn(batch, *IMAGE, device="cuda").to(
                    memory_format=torch.channels_last
                ),
                torch.randint(1000, (batch,), device="cuda"),
            )
            for _ in range(DISTINCT_BATCHES)
        ]
        on_host = [tuple(x.cpu() for x in batch) for batch in on_card]
        self._resident, self._pageable = (
            data * (STEPS // DISTINCT_BATCHES) for data in (on_card, on_host)
        )
        self._ways: dict[str, Callable[[Sequence[Batch]], Iterable[Batch]]] = {
            "torch_to": plain,
            "torch_pin_memory": pinned,
            "torch_side_stream": functools.partial(on_side_stream, torch.cuda.Stream()),
            "prefetch": streamlab.prefetch,
            "resident": lambda _: self._resident,
        }

    def epoch(self, variant: str) -> None:
        for batch in self._ways[variant](self._pageable):
            self._step(batch)

    def verify(self, variant: str) -> None:
        """Among real steps, and with no wait that could hide a race."""
        wrong = torch.zeros((), dtype=torch.bool, device="cuda")
        batches = self._ways[variant](self._pageable)
        for batch, expected in zip(batches, self._resident, strict=True):
            for ours, theirs in zip(batch, expected, strict=True):
                wrong |= (ours != theirs).any()
            self._step(batch)
        if wrong:
            raise peer.WrongResult("a batch differs from the one that was sent")

    def bus_ms(self) -> float:
        images = self._pageable[0][0].pin_memory()
        target = torch.empty_like(images, device="cuda")

        def upload() -> None:
            for _ in range(STEPS):
                target.copy_(images, non_blocking=True)

        return min(peer.time_ms(upload) for _ in range(3))


def measure(cases: list[peer.Case], samples: int) -> list[peer.Case]:
    params = cases[0]["params"]
    training = functools.cache(lambda: Training(params["model"], params["batch"]))

    def set_up(case: peer.Case, _: int) -> peer.Case:
        training().verify(case["variant"])
        return {}

    answers = {case["variant"]: peer.answer(set_up, case, samples) for case in cases}
    calls: dict[str, Callable[[], object]] = {
        name: functools.partial(training().epoch, name)
        for name, answer in answers.items()
        if "status" not in answer
    }
    peer.time_interleaved(calls, answers, cases[0]["baseline"], samples, 0)
    ms = {name: statistics.median(answers[name]["samples_ms"]) for name in calls}
    bus_ms = training().bus_ms() if calls else 0
    for name in calls:
        metrics = {
            "images_per_s": 1e3 * STEPS * params["batch"] / ms[name],
            "bus_ms": bus_ms,
        }
        if "resident" in ms:
            metrics["bound_ratio"] = ms[name] / max(ms["resident"], bus_ms)
        answers[name]["metrics"] = metrics
    return list(answers.values())
