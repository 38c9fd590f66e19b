import json
import unittest
from unittest import mock

import streamlab_peer as peer
import torch


class SampleTest(unittest.TestCase):
    def test_a_short_job_is_warmed_for_the_given_time(self):
        for job_ms, warm_ms, calls in (1, 0, 2), (1, 4, 5), (50, 4, 1):
            job, counts = mock.Mock(), []
            with mock.patch.object(peer, "time_ms", lambda f, ms=job_ms: f() and ms):
                for samples in 1, 2:
                    job.reset_mock()
                    peer.sample_ms(job, samples, warm_ms)
                    counts.append(job.call_count)
            self.assertEqual(counts[1] - counts[0], calls)


class AnswerTest(unittest.TestCase):
    @mock.patch("torch.cuda.is_available", lambda: True)
    def test_it_hands_on_the_case_and_the_samples(self):
        def measure(case, samples):
            return {"samples_ms": [case["ms"]] * samples}

        self.assertEqual(peer.answer(measure, {"ms": 2}, 3)["samples_ms"], [2, 2, 2])

    @mock.patch("torch.cuda.is_available", lambda: True)
    def test_a_case_on_the_gpu_names_the_version_of_cudnn(self):
        for found, name in [
            (91002, "9.10.2"),
            (8907, "8.9.7"),
            (None, None),
            (RuntimeError("incompatible"), None),
        ]:
            with mock.patch("torch.backends.cudnn.version", side_effect=[found]):
                answer = peer.answer(lambda *_: {"samples_ms": [1]}, {}, 1)
            self.assertEqual(answer["labels"].get("cudnn"), name)

    def answer_of(self, result):
        return peer.answer(lambda *_: result, {"labels": {"processor": "cpu"}}, 3)

    def test_numbers_and_labels_of_any_type_are_stored(self):
        answer = self.answer_of(
            {
                "samples_ms": torch.ones(2),
                "metrics": {"sum": torch.tensor(2)},
                "labels": {"n": 1},
            }
        )
        self.assertEqual(json.dumps(answer["samples_ms"]), "[1.0, 1.0]")
        self.assertEqual(json.dumps(answer["metrics"]), '{"sum": 2.0}')
        self.assertEqual(answer["labels"]["n"], "1")

    def test_an_answer_that_cant_be_stored_fails_with_its_cause(self):
        for result, cause in [
            (None, "returned None, and must return a dict"),
            ({"samples": [1]}, "is that samples_ms?"),
            ({"samples_ms": [1], "metric": {}}, "is that metrics?"),
            ({"samples_ms": [float("nan")]}, "a sample is nan"),
            ({"metrics": {"t": "text"}}, "the metric t is 'text'"),
        ]:
            self.assertIn(cause, self.answer_of(result)["reason"])
