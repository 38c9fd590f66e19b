import collections
import contextlib
import copy
import functools
import heapq
import io
import json
import multiprocessing
import operator
import pickle
import random
import struct
import sys
import threading
import time
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import torch

import streamlab
from streamlab._monitoring import claim_tool
from streamlab._state.hold import threads
from streamlab._state.hold.operands import CAN_READ_OPERANDS
from streamlab._state.hold.threads import other_threads
from streamlab._state.rehearsal import Rehearsal
from streamlab._state.undo import Undo


@torch.library.custom_op("hold_test::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


@contextlib.contextmanager
def holding_back_draws():
    with Undo() as undo:
        undo.begin(list, [])
        undo.hold_back_other_draws()
        yield


@contextlib.contextmanager
def rehearsed(fn):
    with Undo() as undo:
        yield Rehearsal(fn, undo, torch.device("cpu"))


class WithPool(unittest.TestCase):
    def setUp(self):
        # Other tests leave threads behind, such as a compiler's.
        frames = sys._current_frames
        older = frames().keys() - {threading.get_ident()}
        patch = mock.patch.object(
            sys,
            "_current_frames",
            lambda: {key: x for key, x in frames().items() if key not in older},
        )
        patch.start()
        self.addCleanup(patch.stop)
        self.pool = ThreadPoolExecutor(1)
        self.addCleanup(self.pool.shutdown)
        self.run_in_pool(list)  # Its thread is older than any hold.

    def run_in_pool(self, *call):
        return self.pool.submit(*call).result(timeout=60)


@unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
class DrawsTest(WithPool):
    def assert_waits(self, pool, *call):
        with holding_back_draws():
            pool.submit(list).result(timeout=60)
            before = torch.get_rng_state()
            draw = pool.submit(*call)
            time.sleep(0.2)
            self.assertFalse(draw.done(), call)
            self.assertTrue(before.equal(torch.get_rng_state()))
        draw.result(timeout=60)

    def test_each_way_to_draw_waits(self):
        x, compiled = torch.ones(8), torch.compile(torch.rand_like, backend="aot_eager")
        self.run_in_pool(compiled, x)
        traced = torch.jit.trace(torch.nn.Dropout(), x, check_trace=False)
        for call in [
            (torch.rand, 4),
            (lambda: x.clone().normal_(),),
            (torch.nn.Dropout(), x),
            (torch.ops.aten.rand, [4]),
            (torch.ops.aten.rand.default, [4]),
            (compiled, x),
            (lambda: list(map(torch.rand, [4])),),
            (traced, x),
            (double, x),
            (torch.manual_seed, 0),
        ]:
            self.assert_waits(self.pool, *call)

    def test_a_thread_that_starts_meanwhile_waits(self):
        with ThreadPoolExecutor(1) as pool:
            self.assert_waits(pool, torch.rand, 4)

    def test_other_work_goes_on_and_no_hook_remains(self):
        compiled = torch.compile(lambda x: x.sin() + 1, backend="eager", fullgraph=True)
        layer = torch.nn.TransformerEncoderLayer(8, 2, 8).eval()
        with holding_back_draws():
            self.run_in_pool(lambda: (torch.ones(2).sum(), random.random()))
            self.run_in_pool(layer, torch.ones(2, 1, 8))
            self.assertEqual(self.run_in_pool(compiled, torch.zeros(1)).item(), 1)
            torch.rand(1)
        self.assertNotIn("streamlab", map(sys.monitoring.get_tool, range(6)))

    def test_a_custom_operator_that_draws_nothing_holds_no_thread_afterwards(self):
        with Undo() as undo:
            call = functools.partial(torch.ops.prims.sin, torch.ones(2))
            Rehearsal(call, undo, torch.device("cpu"))
            self.run_in_pool(torch.rand, 1)
            self.assertEqual(undo.journal.generator_states(), [])

    def test_trial_calls_have_no_thread_draw_a_number_twice(self):
        stop, draws, x = threading.Event(), [], torch.ones(2)

        def serve():
            while not stop.wait(0.0005):
                draws.append(tuple(torch.rand(4).tolist()))

        serving = self.pool.submit(serve)
        try:
            for fn in [torch.rand_like, double, torch.ops.prims.sin] * 3:
                with Undo() as undo:
                    Rehearsal(functools.partial(fn, x), undo, x.device)
                    time.sleep(0.02)
                time.sleep(0.02)
        finally:
            stop.set()
        serving.result()
        self.assertGreater(len(draws), 1)
        self.assertEqual(len(set(draws)), len(draws))


MODULES = {
    x.__name__: x
    for x in (
        collections,
        functools,
        copy,
        heapq,
        io,
        json,
        operator,
        pickle,
        struct,
        weakref,
    )
}


def define(statement):
    """Returns a function of `s` that has no source, as one from a prompt has none."""
    variables = dict(MODULES, np=np, torch=torch)
    exec(f"def run(s):\n    {statement}\n", variables)  # noqa: S102
    return variables["run"]


class NoWaitingTest(WithPool):
    """Before Python 3.12, or with all of its tools in use, no thread can be stopped."""

    def setUp(self):
        super().setUp()
        while tool := claim_tool({"CALL": print}):
            self.addCleanup(tool.free)

    def test_no_trial_call_is_made(self):
        fn = mock.Mock()
        with self.assertRaisesRegex(streamlab.CaptureError, "thread ThreadPool"):
            streamlab.plan(fn, torch.ones(2))
        fn.assert_not_called()

    @mock.patch.object(threads, "_LOADERS", ("concurrent.",))
    def test_beside_a_loader_only_a_function_that_may_draw_is_stopped(self):
        def catches(x):
            for _ in range(2):
                with contextlib.suppress(Exception):
                    torch.rand_like(x)

        before = torch.get_rng_state()
        for fn in torch.rand_like, double, catches:
            with self.assertRaisesRegex(streamlab.CaptureError, "thread ThreadPool"):
                streamlab.plan(fn, torch.ones(2))
        self.assertTrue(before.equal(torch.get_rng_state()))
        layer = torch.nn.TransformerEncoderLayer(8, 2, 8).eval()
        self.assertTrue(streamlab.plan(layer, torch.ones(2, 1, 8)).operators)

    def test_a_librarys_helper_is_no_obstacle(self):
        self.pool.shutdown()
        queue = multiprocessing.Queue()
        self.addCleanup(queue.close)
        queue.put(1), queue.get()  # Starts the thread that feeds it.
        self.assertGreater(threading.active_count(), 1)
        self.assertEqual(other_threads(), [])
        self.assertEqual(
            len(streamlab.plan(torch.rand_like, torch.ones(2)).operators), 1
        )
