"""These run the study's variants on small frames, with the card or its stand-in."""

import contextlib
import unittest
from unittest import mock

import streamlab
import streamlab_peer as peer
import streamlab_worker
import torch
import torch_inference
import torch_instances as ways
from torch_share import Share

CASE = {"params": {"instances": 3}, "job": {"side": 16, "width": 1, "requests": 2}}


class VariantsTest(unittest.TestCase):
    def setUp(self):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        if not torch.cuda.is_available():
            stack.enter_context(streamlab.check())
            stack.enter_context(
                mock.patch.object(torch_inference, "as_one_graph", lambda fn, _: fn)
            )

    def test_every_variant_is_sampled_and_has_its_start_up(self):
        for variant in "torch_serial", "torch_threads", "torch_parallel":
            answer = torch_inference.measure(CASE | {"variant": variant}, 2)
            self.assertEqual(len(answer["samples_ms"]), 2)
            self.assertGreater(answer["metrics"]["startup_ms"], 0)

    def test_an_instance_that_is_left_out_is_noticed(self):
        service = torch_inference.Service(range(2), 16, 1)
        first, second = service.apart()
        service.verify(ways.serial([first, second]))
        with self.assertRaisesRegex(peer.WrongResult, "instance 2"):
            service.verify(ways.serial([first]))


class ShareTest(unittest.TestCase):
    def test_a_worker_has_one_model_and_the_harness_times_its_start(self):
        worker = mock.Mock(index=2)
        with mock.patch.object(streamlab_worker, "current", worker):
            self.assertEqual(list(Share({"labels": {}}, 3).numbers), [0, 1, 2])
            share = Share({"labels": {"workers": "mps"}}, 3)
        self.assertEqual(list(share.numbers), [2])
        self.assertEqual(share.end_start_up(), {})
        worker.reply.assert_called_once_with({"is_set_up": True})
