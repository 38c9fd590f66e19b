"""Runs each program of python/check/programs under a check, with and without its fault."""

import contextlib
import io
import os
import runpy
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import torch

import streamlab

PROGRAMS = sorted(Path(os.environ.get("STREAMLAB_PROGRAMS", "absent")).glob("*/*.py"))
HAS_NUMPY = hasattr(sys.modules.get("numpy"), "ndarray")


def check(program, *arguments):
    with (
        mock.patch.object(sys, "argv", [str(program), *arguments]),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()),
        torch.enable_grad(),
        contextlib.suppress(streamlab.CheckError),
        streamlab.check() as report,
    ):
        runpy.run_path(str(program), run_name="__main__")
    return report.faults


def cured(program, faults):
    lines = program.read_text().splitlines(keepends=True)
    additions = {addition for fault in faults for addition in fault.additions}
    for code, before in sorted(additions, key=lambda one: -one.before.line):
        indent = len(lines[before.line - 1]) - len(lines[before.line - 1].lstrip())
        lines.insert(before.line - 1, f"{' ' * indent}{code}\n")
    return "".join(lines)


@unittest.skipUnless(PROGRAMS, "needs $STREAMLAB_PROGRAMS")
class ProgramsTest(unittest.TestCase):
    def programs(self):
        return [p for p in PROGRAMS if HAS_NUMPY or "numpy" not in p.read_text()]

    def test_each_fault_is_found_and_its_printed_cure_works(self):
        for program in self.programs():
            with self.subTest(program.name), tempfile.TemporaryDirectory() as folder:
                faults = check(program)
                self.assertEqual(
                    {fault.kind for fault in faults}, {program.parent.name}
                )
                files = {line.file for fault in faults for line in fault.lines}
                self.assertEqual(files, {str(program)})
                # In these the cure is in words, since no line of the script can take it.
                if program.stem in ("unpacked_activation",):
                    self.assertIn("record_stream", faults[0].cure)
                    continue
                mended = Path(folder) / program.name
                mended.write_text(cured(program, faults))
                self.assertEqual(list(map(str, check(mended))), [])

    def test_no_mended_program_has_a_fault(self):
        for program in self.programs():
            with self.subTest(program.name):
                self.assertEqual(list(map(str, check(program, "--mended"))), [])
