"""Tries many of the zoo's models at a time, with the study's comparison and no timing.

It prints a line for each model as it ends, which starts with one of these words:

  graph    It is right, and it ran as a graph. For `backend`, at least one piece did.
  plain    It is right, and it ran with no graph.
  refused  streamlab.parallelize raised CaptureError.
  WRONG    It differs from eager PyTorch.
  error    It raised something else, its worker died, or it ran out of time.

The exit status is 1 if any model is wrong, has an error or wasn't reached. The package
and common/runner must be on PYTHONPATH.
"""

import argparse
import collections
import faulthandler
import gc
import multiprocessing
import os
import sys
import time
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any

import streamlab_peer as peer
import torch
import torch_zoo
import torch_zoo_models


def try_model(name: str, variant: str, device: torch.device) -> tuple[str, str]:
    """Returns the outcome's word and its reason."""
    torch.manual_seed(1)
    try:
        trial = torch_zoo.set_up(name, variant, device)
    except Exception as error:  # noqa: BLE001
        print(f"==== {name}\n{traceback.format_exc()}", file=sys.stderr, flush=True)
        if isinstance(error, torch_zoo.Refused):
            return "refused", str(error)
        if isinstance(error, peer.WrongResult):
            return "WRONG", str(error)
        return "error", f"{type(error).__name__}: {error}"
    metrics = " ".join(f"{key}={value:.3g}" for key, value in trial.metrics.items())
    word = "graph" if trial.metrics.get("graphs") else "plain"
    return word, f"{metrics} {trial.reason}"


def tidy_up(device: torch.device) -> bool:
    """Frees the last model, and returns whether the process can take another."""
    try:
        torch.compiler.reset()
        gc.collect()
        if device.type == "cuda":
            torch.cuda.synchronize()
            torch.cuda.empty_cache()
        # A capture that failed can leave the generator unusable.
        return bool(torch.rand(1, device=device) < 1)
    except RuntimeError:
        return False


def work(pipe: Connection, variant: str, log: str) -> None:
    peer.die_with_parent()
    with open(log, "a") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    faulthandler.enable()
    torch.set_num_threads(1)
    device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
    is_usable = True
    while is_usable:
        word, reason = try_model(pipe.recv(), variant, device)
        is_usable = tidy_up(device)
        pipe.send((word, reason, is_usable))


@dataclass
class Worker:
    process: Any
    model: str = ""
    started: float = 0

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def run(names: list[str], options: argparse.Namespace) -> dict[str, str]:
    """Returns the word of each model that ended before the deadline."""
    context = multiprocessing.get_context("spawn")
    deadline = time.monotonic() + options.deadline
    waiting = collections.deque(names)
    busy: dict[Any, Worker] = {}
    words: dict[str, str] = {}

    def give_next(pipe: Any, worker: Worker) -> None:
        worker.model, worker.started = waiting.popleft(), time.monotonic()
        pipe.send(worker.model)
        busy[pipe] = worker

    def finish(pipe: Any, word: str, reason: str, is_usable: bool) -> None:
        worker = busy.pop(pipe)
        words[worker.model] = word
        seconds = time.monotonic() - worker.started
        reason = " ".join(reason.split())[:400]
        print(f"{word:<8}{worker.model:<38}{seconds:5.1f} s  {reason}", flush=True)
        if is_usable and waiting:
            give_next(pipe, worker)
        else:
            worker.stop()

    while (waiting or busy) and time.monotonic() < deadline:
        while waiting and len(busy) < options.workers:
            ours, theirs = context.Pipe()
            arguments = theirs, options.variant, options.log
            process = context.Process(target=work, args=arguments)
            process.start()
            theirs.close()
            give_next(ours, Worker(process))
        ready: list[Any] = wait(list(busy), timeout=0.5)
        for pipe, worker in list(busy.items()):
            if pipe in ready:
                try:
                    answer = pipe.recv()
                except (EOFError, OSError):
                    worker.process.join()
                    answer = "error", f"exit status {worker.process.exitcode}", False
                finish(pipe, *answer)
            elif time.monotonic() - worker.started > options.timeout:
                finish(pipe, "error", "it took longer than --timeout", False)
    for worker in busy.values():
        worker.stop()
    return words


def main() -> int:
    entries = torch_zoo_models.entries()
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "models",
        nargs="*",
        help="models or families of zoo.toml; by default, all that have the variant",
    )
    parser.add_argument("--variant", choices=torch_zoo.VARIANTS, default="parallel")
    parser.add_argument("--workers", type=int, default=8)
    parser.add_argument("--deadline", type=float, default=600, help="seconds for all")
    parser.add_argument("--timeout", type=float, default=300, help="seconds a model")
    parser.add_argument("--log", default="zoo.log", help="gets the tracebacks")
    options = parser.parse_args()
    if options.workers < 1:
        parser.error("--workers must be at least 1")
    asked = set(options.models)
    if unknown := asked - entries.keys() - torch_zoo_models.FAMILIES.keys():
        parser.error(f"zoo.toml has no model or family {', '.join(sorted(unknown))}")
    names = [name for name, entry in entries.items() if {name, entry.family} & asked]
    if not asked:
        names = [
            n for n in entries if options.variant != "backend" or entries[n].compiled
        ]
    open(options.log, "w").close()
    words = run(names, options)
    counts = collections.Counter(words.values())
    print(f"Of {len(names)}:", ", ".join(f"{n} {word}" for word, n in counts.items()))
    if left := [name for name in names if name not in words]:
        print("The deadline came before these ended:", *left)
    return 1 if left or counts["WRONG"] or counts["error"] else 0


if __name__ == "__main__":
    sys.exit(main())
