import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import streamlab_peer as peer
import torch
import torch_peer

JOB = """import torch
def make(batch, device):
    return lambda x: x.sin() + x.cos(), torch.ones(batch, device=device)
def raises(batch, device):
    raise ValueError("no weights")
def lacks_inputs(batch, device):
    return torch.sin
"""


class JobTest(unittest.TestCase):
    def measure(self, name):
        case = {"study": "job", "params": {"batch": 2}, "baseline": "torch_graph"}
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "my: model.py"
            file.write_text(JOB)
            with mock.patch.dict(os.environ, STREAMLAB_JOB=f"{file}:{name}"):
                variants = ("torch_graph", "parallel")
                return torch_peer.measure([case | {"variant": v} for v in variants], 3)

    def test_a_job_says_how_it_is_planned(self):
        if torch.cuda.is_available():
            self.assertTrue(self.measure("make")[1]["labels"]["plan"])
        else:
            self.assertIn("width is 1.50", self.measure("make")[0]["labels"]["plan"])

    def test_a_job_that_raises_fails_with_its_line(self):
        failure = {
            "status": "failed",
            "reason": 'my: model.py:5 in raises (`raise ValueError("no weights")`): '
            "ValueError: no weights",
        }
        self.assertEqual(self.measure("raises"), [failure] * 2)

    def test_what_is_no_job_is_a_misuse(self):
        for name, cause in [
            ("lacks_inputs", "a function and its inputs"),
            ("absent", "has no function absent"),
        ]:
            self.assertRaisesRegex(peer.Misuse, cause, self.measure, name)
