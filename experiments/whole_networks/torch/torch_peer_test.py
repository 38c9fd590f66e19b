import importlib.util
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import streamlab_job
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

needs_gpu = unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")


class JobTest(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.file = Path(folder.name) / "my: model.py"
        self.file.write_text(JOB)

    def job(self, name):
        return mock.patch.dict(os.environ, STREAMLAB_JOB=f"{self.file}:{name}")

    def measure(self, name, variant="torch_graph"):
        case = {"study": "job", "params": {"batch": 2}, "baseline": "torch_graph"}
        with self.job(name):
            return torch_peer.measure(case | {"variant": variant}, 3)

    def test_a_job_says_how_it_is_planned(self):
        if torch.cuda.is_available():
            self.assertTrue(self.measure("make", "parallel")["labels"]["plan"])
        else:
            self.assertIn("width is 1.50", self.measure("make")["labels"]["plan"])

    @needs_gpu
    def test_a_graph_made_by_hand_is_verified_and_timed(self):
        answer = self.measure("make")
        self.assertEqual(len(answer["samples_ms"]), 3)
        self.assertIn("on two inputs", answer["labels"]["verified"])
        self.assertGreater(answer["metrics"]["peak_device_bytes"], 0)

    def test_a_job_that_raises_is_described_by_its_line(self):
        with self.job("raises"):
            try:
                description = self.measure("raises")
            except ValueError as error:
                description = streamlab_job.describe(error)
        self.assertEqual(
            description,
            'my: model.py:5 in raises (`raise ValueError("no weights")`): '
            "ValueError: no weights",
        )

    def test_what_is_no_job_is_a_misuse(self):
        for name, cause in [
            ("lacks_inputs", "a function and its inputs"),
            ("absent", "has no function absent"),
        ]:
            self.assertRaisesRegex(peer.Misuse, cause, self.measure, name)


@unittest.skipUnless(importlib.util.find_spec("tomllib"), "needs Python 3.11")
class ZooTest(unittest.TestCase):
    def set_up(self, variant="parallel"):
        import torch_zoo

        return torch_zoo.set_up("lstm", variant, torch.device("cpu"))

    def parallelized_as(self, wrap, is_graph=True):
        def parallelize(fn, *args):
            report = mock.Mock(is_graph=is_graph, streams=1, reason="It varies.")
            return mock.Mock(side_effect=wrap(fn, *args), report=report)

        return mock.patch("streamlab.parallelize", parallelize)

    def test_every_model_has_a_family_that_builds_it(self):
        import torch_zoo_models as models

        entries = models.entries().values()
        self.assertEqual({entry.family for entry in entries}, set(models.FAMILIES))

    def test_only_a_graph_counts_as_taken(self):
        with self.parallelized_as(lambda fn, x: fn):
            self.assertEqual(self.set_up().labels(), {"taken": "yes"})
        with self.parallelized_as(lambda fn, x: fn, is_graph=False):
            labels = self.set_up().labels()
        self.assertEqual(labels, {"taken": "no", "why_plain": "It varies."})

    def test_a_result_for_the_example_input_is_wrong_for_another(self):
        with self.parallelized_as(lambda fn, example: lambda x: fn(example)):
            self.assertRaisesRegex(peer.WrongResult, "second input", self.set_up)

    def test_a_result_that_the_next_call_overwrites_is_wrong(self):
        def overwriting(fn, example):
            kept = fn(example)[0]
            return lambda x: (kept.copy_(fn(x)[0]), fn(x)[1])

        with self.parallelized_as(overwriting):
            self.assertRaisesRegex(peer.WrongResult, "second input", self.set_up)

    def test_a_model_that_ignores_its_input_is_an_error(self):
        with mock.patch("torch.nn.LSTM.forward", lambda self, x: torch.ones(4)):
            self.assertRaisesRegex(ValueError, "nothing", self.set_up, "torch_eager")
