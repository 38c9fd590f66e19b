"""This script has a race, which `streamlab check` finds."""

import torch

batch = torch.rand(1024).pin_memory()
side = torch.cuda.Stream()
with torch.cuda.stream(side):
    x = batch.cuda(non_blocking=True)
y = x * 2
