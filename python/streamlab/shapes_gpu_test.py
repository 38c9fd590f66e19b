"""A function that meets many shapes sets up the frequent ones, and stays right."""

import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import torch

from streamlab._launch import demand
from streamlab._state.hold.hold import Hold
from streamlab._state.hold.operands import CAN_READ_OPERANDS
from streamlab.twins_gpu_test import OnGpu, Twins


class Shapes(Twins):
    calls_before_graph = demand.CALLS_BEFORE_GRAPH

    def searched(self, fast):
        return sorted(launcher.wishes.searches for launcher in fast._launchers())

    def test_a_shape_gets_a_plain_graph_at_its_third_call_and_a_search_if_frequent(
        self,
    ):
        fast = self.parallelize(torch.sin, self.rand(1))
        for call in range(1, demand.LAUNCHES_BEFORE_SEARCH + 5):
            self.assert_same(fast(x := self.rand(2)), x.sin())
            self.assertEqual(fast.report.is_graph, call >= 3)
            if call == demand.LAUNCHES_BEFORE_SEARCH:
                self.assertEqual(self.searched(fast), [False, True])
        self.assertEqual(self.searched(fast), [True, True])
        self.assertEqual(self.warned(), [])

    def test_known_inputs_in_another_mode_are_searched_at_once(self):
        fast = self.parallelize(torch.sin, self.rand())
        with torch.no_grad():
            fast(self.rand())
        self.assertEqual(self.searched(fast), [True, True])

    def test_later_set_ups_wait_for_time_and_for_room(self):
        fast = self.parallelize(torch.sin, self.rand(1), max_shapes=100)
        for lack in "_has_time", "_has_room":
            with mock.patch.object(fast._demand, lack, lambda: False):
                for size in [*range(2, 12)] * 3:
                    self.assert_same(fast(x := self.rand(size)), x.sin())
            self.assertEqual(len(fast._launchers()), 8)
        with mock.patch.object(fast._demand, "_has_time", lambda: True):
            fast(self.rand(11))
        self.assertEqual(len(fast._launchers()), 9)

    def test_steps_of_several_shapes_leave_what_plain_ones_do(self):
        ours, theirs = self.trainer(), self.trainer()
        fast = self.parallelize(ours.fn, self.rand())
        for index, rows in enumerate([4, 6, 9, 4, 6, 9] * 3):
            x, seen = self.rand(rows, 8), []
            for program, fn in (ours, fast), (theirs, theirs.fn):
                torch.manual_seed(index)
                seen.append((fn(x), program.state()))
            self.assert_same(*seen, f"after call {index}")
            seen = None
        self.assertEqual(len(fast._launchers()), 3)

    def test_a_lent_gradient_outlasts_the_graphs_of_other_shapes(self):
        model = self.net().eval()

        def fn(x, trains):
            with torch.set_grad_enabled(trains):
                y = [model(x * scale) for scale in range(8)][-1]
            if trains:
                model.zero_grad()
                y.sum().backward()
            return y.detach()

        fast = self.parallelize(fn, self.rand(), False)
        for _ in range(4):
            fast(self.rand(), True)
        expected = [p.grad.clone() for p in model.parameters()]
        for rows in [4, 64] * 4:
            self.assert_same(fast(x := self.rand(rows, 8), False), fn(x, False))
        self.assert_same([p.grad for p in model.parameters()], expected)

    def test_a_function_with_no_graph_may_wait_for_its_other_callers(self):
        barrier, results = [], []

        def fn(x):
            print(end="")
            for one in barrier:
                one.wait(timeout=20)
            return x

        fast = self.parallelize(fn, self.rand())
        barrier.append(threading.Barrier(2))
        thread = threading.Thread(target=lambda: results.append(fast(self.rand(2))))
        thread.start()
        results.append(fast(self.rand()))
        thread.join()
        self.assertEqual(len(results), 2)

    def test_an_output_has_the_strides_that_it_would_have(self):
        def fn(x):
            return x.sin()[:, -1], x.cos()[:1].expand(3, -1), x.tan()[:, :2], x.T * 2

        fast, x = self.parallelize(fn, self.rand()), self.rand()
        torch.testing.assert_close(fast(x), fn(x), rtol=0, atol=0, check_stride=True)
        self.assertEqual(self.graph_calls(fast), 1)

    def test_a_collective_is_never_repeated(self):
        group = torch.distributed
        group.init_process_group("gloo", store=group.HashStore(), rank=0, world_size=1)
        self.addCleanup(group.destroy_process_group)
        self.parallelize(lambda x: group.all_reduce(x.sin()), self.rand())
        self.assert_warned_once("communicates with other processes")

    def test_another_thread_draws_no_number_twice_during_set_ups(self):
        stop, draws = threading.Event(), []

        def serve():
            while not stop.wait(0.001):
                draws.append(torch.rand(4, device=self.device).tolist())
                draws.append(torch.empty(4, device=self.device).normal_().tolist())

        with ThreadPoolExecutor(1) as pool:
            serving = pool.submit(serve)
            try:
                fast = self.parallelize(torch.rand_like, self.rand())
                for size in [2, 3, 4] * 3:
                    fast(self.rand(size))
                    stop.wait(0.005)
            finally:
                stop.set()
        serving.result()
        self.assertEqual(len(set(map(tuple, draws))), len(draws))
        if CAN_READ_OPERANDS:
            self.assertEqual((len(fast._launchers()), self.warned()), (4, []))
        else:
            self.assertEqual(fast._launchers(), [])
            self.assert_warned_once("the thread ThreadPoolExecutor.* needs Python 3.12")

    @unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
    def test_draws_that_cannot_be_held_back_are_not_undone(self):
        self.enter(mock.patch.object(Hold, "hold_back_draws", lambda _: None))
        asked, answered, draws = threading.Semaphore(0), threading.Semaphore(0), []

        def serve():
            asked.acquire()
            draws.append(self.rand())
            answered.release()

        def fn(x):
            y = torch.rand_like(x)
            asked.release()
            answered.acquire(timeout=20)
            return y

        thread = threading.Thread(target=serve)
        idle = threading.Timer(60, list)  # The other may have ended when it is noticed.
        thread.start(), idle.start()
        self.addCleanup(idle.cancel)
        self.parallelize(fn, self.rand())
        thread.join()
        self.assert_warned_once("Another thread draws")
        self.assertFalse(any(self.rand().equal(draws[0]) for _ in range(4)))

    def test_keywords_are_told_apart(self):
        x, y = self.rand(), self.rand()
        fast = self.parallelize(lambda a, b: a - b, x, y)
        for _ in range(4):
            self.assert_same(fast(a=x, b=y), x - y)
        self.assert_same(fast(b=x, a=y), y - x)


class ShapesTest(Shapes, OnGpu):
    def test_shapes_share_their_memory(self):
        def fn(x):
            return (x.expand(1 << 14, -1, -1) + 1).sin().sum(0)

        fast = self.parallelize(fn, self.rand(16, 64))
        torch.cuda.empty_cache()
        before = torch.cuda.memory_reserved()
        for rows in [15, 14, 13, 12] * 4:
            self.assert_same(fast(x := self.rand(rows, 64)), fn(x))
        self.assertEqual(len(fast._launchers()), 5)
        torch.cuda.empty_cache()
        self.assertLess(torch.cuda.memory_reserved() - before, 32 << 20)
