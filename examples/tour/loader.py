"""This script times AlexNet's training with and without `streamlab.prefetch`."""

import statistics
import time

import streamlab
import torch
import torchvision

model = torchvision.models.alexnet().cuda()
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
loader = [(torch.rand(256, 3, 224, 224), torch.randint(1000, (256,)))] * 16

for name, batches in ("plain", loader), ("prefetch", streamlab.prefetch(loader)):
    epochs_s = []
    for _ in range(11):
        start = time.perf_counter()
        for images, labels in batches:
            optimizer.zero_grad()
            outputs = model(images.cuda())
            torch.nn.functional.cross_entropy(outputs, labels.cuda()).backward()
            optimizer.step()
        torch.cuda.synchronize()
        epochs_s.append(time.perf_counter() - start)
    step_ms = 1000 * statistics.median(epochs_s[1:]) / len(loader)
    print(f"{name:<10}{step_ms:.1f} ms a step")
