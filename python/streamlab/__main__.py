"""This module is the `streamlab` command."""

import argparse
import importlib.metadata
import importlib.util
import math
import sys
from pathlib import Path


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is no number of seconds above 0")


class _Version(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, *_: object, **__: object
    ) -> None:
        print("streamlab", importlib.metadata.version("streamlab"))
        parser.exit()


def main() -> int:
    parser = argparse.ArgumentParser(prog="streamlab")
    check = parser.add_subparsers(dest="command", required=True).add_parser(
        "check",
        help="find the races in a PyTorch script, with or without a GPU",
        description="Runs a PyTorch script, and reports what its streams could get wrong.",
        epilog="Exit status: 0 no faults, 1 faults, 2 misuse or a script that fails.",
    )
    for command in parser, check:
        command.add_argument("--version", action=_Version, nargs=0, help="print it")
    check.add_argument(
        "--json", type=Path, metavar="FILE", help="write the faults there"
    )
    check.add_argument(
        "--seconds", type=_seconds, metavar="N", help="stop the script after that long"
    )
    check.add_argument("script", type=Path)
    check.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    options = parser.parse_args()
    if not options.script.is_file():
        check.error(f"there is no script {options.script}")
    if options.json is not None:
        options.json = options.json.absolute()  # The script may change its folder.
        if options.json.exists() and options.json.samefile(options.script):
            check.error("--json names the script itself")
        try:
            options.json.open("a").close()
        except OSError as error:
            check.error(f"can't write {options.json}: {error.strerror}")
    if importlib.util.find_spec("torch") is None:
        check.error(f"PyTorch isn't installed for {sys.executable}")
    from ._check.command import check_script

    return check_script(
        options.script, options.arguments, options.json, options.seconds
    )


if __name__ == "__main__":
    sys.exit(main())
