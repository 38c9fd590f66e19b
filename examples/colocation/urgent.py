"""Keeps an urgent request fast beside background work, from PyTorch. It needs a GPU.

It prints how long a request takes beside a training step, with each recipe in turn.
"""

import ctypes
import statistics
import time

import torch

SPARE_SMS = 32


def confined_stream(sms: int) -> torch.cuda.Stream:
    """A stream whose kernels run on only that many SMs. It needs a driver for CUDA 12.5.

    A backward pass runs on its forward pass's stream, so it is confined too. The count
    is rounded up to one that the card supports.
    """
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: object) -> None:
        if status := getattr(driver, name)(*arguments):
            raise RuntimeError(f"{name} failed with CUDA error {status}")

    torch.cuda.synchronize()  # Makes PyTorch's context, which the green one is part of.
    device, groups = torch.cuda.current_device(), ctypes.c_uint(1)
    card, part = (ctypes.create_string_buffer(1024) for _ in range(2))  # CUdevResource
    description, context, stream = (ctypes.c_void_p() for _ in range(3))
    of_sms = default_stream = non_blocking = 1
    call("cuDeviceGetDevResource", device, card, of_sms)
    call("cuDevSmResourceSplitByCount", part, ctypes.byref(groups), card, None, 0, sms)
    call("cuDevResourceGenerateDesc", ctypes.byref(description), part, 1)
    call("cuGreenCtxCreate", ctypes.byref(context), description, device, default_stream)
    call("cuGreenCtxStreamCreate", ctypes.byref(stream), context, non_blocking, 0)
    return torch.cuda.ExternalStream(stream.value)


def request_ms(
    urgent: torch.cuda.Stream, background: torch.cuda.Stream | None
) -> float:
    x = torch.ones(1024, device="cuda")
    weight = torch.randn(8192, 8192, device="cuda", requires_grad=True)
    graph = torch.cuda.CUDAGraph()
    # A graph has the priority of the stream that captured it, wherever it is launched.
    with torch.cuda.graph(graph, stream=urgent):
        for _ in range(8):
            x.sin_()
    samples = []
    for _ in range(21):
        if background:
            with torch.cuda.stream(background):
                torch.autograd.grad((weight @ weight).sum(), weight)
        time.sleep(0.002)
        start = time.perf_counter()
        with torch.cuda.stream(urgent):
            graph.replay()
        urgent.synchronize()
        samples.append(1e3 * (time.perf_counter() - start))
        torch.cuda.synchronize()
    return statistics.median(samples)


def main() -> None:
    ordinary, urgent = torch.cuda.Stream(), torch.cuda.Stream(priority=-1)
    card = torch.cuda.get_device_properties(torch.cuda.current_device())
    for name, streams in {
        "alone": (ordinary, None),
        "streams": (ordinary, torch.cuda.Stream()),
        "priority": (urgent, torch.cuda.Stream()),
        "confined": (urgent, confined_stream(card.multi_processor_count - SPARE_SMS)),
    }.items():
        print(f"{name:<10}{request_ms(*streams):8.3f} ms")


if __name__ == "__main__":
    main()
