"""Three new threads upload, compute and download at each step of a pipeline,
and compute never waits for the upload.
"""

import sys
import threading

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

CHUNKS = 3
upload_stream = torch.cuda.Stream()
download_stream = torch.cuda.Stream()


def run(seed: float) -> bool:
    sources = [(torch.arange(N) + seed * (i + 1)).pin_memory() for i in range(CHUNKS)]
    uploaded: dict[int, torch.Tensor] = {}
    computed: dict[int, torch.Tensor] = {}
    results: dict[int, torch.Tensor] = {}

    def upload(i: int) -> None:
        with torch.cuda.stream(upload_stream):
            torch.cuda._sleep(DELAY)
            uploaded[i] = sources[i].to("cuda", non_blocking=True)

    def compute(i: int) -> None:
        x = uploaded[i]
        for _ in range(3):
            x = x * 2 + 1
        computed[i] = x

    def download(i: int) -> None:
        with torch.cuda.stream(download_stream):
            results[i] = computed[i].to("cpu", non_blocking=True)

    for step in range(CHUNKS + 2):
        threads = [
            threading.Thread(target=stage, args=(step - lag,))
            for lag, stage in enumerate((upload, compute, download))
            if 0 <= step - lag < CHUNKS
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        download_stream.wait_stream(torch.cuda.default_stream())
        upload_stream.wait_stream(download_stream)
        if MENDED:
            torch.cuda.default_stream().wait_stream(upload_stream)
        download_stream.synchronize()
    torch.cuda.synchronize()
    return all(torch.equal(results[i], sources[i] * 8 + 7) for i in range(CHUNKS))


outcomes = []
for seed in (3.0, 11.0, 29.0):
    outcomes.append(run(seed))
    torch.cuda.synchronize()
print("right" if all(outcomes) else "wrong")
