import dataclasses
import math
import unittest

import streamlab_peer as peer
import torch
from streamlab_values import values_of
from torch_outputs import labels, tolerances, verify


@dataclasses.dataclass
class Answer:
    scores: torch.Tensor
    more: dict


def answer(last=2.0, token=10**12, text="cat", loss=0.5):
    scores = torch.tensor([math.nan, math.inf, 1.0, last])
    return values_of(Answer(scores, {"a": [token, text, None], "b": loss}))


class OutputsTest(unittest.TestCase):
    def test_a_change_in_any_kind_of_output_is_found(self):
        limits = tolerances(answer(), [answer()])
        verify(0, answer(last=2.000001), answer(), limits)
        for number, wrong in [
            (1, answer(last=2.01)),
            (1, answer(last=math.nan)),
            (1, answer()[:-1]),
            (2, answer(token=10**12 + 1)),
            (3, answer(text="cow")),
            (4, answer(loss=0.51)),
        ]:
            with self.assertRaisesRegex(
                peer.WrongResult, f"output {number} of instance 3"
            ):
                verify(2, wrong, answer(), limits)

    def test_only_an_output_that_varies_alone_gets_more_room(self):
        limits = tolerances(answer(), [answer(loss=0.51)])
        verify(0, answer(loss=0.52), answer(), limits)
        for wrong in answer(loss=0.6), answer(last=2.01):
            self.assertRaises(peer.WrongResult, verify, 0, wrong, answer(), limits)
        self.assertEqual(
            labels(answer(), limits, True), {"verified": "within 0.06 of the norm"}
        )

    def test_it_says_when_there_is_nothing_to_check(self):
        for output, limits, told_apart, words in [
            (None, [], False, "nothing that can be compared"),
            (torch.ones(0), [0], False, "nothing that can be compared"),
            (torch.ones(1), [2], False, "vary too much"),
            (torch.ones(1), [0], False, "would go unnoticed"),
        ]:
            said = labels(values_of(output), limits, told_apart)
            self.assertIn(words, said["unverified"])
