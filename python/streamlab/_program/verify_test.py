import itertools
import math
import unittest

import torch

from streamlab._errors import NotRepeatable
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

    def verify(self, eager, graph, outputs=1, runs_other_operators=False):
        return verify_plain_graph(
            eager, lambda: graph, outputs, lambda: runs_other_operators
        )

    def test_a_function_that_drifts_is_not_taken_for_noise(self):
        drift = itertools.count(1)
        with self.assertRaisesRegex(NotRepeatable, "differs from eager calls"):
            self.verify(lambda: values(1 + next(drift) / 1000), values(1.0))

    def test_one_rare_rounding_of_the_function_is_no_difference(self):
        runs = iter([values(1.0, 2.001), values(1.001, 2.0)])
        _, words = self.verify(lambda: next(runs), values(1.0, 2.0))
        self.assertEqual(words, "bit for bit, against the plain function")

    def test_only_other_operators_may_round_otherwise(self):
        def eager():
            return values(1.0, 1000.0, 7)

        near = values(1.001, 1000.0, 7)
        self.assertRaises(NotRepeatable, self.verify, eager, near)
        reference, words = self.verify(eager, near, runs_other_operators=True)
        self.assertIn("differs from eager calls by 0.001", words)
        self.assertFalse(reference.accepts(eager()))
        # A wrong output can't hide beside large weights, and a count must be exact.
        for wrong in values(2.0, 1000.0, 7), values(1.0, 1000.0, 8), values(1.0):
            self.assertRaises(NotRepeatable, self.verify, eager, wrong, 1, True)
