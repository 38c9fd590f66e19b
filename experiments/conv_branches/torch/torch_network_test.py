import unittest

import streamlab_peer as peer
import torch
from torch_network import build


def layer(op, channels, out, **changes):
    plain = {"kernel": [1, 1], "stride": [1, 1], "padding": [0, 0], "dilation": [1, 1]}
    plain |= {"groups": 1, "bias": True, "relu": False}
    return {"op": op, "in": channels, "out": out} | plain | changes


def branch(*layers, channels_last=False, own_input=False):
    return {
        "shape": [2, 32, 9, 8],
        "channels_last": channels_last,
        "own_input": own_input,
        "tolerance": 1e-4,
        "relative": True,
        "layers": layers,
    }


def on_cpu(*branches):
    torch.manual_seed(1)
    return build({"dtype": "float32", "branches": branches}, "cpu")


class NetworkTest(unittest.TestCase):
    def test_every_kind_of_layer_runs_in_either_layout(self):
        layers = [
            layer("conv", 32, 6, kernel=[3, 1], stride=[2, 1], groups=2, relu=True),
            layer("max_pool", 6, 6, kernel=[2, 2], stride=[2, 2]),
            layer("linear", 6, 5, bias=False),
            layer("avg_pool", 5, 5, kernel=[1, 3], padding=[0, 1]),
        ]
        for last in False, True:
            (built,) = on_cpu(branch(*layers, channels_last=last))
            self.assertEqual(built.run().shape, (2, 5, 2, 4))
            built.verify(built.run())

    def test_branches_share_an_input_unless_they_have_their_own(self):
        linear = layer("linear", 32, 4)
        a, b, c = on_cpu(branch(linear), branch(linear, own_input=True), branch(linear))
        self.assertIs(a.x, c.x)
        self.assertFalse(torch.equal(a.x, b.x))

    def test_a_dropped_bias_or_slice_is_noticed(self):
        (built,) = on_cpu(branch(layer("linear", 32, 4), channels_last=True))
        weights, bias = built.parameters[0]
        built.verify(built.x @ weights.T + bias)
        for wrong in built.x @ weights.T, built.x[:, 2:] @ weights.T[2:] + bias:
            self.assertRaises(peer.WrongResult, built.verify, wrong)
