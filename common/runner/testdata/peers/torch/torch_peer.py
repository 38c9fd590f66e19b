"""The Python variants of peer_studies.cc. Each one's name says what it does."""

import json
import os
import signal
import sys
import time
from pathlib import Path
from typing import Any

import streamlab_peer as peer
import streamlab_worker

DIARY = Path(os.environ["DIARY"])


def measure(case: peer.Case, samples: int) -> peer.Case:
    name, runs = case["variant"], 0

    def sample() -> float:
        nonlocal runs
        runs += 1
        with DIARY.open("a") as diary:
            diary.write(name[0])
        if name == "crashes_late" and runs == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        worker = streamlab_worker.current
        return float(case["job"]["ms"] + (worker.index if worker else 0))

    if name == "imports":
        library: Any = sys.modules["library"]
        library.scripts += 1
        return {"samples_ms": [1.0], "metrics": {"scripts": library.scripts}}
    if name == "wrong":
        raise peer.WrongResult("off by 1")
    if name == "raises":
        raise ValueError("no weights")
    if name == "crashes":
        os.kill(os.getpid(), signal.SIGKILL)
    if name == "hangs":
        time.sleep(1000)
    if name == "large" and not DIARY.with_suffix(".tried").exists():
        DIARY.with_suffix(".tried").touch()
        peer.require_host_memory(1 << 60)
    trials = peer.collect(lambda: 1.0, samples + 1)
    taken = trials if name == "self_timed" else peer.collect(sample, samples)
    if name == "twice":
        taken = peer.collect(lambda: time.perf_counter() % 1, samples)
    return {
        "samples_ms": [ms / 10 for ms in taken] if name == "scaled" else taken,
        "metrics": {"process": os.getpid()},
    }


def by_point(cases: list[peer.Case], samples: int) -> list[peer.Case]:
    earlier = cases[0]["reference"] or {"tries": 0}
    if cases[0]["variant"] == "reference":
        tries = earlier["tries"] + 1
        return [{"tries": tries} | ({"again": True} if tries < 2 else {})]

    def set_up(case: peer.Case, _: int) -> peer.Case:
        if case["variant"] == "wrong":
            raise peer.WrongResult("off by 1")
        return {"metrics": {"process": os.getpid(), "tries": earlier["tries"]}}

    answers = {case["variant"]: peer.answer(set_up, case, samples) for case in cases}
    calls = {name: time.time for name in answers if name != "wrong"}
    peer.time_interleaved(calls, answers, "base", samples, 1)
    return list(answers.values())


if __name__ == "__main__":
    given = json.loads(sys.argv[-1])
    if given["variant"] == "raw":  # It uses nothing but the command line.
        Path(sys.argv[2]).write_text(json.dumps(given | {"samples_ms": [7]}) + "\n")
    elif given["variant"] != "silent":
        peer.main(measure, by_point={"whole": by_point})
