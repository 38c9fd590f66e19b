import os
import unittest
from unittest import mock

import streamlab_peer as peer
import torch
import torch_training as ways
from torch_peer import CHECKED_STEPS, as_posted, verify
from torch_training import Model, Recipe


class CheckTest(unittest.TestCase):
    recipe = Recipe(seed=1, rate=1e-3, batches=2, side=32, device="cpu")

    def trained(self, halve_batches=False):
        model = Model(self.recipe)
        if halve_batches:
            model.images[:, 1] = 0
        model.train(CHECKED_STEPS)
        return model.changes()

    def test_a_dropped_bias_is_noticed_in_every_layer(self):
        verify([self.recipe], [self.trained()])
        for bias in 1, 3, 5, 7:
            changes = self.trained()
            changes[bias] = [0.0] * len(changes[bias])
            self.assertRaises(peer.WrongResult, verify, [self.recipe], [changes])

    def test_a_dropped_slice_is_noticed(self):
        self.assertRaises(peer.WrongResult, verify, [self.recipe], [self.trained(True)])


class MachineTest(unittest.TestCase):
    def test_processes_are_skipped_on_an_exclusive_card(self):
        with mock.patch.dict(os.environ, STREAMLAB_EXCLUSIVE_PROCESS="1"):
            self.assertRaisesRegex(peer.Unsupported, "exclusive", as_posted, {}, 1)

    def test_processes_are_skipped_where_they_dont_fit(self):
        with (
            mock.patch.dict(os.environ, STREAMLAB_FREE_HOST_BYTES="1000"),
            self.assertRaisesRegex(peer.Unsupported, "host memory, and 1000 are free"),
        ):
            as_posted({"params": {"models": 1}}, 1)


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class OrderTest(unittest.TestCase):
    def test_the_callers_stream_sees_the_trained_weights(self):
        for way in ways.on_threads, ways.as_graphs:
            models = [Model(Recipe(seed=i, rate=1e-2, batches=2)) for i in range(2)]
            train = way(models)
            train(1)
            torch.cuda._sleep(200_000_000)
            train(20)
            seen = models[1].parameters[0].detach().clone()
            torch.cuda.synchronize()
            self.assertTrue(torch.equal(seen, models[1].parameters[0]), way.__name__)

    def test_a_threads_error_reaches_the_caller(self):
        broken = mock.Mock(train=mock.Mock(side_effect=MemoryError))
        self.assertRaises(MemoryError, ways.on_threads([broken]), 1)
