import itertools
import math
import unittest

import torch

from streamlab import CaptureError
from streamlab._program.verify import Reference, verify_plain_graph


def values(*numbers):
    return [torch.tensor([number]) for number in numbers]


class VerifyTest(unittest.TestCase):
    def test_a_result_that_repeats_must_keep_every_bit(self):
        reference = Reference(lambda: values(1.0, math.nan))
        self.assertTrue(reference.accepts(values(1.0, math.nan)))
        for wrong in values(1 + 2**-23, math.nan), values(1.0, 0.0), values(1.0):
            self.assertFalse(reference.accepts(wrong))

    def test_only_the_result_that_varies_gets_a_spread(self):
        noise = itertools.cycle([0.0] * 4 + [0.01])
        reference = Reference(lambda: values(1 + next(noise), 5.0))
        self.assertTrue(reference.accepts(values(1.02, 5.0)))
        self.assertFalse(reference.accepts(values(1.04, 5.0)))
        self.assertFalse(reference.accepts(values(1.0, 5.001)))
        self.assertIn("spread", reference.strictness)

    def test_a_plain_graph_may_round_otherwise_but_not_be_wrong(self):
        reference, words = verify_plain_graph(
            lambda: values(1.0), lambda: values(1.001)
        )
        self.assertIn("differs from eager calls by 0.001", words)
        self.assertFalse(reference.accepts(values(1.0)))
        with self.assertRaisesRegex(CaptureError, "fixed at capture"):
            verify_plain_graph(lambda: values(1.0), lambda: values(2.0))
