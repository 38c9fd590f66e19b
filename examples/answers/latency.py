"""Latency: a network answers urgent requests while another trains on the same GPU.

The usual way gives each a stream, and a request then waits for the training's blocks.
streamlab.reserve_sms keeps room for it. With no GPU: streamlab check latency.py --small
"""

import sys
import time

import streamlab
import torch
from torch import nn

WIDTH, SIDE, BATCH, STEPS = (4, 8, 2, 3) if "--small" in sys.argv else (64, 56, 512, 50)


def make() -> nn.Module:
    torch.manual_seed(0)
    layers = [nn.Conv2d(3, WIDTH, 3, padding=1)]
    for _ in range(8):
        layers += nn.BatchNorm2d(WIDTH), nn.ReLU(), nn.Conv2d(WIDTH, WIDTH, 3, 1, 1)
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten()).cuda()


images = torch.randn(BATCH, 3, SIDE, SIDE, device="cuda")
labels = torch.randint(WIDTH, (BATCH,), device="cuda")
server, frame = make().eval().requires_grad_(False), images[:1]
torch.cuda.synchronize()

# [key lines]
urgent, background = streamlab.reserve_sms(32)


def train(model: nn.Module, sgd: torch.optim.SGD) -> None:
    with torch.cuda.stream(background):  # Forward and backward keep off 32 SMs.
        sgd.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        sgd.step()


def answer(fast: streamlab.Parallelized) -> torch.Tensor:
    with torch.cuda.stream(urgent):  # Call parallelize on this stream too.
        return fast(frame).cpu()
    # [end]


def run(way: str) -> tuple[torch.Tensor, torch.Tensor]:
    """Prints the latencies. Returns the last answer, and how the last layer has changed."""
    model, latencies = make(), []
    sgd, first = torch.optim.SGD(model.parameters()), model[-3].weight.detach().cpu()
    with torch.cuda.stream(urgent):
        fast = streamlab.parallelize(server, frame)
    train(model, sgd)  # The first step loads the kernels.
    torch.cuda.synchronize()
    begun = time.perf_counter()
    for _ in range(STEPS):
        train(model, sgd)
        is_training = True
        while is_training:
            start, scores = time.perf_counter(), answer(fast)
            latencies.append(1e3 * (time.perf_counter() - start))
            time.sleep(0.001)
            is_training = not background.query()
    step_ms = 1e3 * (time.perf_counter() - begun) / STEPS
    p50, p99 = torch.tensor(latencies).quantile(torch.tensor([0.5, 0.99]))
    print(
        f"{way:<12} p50 {p50:.2f} ms, p99 {p99:.2f} ms, training {step_ms:.1f} ms a step"
    )
    return scores, model[-3].weight.detach().cpu() - first


reserved = run("reserve_sms")
urgent, background = torch.cuda.Stream(), torch.cuda.Stream()
for ours, theirs in zip(reserved, run("two streams")):
    assert ours.dist(theirs) < 0.05 * theirs.norm()
