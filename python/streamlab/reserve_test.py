"""These tests of reserve_sms need no GPU. A made-up driver answers its calls."""

import contextlib
import functools
import types
import unittest
from unittest import mock

import torch

import streamlab
from streamlab import _reserve
from streamlab._gpu import driver


class Driver:
    """It divides 20 SMs in eights. A context's handle is its number of SMs."""

    def __init__(self):
        self.contexts = 0

    def cuDeviceGet(self, handle, index):
        handle._obj.value = index

    def cuDeviceGetDevResource(self, device, sms, kind):
        sms._obj.count = 20

    def cuDevSmResourceSplitByCount(self, group, groups, whole, rest, flags, count):
        group._obj.count = min(-(-count // 8) * 8, whole._obj.count)
        rest._obj.count = whole._obj.count - group._obj.count

    def cuDevResourceGenerateDesc(self, description, sms, count):
        description._obj.value = sms._obj.count

    def cuGreenCtxCreate(self, context, description, device, flags):
        self.contexts += 1
        context._obj.value = description.value

    def cuGreenCtxStreamCreate(self):
        raise AssertionError("The tests stand in for driver.new_stream.")


class DriverTest(unittest.TestCase):
    def setUp(self):
        self.driver, stack = Driver(), contextlib.ExitStack()
        self.addCleanup(stack.close)
        card = types.SimpleNamespace(multi_processor_count=20)
        for patch in (
            mock.patch.object(driver, "_library", lambda: self.driver),
            mock.patch.object(driver, "new_stream", lambda it: mock.Mock(kind=it)),
            mock.patch.object(
                _reserve, "_streams", functools.cache(_reserve._streams.__wrapped__)
            ),
            mock.patch.multiple(
                torch.cuda,
                is_available=lambda: True,
                device_count=lambda: 2,
                current_device=lambda: 1,
                get_device_properties=lambda _: card,
                get_device_name=lambda _: "X1",
                device=contextlib.nullcontext,
                current_stream=mock.Mock(),
            ),
        ):
            stack.enter_context(patch)

    def test_only_the_background_is_confined(self):
        urgent, background = streamlab.reserve_sms(5)
        self.assertIsNone(urgent.kind.green_context)
        self.assertLess(urgent.kind.priority, -5)
        self.assertEqual(background.kind, (torch.device("cuda", 1), 0, 12))

    def test_an_exclusive_stream_has_the_reserved_sms(self):
        urgent, background = streamlab.reserve_sms(9, exclusive=True, device="cuda:0")
        self.assertEqual(urgent.kind.green_context, 16)
        self.assertEqual(background.kind, (torch.device("cuda", 0), 0, 4))

    def test_a_repeated_call_makes_nothing_new(self):
        first = streamlab.reserve_sms(8)
        self.assertEqual(streamlab.reserve_sms(8, device="cuda:1"), first)
        self.assertEqual(self.driver.contexts, 1)

    def test_a_count_must_leave_both_streams_some_sms(self):
        for count in -8, 0, 20:
            with self.assertRaisesRegex(ValueError, "from 1 to 19"):
                streamlab.reserve_sms(count)
        with self.assertRaisesRegex(ValueError, "background would have no SM"):
            streamlab.reserve_sms(17)
        for count in 0.25, "8", True:
            with self.assertRaisesRegex(TypeError, "whole number"):
                streamlab.reserve_sms(count)

    def test_the_device_must_be_a_gpu_that_is_there(self):
        with self.assertRaisesRegex(ValueError, "must be a CUDA device"):
            streamlab.reserve_sms(8, device="cpu")
        with self.assertRaisesRegex(ValueError, "the last GPU is cuda:1"):
            streamlab.reserve_sms(8, device="cuda:2")

    def test_an_old_driver_is_named(self):
        self.driver = object()
        with self.assertRaisesRegex(RuntimeError, "driver for CUDA 12.5.*priority=-1"):
            streamlab.reserve_sms(8)

    def test_a_card_that_refuses_is_named(self):
        self.driver.cuDeviceGetDevResource = lambda *_: 801
        with self.assertRaisesRegex(RuntimeError, "X1 can't set 8 SMs apart.*801"):
            streamlab.reserve_sms(8)

    def test_no_gpu_is_an_error(self):
        with (
            mock.patch.object(torch.cuda, "is_available", lambda: False),
            self.assertRaisesRegex(RuntimeError, "needs a GPU.*streamlab check"),
        ):
            streamlab.reserve_sms(8)
