import unittest

import streamlab_peer as peer
import torch
from torch_peer import serial, stencil, verify


class DilatedTest(unittest.TestCase):
    def test_the_check_passes_the_stencil_and_notices_dropped_terms(self):
        torch.manual_seed(1)
        shapes = [(1, 1, 70, 70), (6, 1, 1, 3, 3), (6, 1)]
        x, weights, bias = (2 * torch.rand(shape) - 1 for shape in shapes)
        expected = serial(x, weights, bias)
        verify(stencil(x, weights, bias), expected)
        self.assertRaises(
            peer.WrongResult, verify, serial(x, weights, 0 * bias), expected
        )
        weights[..., 2, 2] = 0
        self.assertRaises(peer.WrongResult, verify, serial(x, weights, bias), expected)
