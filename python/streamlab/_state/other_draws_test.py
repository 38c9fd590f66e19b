import contextlib
import functools
import multiprocessing
import random
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import torch

import streamlab
from streamlab._monitoring import HAS_MONITORING, claim_tool
from streamlab._state.other_draws import holding_back_draws, other_threads
from streamlab._state.rehearsal import Rehearsal
from streamlab._state.undo import Undo


@torch.library.custom_op("other_draws_test::double", mutates_args=())
def double(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


class Graph:
    def replay(self):
        pass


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


@unittest.skipUnless(HAS_MONITORING, "needs Python 3.12")
class WaitingTest(WithPool):
    def assert_waits(self, pool, *call):
        with holding_back_draws() as unheld:
            self.assertEqual(unheld, [])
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
        for call in [
            (torch.rand, 4),
            (lambda: x.clone().normal_(),),
            (torch.nn.Dropout(), x),
            (torch.ops.aten.rand, [4]),
            (torch.ops.aten.rand.default, [4]),
            (compiled, x),
            (Graph().replay,),
        ]:
            self.assert_waits(self.pool, *call)

    def test_a_thread_that_starts_meanwhile_waits(self):
        with ThreadPoolExecutor(1) as pool:
            self.assert_waits(pool, torch.rand, 4)

    def test_a_child_that_another_thread_forks_does_not_wait(self):
        child = multiprocessing.get_context("fork").Process(
            target=lambda: torch.rand(1), daemon=True
        )
        with holding_back_draws():
            thread = threading.Thread(target=child.start)
            thread.start(), thread.join()
            child.join(timeout=60)
        self.assertEqual(child.exitcode, 0)

    def test_other_work_goes_on_and_no_hook_remains(self):
        compiled = torch.compile(lambda x: x.sin() + 1, backend="eager", fullgraph=True)
        with holding_back_draws():
            self.run_in_pool(lambda: (torch.ones(2).sum(), random.random()))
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


class NoWaitingTest(WithPool):
    """Before Python 3.12, or with all of its tools in use, no thread can be stopped."""

    def setUp(self):
        super().setUp()
        while tool := claim_tool("CALL", print):
            self.addCleanup(tool.free)

    def test_a_function_that_may_draw_is_stopped_first(self):
        def catches(x):
            for _ in range(2):
                with contextlib.suppress(Exception):
                    torch.rand_like(x)

        before = torch.get_rng_state()
        for fn in torch.rand_like, double, catches:
            with self.assertRaisesRegex(streamlab.CaptureError, "thread ThreadPool"):
                streamlab.plan(fn, torch.ones(2))
        self.assertTrue(before.equal(torch.get_rng_state()))

    def test_any_other_function_is_planned(self):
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


class HostGeneratorsTest(WithPool):
    def test_a_global_one_is_put_back_only_if_no_other_thread_may_use_it(self):
        for module, fn in [
            (random, lambda: random.random()),
            (np.random, lambda: np.random.random()),
        ]:
            for is_shared in True, False:
                with self.subTest(module=module, is_shared=is_shared):
                    self.pool.shutdown()
                    self.pool = ThreadPoolExecutor(1)
                    module.seed(0)
                    first = fn()
                    module.seed(0)
                    with Undo() as undo:
                        Rehearsal(fn, undo, torch.device("cpu"))
                        drawn = self.run_in_pool(fn) if is_shared else None
                    later = [fn() for _ in range(8)]
                    self.assertNotIn(drawn, later)
                    self.assertEqual(later[0] == first, not is_shared)
