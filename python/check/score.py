"""Usage: score.py

Runs each of the programs beside it on a GPU, with and without its fault: plainly, under
`streamlab.check`, and under PyTorch's own sanitizer. It prints the table of docs/check.md.
"""

import contextlib
import io
import multiprocessing
import runpy
import sys
from pathlib import Path

import streamlab
import torch
import torch._dynamo  # It is loaded once, before the processes are forked.
from torch.cuda import _sanitizer

PROGRAMS = sorted((Path(__file__).parent / "programs").glob("*/*.py"))
KINDS = "race", "freed_early", "host_race", "memory_growth"
CHECKS_AT_ONCE = 8


def outcome(program: Path, way: str, is_mended: bool) -> str:
    """Returns what the program printed, or what a tool found, or else nothing."""
    sys.argv = [str(program), *["--mended"] * is_mended]
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(io.StringIO()):
        if way == "check":
            with contextlib.suppress(streamlab.CheckError), streamlab.check() as report:
                runpy.run_path(str(program), run_name="__main__")
            return " ".join(sorted({fault.kind for fault in report.faults}))
        try:
            if way == "sanitizer":
                _sanitizer.enable_cuda_sanitizer()
            runpy.run_path(str(program), run_name="__main__")
        except _sanitizer.CUDASanitizerErrors:
            return "found"
    return printed.getvalue().split()[-1] if way == "plain" else ""


def run_all(way: str, is_mended: bool, at_once: int) -> dict[Path, str]:
    with multiprocessing.get_context("fork").Pool(at_once, maxtasksperchild=1) as pool:
        jobs = [(program, way, is_mended) for program in PROGRAMS]
        return dict(zip(PROGRAMS, pool.starmap(outcome, jobs, chunksize=1)))


def main() -> None:
    print(f"PyTorch {torch.__version__}")
    columns = {
        "Wrong on the card": ("plain", False, "wrong"),
        "Twin right": ("plain", True, "right"),
        "Found by `check`": ("check", False, None),
        "Twin passes `check`": ("check", True, ""),
        "Found by the sanitizer": ("sanitizer", False, "found"),
    }
    counts = {kind: [sum(p.parent.name == kind for p in PROGRAMS)] for kind in KINDS}
    for title, (way, is_mended, wanted) in columns.items():
        # Another process's turn on the card could hide a fault, but can't cause one.
        at_once = 1 if title == "Wrong on the card" else CHECKS_AT_ONCE
        for kind in KINDS:
            counts[kind].append(0)
        for program, found in run_all(way, is_mended, at_once).items():
            kind = program.parent.name
            is_wanted = found == (kind if wanted is None else wanted)
            counts[kind][-1] += is_wanted
            if not is_wanted and way != "sanitizer":
                print(
                    f"{title}: not {kind}/{program.name}, which gave {found!r}",
                    flush=True,
                )
    print("| Kind | Programs |", " | ".join(columns), "|")
    print("|---|" + "--:|" * (len(columns) + 1))
    for kind, row in counts.items():
        print(f"| `{kind}` |", " | ".join(map(str, row)), "|")


if __name__ == "__main__":
    main()
