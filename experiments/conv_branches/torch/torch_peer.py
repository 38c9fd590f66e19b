"""Q4 in PyTorch: six dilated convs of one input, each way at its best.

`on_streams` is the posted program with its fork and join added, and `stencil`
under torch.compile is the fastest way to do the job without writing CUDA. The
runner starts this script under --peers, also for torch_network.py's studies.
"""

import statistics
from collections.abc import Callable, Sequence

import streamlab_peer as peer
import torch
import torch.nn.functional as F
import torch_network
from torch_graphs import Graphed

DILATIONS = (1, 2, 4, 8, 16, 32)

Job = Callable[[], torch.Tensor]


def serial(x: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return torch.cat(
        [
            F.conv2d(x, weights[b], bias[b], padding=d, dilation=d)
            for b, d in enumerate(DILATIONS)
        ]
    )


def on_streams(
    x: torch.Tensor,
    weights: torch.Tensor,
    bias: torch.Tensor,
    streams: Sequence[torch.cuda.Stream],
) -> torch.Tensor:
    main = torch.cuda.current_stream()
    parts = []
    for b, (d, stream) in enumerate(zip(DILATIONS, streams, strict=True)):
        stream.wait_stream(main)  # The fork: x must be ready.
        with torch.cuda.stream(stream):
            parts.append(F.conv2d(x, weights[b], bias[b], padding=d, dilation=d))
    for stream, part in zip(streams, parts, strict=True):
        main.wait_stream(stream)  # The join: the parts must be ready.
        part.record_stream(main)  # Or its own stream could reuse it before the cat.
    return torch.cat(parts)


def stencil(x: torch.Tensor, weights: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    """Each conv as nine shifted slices, which torch.compile can fuse."""
    reach, side = max(DILATIONS), x.shape[-1]
    padded = F.pad(x, (reach,) * 4)
    parts = []
    for b, d in enumerate(DILATIONS):
        total = bias[b]
        for tap in range(9):
            top, left = reach + (tap // 3 - 1) * d, reach + (tap % 3 - 1) * d
            shifted = padded[..., top : top + side, left : left + side]
            total = total + weights[b, 0, 0, tap // 3, tap % 3] * shifted
        parts.append(total)
    return torch.cat(parts)


def forms_of(variant: str, tensors: Sequence[torch.Tensor]) -> dict[str, Job]:
    """The ways to run a variant. The fastest stands for it."""
    x, weights, bias = tensors
    streams = [torch.cuda.Stream() for _ in DILATIONS]
    eager: dict[str, Job] = {
        "serial": lambda: serial(x, weights, bias),
        "streams": lambda: on_streams(x, weights, bias, streams),
    }
    if variant in eager:
        return {variant: eager[variant]}
    if variant == "graph":
        return {f"graph of {name}": Graphed(job) for name, job in eager.items()}
    compiled = torch.compile(
        {"compile": serial, "stencil": stencil}[variant], dynamic=False
    )
    return {
        "compiled": lambda: compiled(x, weights, bias),
        "graph of compiled": Graphed(lambda: compiled(x, weights, bias)),
    }


def verify(output: torch.Tensor, expected: torch.Tensor) -> None:
    # TF32 may cut both factors of each of nine products to 10 bits.
    if not (error := (output - expected).abs().max().item()) <= 18 * 2**-10:
        raise peer.WrongResult(f"off by {error:.3g}")


def dilated(case: peer.Case, samples: int) -> peer.Case:
    torch.backends.cudnn.allow_tf32 = True  # PyTorch's default.
    batch, side = case["params"]["batch"], case["params"]["side"]
    shapes = [(batch, 1, side, side), (6, 1, 1, 3, 3), (6, 1)]
    tensors = [2 * torch.rand(shape, device="cuda") - 1 for shape in shapes]
    expected = serial(*(tensor.double() for tensor in tensors))
    forms = forms_of(case["variant"].removeprefix("torch_"), tensors)
    for job in forms.values():
        job().fill_(torch.nan)  # The next result usually gets this memory.
        verify(job(), expected)
    best = min(
        forms, key=lambda name: statistics.median(peer.sample_ms(forms[name], 9))
    )
    return {
        "samples_ms": peer.sample_ms(forms[best], samples),
        "labels": {"form": best, "tf32": "allowed"},
    }


def measure(case: peer.Case, samples: int) -> peer.Case:
    study = dilated if case["study"] == "dilated" else torch_network.measure
    return study(case, samples)


if __name__ == "__main__":
    peer.main(measure)
