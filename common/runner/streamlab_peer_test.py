import unittest
from unittest import mock

import streamlab_peer as peer


class AnswerTest(unittest.TestCase):
    @mock.patch("torch.cuda.is_available", lambda: True)
    def test_it_hands_on_the_case_and_the_samples(self):
        def measure(case, samples):
            return {"samples_ms": [case["ms"]] * samples}

        self.assertEqual(peer.answer(measure, {"ms": 2}, 3)["samples_ms"], [2, 2, 2])
