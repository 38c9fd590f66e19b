"""The producer's stream waits for the consumer's, where the consumer's should
wait for the producer's.
"""

import sys

import torch

MENDED = "--mended" in sys.argv
DELAY = 200_000_000
N = 1 << 16

producer = torch.cuda.Stream()


def run(seed: float) -> bool:
    consumer = torch.cuda.current_stream()
    with torch.cuda.stream(producer):
        torch.cuda._sleep(DELAY)
        features = torch.full((N,), seed, device="cuda")
    if MENDED:
        consumer.wait_stream(producer)
    else:
        producer.wait_stream(consumer)
    scores = features + 1
    torch.cuda.synchronize()
    return bool((scores.cpu() == seed + 1).all())


def main() -> None:
    right = True
    for seed in (3.0, 11.0, 29.0):
        right &= run(seed)
        torch.cuda.synchronize()
    print("right" if right else "wrong")


if __name__ == "__main__":
    main()
