"""This script trains with the backend of torch.compile, and prints its reports."""

import streamlab
import torch

towers = torch.nn.ModuleList(torch.nn.Linear(512, 512) for _ in range(8)).cuda()
optimizer = torch.optim.SGD(towers.parameters(), 1e-3)
x, labels = torch.rand(32, 512, device="cuda"), torch.randint(512, (32,), device="cuda")


def classify(x: torch.Tensor) -> torch.Tensor:
    return torch.stack([tower(x).relu() for tower in towers]).sum(0)


model = torch.compile(classify, backend=streamlab.backend)
for _ in range(20):
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(x), labels).backward()
    optimizer.step()
for report in streamlab.reports():
    print(report)
