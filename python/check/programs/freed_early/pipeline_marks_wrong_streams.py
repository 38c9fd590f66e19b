"""A pipeline marks each buffer as used by the upload and download streams, but
never by compute, so the next upload can take a buffer that compute still
reads.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

CHUNKS = 3
upload, download = torch.cuda.Stream(), torch.cuda.Stream()


def run(seed: float) -> bool:
    compute = torch.cuda.default_stream()
    sources = [(torch.arange(N) + seed * (i + 1)).pin_memory() for i in range(CHUNKS)]
    results = [torch.zeros(N, pin_memory=True) for _ in sources]
    computed: list[torch.Tensor] = []
    for step in range(CHUNKS + 1):
        if step > 0:
            download.wait_stream(compute)
            with torch.cuda.stream(download):
                results[step - 1].copy_(computed[-1], non_blocking=True)
        if step < CHUNKS:
            with torch.cuda.stream(upload):
                buffer = sources[step].to("cuda", non_blocking=True)
            buffer.record_stream(upload)
            buffer.record_stream(download)
            if MENDED:
                buffer.record_stream(compute)
            compute.wait_stream(upload)
            torch.cuda._sleep(DELAY)
            computed.append(buffer * 2)
            del buffer
        download.synchronize()
    torch.cuda.synchronize()
    return all(torch.equal(r, s * 2) for r, s in zip(results, sources, strict=True))


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
