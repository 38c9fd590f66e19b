"""This script is an ordinary training loop, for `streamlab diagnose` to trace."""

import torch
import torchvision

model = torchvision.models.alexnet().cuda()
optimizer = torch.optim.SGD(model.parameters(), 1e-3)
images, labels = torch.rand(256, 3, 224, 224), torch.randint(1000, (256,))
for _ in range(300):
    optimizer.zero_grad()
    loss = torch.nn.functional.cross_entropy(model(images.cuda()), labels.cuda())
    loss.backward()
    optimizer.step()
print(f"loss {loss.item():.2f}")
