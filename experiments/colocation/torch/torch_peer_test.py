"""These run the study's variants on a tiny network, with the card or its stand-in."""

import contextlib
import unittest
from unittest import mock

import streamlab
import streamlab_peer as peer
import torch
import torch_networks
import torch_peer
from torch import nn

VARIANTS = "alone", "streams", "priority", "reserved", "exclusive"
CASE = {
    "params": {"batch": 4, "reserved_sms": 8},
    "job": {"requests": 3, "pause_ms": 0.1},
}


def tiny_network():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten()),
        nn.Linear(8 * 6 * 6, 10),
    )


def without_a_graph(fn, stream):
    def launch():
        torch.cuda.set_stream(stream)
        fn()

    return launch


class VariantsTest(unittest.TestCase):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        stack.enter_context(
            mock.patch.multiple(torch_peer, resnet50=tiny_network, SIDE=8)
        )
        if not torch.cuda.is_available():
            stack.enter_context(streamlab.check())
            stack.enter_context(
                mock.patch.object(torch_networks, "capture", without_a_graph)
            )
        stack.callback(torch.cuda.set_stream, torch.cuda.current_stream())

    def test_every_variant_is_verified_and_sampled(self):
        cases = [CASE | {"variant": name} for name in VARIANTS]
        answers = torch_peer.measure(cases, 2)
        self.assertEqual([len(answer["samples_ms"]) for answer in answers], [2] * 5)

    def test_a_sample_has_the_latencies_and_the_time_of_a_step(self):
        point = torch_peer.Point(CASE)
        for variant in "alone", "reserved":
            (timing,) = point.sampler(variant)()
            self.assertGreaterEqual(len(timing["latencies_ms"]), 3)
            self.assertGreater(timing["card_ms"], 0)

    def test_a_graph_that_does_nothing_is_noticed(self):
        server = torch_networks.Server(tiny_network(), 8)
        trainer = torch_networks.Trainer(tiny_network(), 8, 4)
        stream = torch.cuda.Stream()
        server.on(stream)()
        server.verify_latest_answer()
        with mock.patch.object(torch_networks, "capture", lambda *_: lambda: None):
            server.on(stream)()
            self.assertRaises(peer.WrongResult, server.verify_latest_answer)
            self.assertRaises(peer.WrongResult, trainer.on, stream)
