"""The guide's peer: the study `doubling` in PyTorch."""

import streamlab_peer as peer
import torch


def measure(case: peer.Case, samples: int) -> peer.Case:
    x = torch.randn(case["params"]["count"], device="cuda")
    y = torch.full_like(x, torch.nan)

    def job() -> None:
        torch.mul(x, 2, out=y)

    job()
    if not torch.equal(y.cpu(), 2 * x.cpu()):
        raise peer.WrongResult("it differs from the CPU's")
    return {"samples_ms": peer.sample_ms(job, samples)}


if __name__ == "__main__":
    peer.main(measure)
