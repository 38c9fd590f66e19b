"""This script puts GoogLeNet on planned streams, and prints the gain."""

import streamlab
import torch
import torchvision

model = torchvision.models.googlenet(init_weights=False).cuda().eval()
x = torch.rand(1, 3, 224, 224, device="cuda")
with torch.no_grad():
    fast = streamlab.parallelize(model, x)
    torch.testing.assert_close(fast(x), model(x))
print(fast.report)
