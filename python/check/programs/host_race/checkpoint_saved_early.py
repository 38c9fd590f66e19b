"""A checkpoint is saved from non-blocking downloads that have not ended. This
is the kind of fault in NVIDIA/Megatron-LM 833.
"""

import io
import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000


def save(model: torch.nn.Module, file: io.BytesIO) -> None:
    state = {
        name: tensor.to("cpu", non_blocking=True)
        for name, tensor in model.state_dict().items()
    }
    if MENDED:
        torch.cuda.synchronize()
    torch.save(state, file)


def run(seed: float) -> bool:
    model = torch.nn.Linear(64, 64).cuda()
    torch.cuda._sleep(DELAY)
    for parameter in model.parameters():
        torch.nn.init.constant_(parameter, seed)
    file = io.BytesIO()
    save(model, file)
    torch.cuda.synchronize()
    file.seek(0)
    return all(bool((tensor == seed).all()) for tensor in torch.load(file).values())


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
