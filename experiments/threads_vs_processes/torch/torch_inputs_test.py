import unittest

import torch
from torch_inputs import VARIATIONS, varier


def first_that_tells_apart(x):
    for variation in VARIATIONS:
        if repr(varier(variation, 0)(x)) != repr(varier(variation, 1)(x)):
            return variation
    return None


class InputsTest(unittest.TestCase):
    def test_every_type_of_input_can_be_varied(self):
        for x, variation in [
            (torch.ones(8), "arrays"),
            (torch.ones(8, requires_grad=True), "arrays"),
            (torch.ones(8, dtype=torch.complex64), "arrays"),
            (torch.ones(8).to(torch.float8_e4m3fn), "arrays"),
            (torch.eye(3).to_sparse(), "arrays"),
            (torch.full((2, 8), 200, dtype=torch.uint8), "arrays"),
            (torch.tensor([5, 900, 7]), "arrays"),
            (torch.zeros(8), "arrays_boldly"),
            (torch.zeros(16, dtype=torch.long), "arrays_boldly"),
            (torch.ones(16, dtype=torch.bool), "arrays_boldly"),
            (0, "numbers"),
            ('{"x": [0.987, 65]}', "numbers"),
            (b"98765", "numbers"),
            ("a photo of a cat.", "letters"),
        ]:
            self.assertEqual(first_that_tells_apart(x), variation, x)

    def test_indices_lengths_and_offsets_stay_valid(self):
        for seed in range(50):
            torch.manual_seed(seed)
            indices = torch.randint(-2, 1000, (3, 7))
            varied = varier("arrays", seed)(indices)
            self.assertTrue((varied <= indices).all())
            self.assertTrue((varied.clamp(max=1) == indices.clamp(max=1)).all())
            offsets = torch.randint(0, 9, (6,)).cumsum(0)
            varied = varier("arrays", seed)(offsets)
            self.assertTrue((varied.diff() >= 0).all())
            self.assertEqual(varied[[0, -1]].tolist(), offsets[[0, -1]].tolist())

    def test_the_layout_and_the_original_are_kept(self):
        x = torch.full((2, 3, 4, 4), 9).contiguous(memory_format=torch.channels_last)
        for variation in VARIATIONS:
            self.assertEqual(varier(variation, 1)(x).stride(), x.stride())
        self.assertTrue((x == 9).all())
