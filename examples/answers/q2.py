"""Q2: several small models train on one GPU.

The posted advice is to train them in turn, but one leaves most of the card idle. One CUDA
graph takes a step of all at once. With no GPU: streamlab check q2.py --small

If you do start processes, use get_context("spawn"): a forked child can't start CUDA again.
Where sharing a CUDA tensor is "not supported", send tensor.cpu(), or use a thread.
"""

import sys
import time

import streamlab
import torch
import torch.nn.functional as F
from torch import nn

MODELS, SIDE, STEPS = (2, 16, 3) if "--small" in sys.argv else (8, 224, 200)


def make(seed: int) -> nn.Module:
    torch.manual_seed(seed)
    return nn.Sequential(
        *(nn.Conv2d(3, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 1, 3, padding=1), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear((SIDE // 8) ** 2, 10)),
    ).cuda()


def weights(model: nn.Module) -> torch.Tensor:
    return nn.utils.parameters_to_vector(model.parameters()).detach()


def clock() -> float:
    torch.cuda.synchronize()  # Or it would time only the launches.
    return time.perf_counter()


def step(
    model: nn.Module, sgd: torch.optim.SGD, x: torch.Tensor, y: torch.Tensor
) -> None:
    sgd.zero_grad()
    F.cross_entropy(model(x), y).backward()
    sgd.step()


images = torch.randn(STEPS, MODELS, 2, 3, SIDE, SIDE, device="cuda")
labels = torch.randint(10, (STEPS, MODELS, 2), device="cuda")
spare, *posted = [make(seed) for seed in (0, *range(MODELS))]
step(spare, torch.optim.SGD(spare.parameters()), images[0, 0], labels[0, 0])  # Warm-up.
start = clock()
for i, model in enumerate(posted):
    sgd = torch.optim.SGD(model.parameters(), lr=1e-3)
    for x, y in zip(images[:, i], labels[:, i]):
        step(model, sgd, x, y)
print(f"posted, in turn {clock() - start:7.3f} s")

begun, models = clock(), [make(seed) for seed in range(MODELS)]
# [key lines]
optimizers = [torch.optim.SGD(model.parameters(), lr=1e-3) for model in models]


def step_all(images: torch.Tensor, labels: torch.Tensor) -> None:
    for model, sgd, x, y in zip(models, optimizers, images, labels):
        step(model, sgd, x, y)  # An ordinary step, with backward() and sgd.step().


fast = streamlab.parallelize(step_all, images[0], labels[0])
start = clock()
for x, y in zip(images, labels):
    fast(x, y)
# [end]
print(
    f"parallelize     {clock() - start:7.3f} s, after {start - begun:.1f} s of set-up"
)

# Rounding makes a pool pick another value now and then, so the weights drift a little.
for seed, (ours, theirs) in enumerate(zip(map(weights, models), map(weights, posted))):
    assert ours.dist(theirs) < 0.25 * theirs.dist(weights(make(seed)))
