"""Which of a case's models this process has, and how long they take to start."""

import os
import time
from pathlib import Path

import streamlab_peer as peer
import streamlab_worker


def own_host_bytes() -> int:
    """Returns what this process has in memory, less shared files."""
    _, resident, shared, *_ = map(int, Path("/proc/self/statm").read_text().split())
    return (resident - shared) * os.sysconf("SC_PAGESIZE")


class Share:
    """A Share is this process's part of a case. Make it before the models.

    Where the harness runs the script in a process for each model, this process has one
    of them. Otherwise it has all.
    """

    def __init__(self, case: peer.Case, total: int) -> None:
        self._begun = time.perf_counter()
        has_workers = "workers" in case.get("labels", {})
        self._worker = streamlab_worker.current if has_workers else None
        self.numbers = range(total)
        if self._worker:
            peer.require_host_memory(total * own_host_bytes())
            self.numbers = self.numbers[self._worker.index :][:1]

    def end_start_up(self) -> dict[str, float]:
        """Call it once every model has run. It returns metrics for the case.

        Start-up is what a main program would wait for after loading PyTorch. For workers
        that includes their own loading, so the harness times it.
        """
        if self._worker:
            self._worker.reply({"is_set_up": True})
            return {}
        return {"startup_ms": 1e3 * (time.perf_counter() - self._begun)}
