"""Usage: train.py CHECKPOINT EPOCHS

Trains a small network on a GPU to tell which quarter of an image is the brightest, and
goes on from the checkpoint if there is one. It needs PyTorch and the streamlab package.
"""

import copy
import sys
from pathlib import Path

import streamlab
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

checkpoint, epochs = Path(sys.argv[1]), int(sys.argv[2])
torch.manual_seed(0)
pixels = torch.randn(8192, 1, 8, 8)
dataset = TensorDataset(pixels, F.avg_pool2d(pixels, 4).flatten(1).argmax(1))
sampler = DistributedSampler(dataset, num_replicas=1, rank=0)
model = nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 4))

model.cuda()
average = copy.deepcopy(model).requires_grad_(False)
rate = torch.tensor(1e-2, device="cuda")  # A graph reads a tensor anew at each call.
optimizer = torch.optim.AdamW(model.parameters(), rate, capturable=True)
scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=1000)
parts = [model, average, optimizer, scheduler]


def step(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    optimizer.zero_grad()
    losses = []
    for x, y in zip(images.chunk(4), labels.chunk(4)):  # The gradients accumulate.
        with torch.autocast("cuda", torch.bfloat16):
            loss = F.cross_entropy(model(x), y) / 4
        loss.backward()
        losses.append(loss.detach())
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    for mean, weight in zip(average.parameters(), model.parameters()):
        mean.lerp_(weight.detach(), 0.01)
    return torch.stack(losses).sum()


first_epoch = 0
if checkpoint.exists():
    first_epoch, states = torch.load(checkpoint, map_location="cpu")
    for part, state in zip(parts, states):
        part.load_state_dict(state)

loader = streamlab.prefetch(DataLoader(dataset, 256, sampler=sampler, drop_last=True))
fast_step = streamlab.parallelize(step, *next(iter(loader)))
for epoch in range(first_epoch, epochs):
    loader.sampler.set_epoch(epoch)
    for images, labels in loader:
        loss = fast_step(images, labels)
        scheduler.step()  # It counts in Python, so it stays outside the step.
    print(f"epoch {epoch}: loss {loss.item():.4f}")
    torch.save((epoch + 1, [part.state_dict() for part in parts]), checkpoint)
