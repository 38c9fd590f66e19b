"""This module is the `streamlab` command."""

import argparse
import importlib.util
import math
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from ._native import native_environment, native_path
from ._version import VERSION


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no number of seconds above 0")


def _define_check(check: argparse.ArgumentParser) -> None:
    check.add_argument(
        "--json", type=Path, metavar="FILE", help="write the faults there"
    )
    check.add_argument(
        "--seconds", type=_seconds, metavar="N", help="stop the script after that long"
    )
    check.add_argument("script", type=Path)


def _define_diagnose(diagnose: argparse.ArgumentParser) -> None:
    add = diagnose.add_argument
    add("--out", type=Path, metavar="DIR", help="also write DIR/diagnosis.html")
    add("--json", action="store_true", help="print one JSON object in place of text")
    add("--bus", metavar="UP,DOWN,BOTH", help="the rates of pinned copies in GB/s")
    add("--device", type=int, metavar="N", help="the card (default: the busiest)")
    add("script", type=Path, metavar="TRACE|script.py")
    add = diagnose.add_argument_group("for a script, before its name").add_argument
    add(
        "--after",
        type=_seconds,
        default=0,
        metavar="N",
        help="trace nothing in its first N seconds",
    )
    add(
        "--window",
        type=_seconds,
        default=1,
        metavar="N",
        help="trace at least N seconds at a time (default: 1)",
    )
    add("--stop", action="store_true", help="interrupt it once it is diagnosed")


def _check(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    if options.json is not None:
        options.json = options.json.absolute()  # The script may change its folder.
        if options.json.exists() and options.json.samefile(options.script):
            parser.error("--json names the script itself")
        try:
            options.json.open("a").close()
        except OSError as error:
            parser.error(f"can't write {options.json}: {error.strerror}")
    from ._check.command import check_script

    return check_script(
        options.script, options.arguments, options.json, options.seconds
    )


def _diagnose(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    from ._diagnose.command import Options, diagnose_script, find_obstacle

    chosen = Options(
        out=options.out and options.out.absolute(),
        json=options.json,
        bus=options.bus,
        device=options.device,
        after_s=options.after,
        window_s=options.window,
        stop=options.stop,
    )
    if obstacle := find_obstacle(chosen):
        parser.exit(2, f"{parser.prog}: {obstacle}\n")
    return diagnose_script(options.script, options.arguments, chosen)


def _is_script(word: str) -> bool:
    if word.endswith(".py"):
        return not word.startswith("-")
    if not (os.path.isfile(word) and os.access(word, os.R_OK)):
        return False
    with open(word, "rb") as file:
        line = file.readline(200)
    return line.startswith(b"#!") and b"python" in line


def _diagnose_trace(arguments: list[str]) -> NoReturn:
    """Becomes the C++ program, so that the flags and the exit statuses are its own."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it.
    program = native_path("diagnose")
    os.execve(program, [program, *arguments], native_environment())


def main() -> int:
    parser = argparse.ArgumentParser(prog="streamlab")
    commands = parser.add_subparsers(dest="command", required=True)
    check = commands.add_parser(
        "check",
        help="find the races in a PyTorch script, with or without a GPU",
        description="Runs a PyTorch script, and reports what its streams could get wrong.",
        epilog="Exit status: 0 no faults, 1 faults, 2 misuse or a script that fails.",
    )
    diagnose = commands.add_parser(
        "diagnose",
        help="find what limits the speed of a script, or of a profiler's trace",
        description="Names what limits a program, and predicts what each cure would "
        "gain. A trace from PyTorch's profiler or Nsight Systems needs no GPU. A "
        "script is traced once it is steady, and then runs on to its end.",
        epilog="Exit status: 0 after a diagnosis, 2 bad input, misuse or a script "
        "that fails.",
    )
    _define_check(check)
    _define_diagnose(diagnose)
    for each in check, diagnose:
        rest = each.add_argument(
            "arguments", nargs=argparse.REMAINDER, help="the script's own"
        )
        rest.required = False  # Or an error would say that some are missing.
    for each in parser, check, diagnose:
        each.add_argument("--version", action="version", version=f"streamlab {VERSION}")

    words = sys.argv[2:]
    if sys.argv[1:2] == ["diagnose"] and words and not any(map(_is_script, words)):
        if asked := {"-h", "--help", "--version"}.intersection(words):
            diagnose.parse_args(sorted(asked))
        _diagnose_trace(words)
    options = parser.parse_args()
    command, run = (
        (check, _check) if options.command == "check" else (diagnose, _diagnose)
    )
    if not options.script.is_file():
        command.error(f"there is no script {options.script}")
    if command is diagnose and not _is_script(str(options.script)):
        command.error("name one trace, or one script")
    if importlib.util.find_spec("torch") is None:
        command.error(f"PyTorch isn't installed for {sys.executable}")
    return run(command, options)


if __name__ == "__main__":
    sys.exit(main())
