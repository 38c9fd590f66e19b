"""Sampled tokens are read through a NumPy view, made earlier, of a pinned
buffer whose download has not ended. This is the kind of fault in
vllm-project/vllm 36013.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000


class Sampler:
    def __init__(self) -> None:
        self.tokens = torch.zeros(64, dtype=torch.int64, pin_memory=True)
        self.tokens_array = self.tokens.numpy()
        self.copied = torch.cuda.Event()

    def sample(self, token: int) -> list[int]:
        torch.cuda._sleep(DELAY)
        sampled = torch.full((64,), token, device="cuda")
        self.tokens.copy_(sampled, non_blocking=True)
        self.copied.record()
        if MENDED:
            self.copied.synchronize()
        return [int(value) for value in self.tokens_array]


sampler = Sampler()


def run(seed: float) -> bool:
    return sampler.sample(int(seed)) == [int(seed)] * 64


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
