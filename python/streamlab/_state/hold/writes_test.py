"""Undoing trial calls loses no change of another thread's."""

import collections
import dataclasses
import functools
import random
import sys
import threading
import time
import types
import unittest
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import torch

import streamlab
from streamlab._errors import NotRepeatable
from streamlab._state.hold import hold
from streamlab._state.hold.hold_test import WithPool, define, rehearsed
from streamlab._state.hold.operands import CAN_READ_OPERANDS

LEVEL = 0


class Slotted:
    __slots__ = ("count",)


@unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
class WritesTest(WithPool):
    def make(self):
        """Returns some state, and a function that reads or writes all of it."""
        s = types.SimpleNamespace(scale=1, log=[], rows=[[0]], seen=set(), heap=[])
        s.table, s.recent = {"a": 0, "inner": {}}, collections.deque()
        s.array, s.total, s.slotted = np.zeros(4), torch.zeros(4), Slotted()
        s.slotted.count, s.model, s.calls = 0, torch.nn.Linear(1, 1), 0
        s.model.weight.grad = torch.ones(1, 1)
        s.rng = np.random.default_rng(0)
        s.counts, s.groups = collections.Counter(), collections.defaultdict(list)
        s.cached = functools.cache(lambda _: [])
        s.latest, level = [], 0
        s.buffer, s.rates = bytearray(2), torch.ones(1, 2)
        s.view = memoryview(s.buffer)

        def raise_level():
            nonlocal level
            level += 1

        def fn():
            s.calls += 1
            s.latest = [*s.latest, "trial"]
            s.log.append("trial")
            s.table["a"] += 1
            s.total.add_(1)
            s.model(torch.ones(1)).sum().backward()
            return LEVEL, level, s.slotted.count, s.rng.random(), s

        s.raise_level, s.get_level = raise_level, lambda: level
        return s, fn

    def assert_kept(self, write, read):
        """What `write` does during a set-up must be what it does without one."""
        s, _ = self.make()
        write(s)
        expected = read(s)
        s, fn = self.make()
        with rehearsed(fn):
            writing = self.pool.submit(write, s)
            time.sleep(0.03)
        writing.result(timeout=60)
        self.assertEqual(read(s), expected)

    def test_each_way_to_write_is_kept(self):
        for statement, expression in [
            ("s.scale = 2", "s.scale"),
            ("s.calls += 1", "s.calls"),
            ("s.calls = s.calls + 1", "s.calls"),
            ("del s.scale", "hasattr(s, 'scale')"),
            ("s.new = 1", "s.new"),
            ("(lambda: s)().scale = 3", "s.scale"),
            ("setattr(s, 'scale', 4)", "s.scale"),
            ("vars(s).update(scale=5)", "s.scale"),
            ("s.slotted.count += 1", "s.slotted.count"),
            ("s.raise_level()", "s.get_level()"),
            ("s.log.append(1)", "s.log"),
            ("log = s.log\n    log += [1]", "s.log"),
            ("latest = s.latest\n    latest.append(1)", "s.latest"),
            ("s.log[:] = [1]", "s.log"),
            ("s.rows[0][0] += 1", "s.rows"),
            ("for row in s.rows: row[0] = 7", "s.rows"),
            ("s.table['a'] += 1", "s.table"),
            ("s.table.get('inner')['b'] = 1", "s.table"),
            ("s.table.pop('a')", "s.table"),
            ("s.counts.update('ab')", "s.counts"),
            ("s.groups['a'].append(1)", "s.groups"),
            ("s.cached(1).append(1)", "s.cached(1)"),
            ("for x in collections.UserList(), s.heap: x.append(1)", "s.heap"),
            ("list(map(s.heap.append, [1]))", "s.heap"),
            ("while s.log: s.log.pop()", "s.log"),
            ("n = s.table['a']\n    s.table['a'] = n + 10", "s.table"),
            ("s.copy = s.total.clone()", "s.copy.tolist()"),
            ("np.add.at(s.array, 0, 1)", "s.array.tolist()"),
            ("struct.pack_into('b', s.buffer, 0, 1)", "s.buffer"),
            ("s.view[0] = 1", "s.buffer"),
            ("io.BytesIO(b'ab').readinto(s.view)", "s.buffer"),
            ("np.frombuffer(s.buffer, 'b')[:] = 1", "s.buffer"),
            ("groups = s.groups\n    groups['a']", "s.groups"),
            ("list(map(s.groups.__getitem__, [(1, 2)]))", "s.groups"),
            ("'{a}'.format_map(s.groups)", "s.groups"),
            ("functools.partial(heapq.heappush, s.heap)(1)", "s.heap"),
            ("any(map(heapq.heappush, [s.heap], [1]))", "s.heap"),
            ("operator.methodcaller('append', 1)(s.heap)", "s.heap"),
            ("weakref.proxy(s.model).training = False", "s.model.training"),
            ("torch.from_numpy(s.array).add_(1)", "s.array.tolist()"),
            ("s.total.numpy().fill(3)", "s.total.tolist()"),
            ("s.model.bias.data.unsqueeze_(0), s.rates.t_()", "s.rates.shape"),
            ("s.model.double()", "s.model.bias.dtype"),
            ("s.seen.add(1)", "s.seen"),
            ("s.recent.appendleft(1)", "list(s.recent)"),
            ("heapq.heappush(s.heap, 1)", "s.heap"),
            ("s.array[1:][0] = 1", "s.array.tolist()"),
            ("np.copyto(s.array, 1)", "s.array.tolist()"),
            ("np.add(s.array, 1, out=s.array)", "s.array.tolist()"),
            ("s.rng.random()", "s.rng.random()"),
            ("s.total += 5", "s.total.tolist()"),
            ("s.total[1:].add_(5)", "s.total.tolist()"),
            ("s.total.data[0] = 5", "s.total.tolist()"),
            ("torch._foreach_add_([s.total], 5)", "s.total.tolist()"),
            ("torch.add(s.total, 5, out=s.total)", "s.total.tolist()"),
            ("s.model.eval()", "s.model.training"),
            ("s.model.bias = None", "s.model.bias"),
            ("s.model.requires_grad_(False)", "s.model.bias.requires_grad"),
            ("s.model.zero_grad()", "s.model.weight.grad"),
            ("s.model.weight.grad.mul_(3)", "s.model.weight.grad.item()"),
            ("s.model(torch.ones(1)).sum().backward()", "s.model.weight.grad.item()"),
        ]:
            with self.subTest(statement):
                self.assert_kept(define(statement), define(f"return {expression}"))

    def test_a_write_in_the_middle_of_a_trial_call_is_kept(self):
        def fn():
            asked.set()
            time.sleep(0.05)
            return state.scale

        def write():
            ready.set()
            asked.wait()
            state.scale = 2

        state = types.SimpleNamespace(scale=1)
        ready, asked = threading.Event(), threading.Event()
        writing = self.pool.submit(write)
        ready.wait()
        with rehearsed(fn):
            pass
        writing.result(timeout=60)
        self.assertEqual(state.scale, 2)

    def test_a_global_variable_is_kept(self):
        def write():
            global LEVEL
            LEVEL = 1

        self.addCleanup(globals().update, LEVEL=0)
        with rehearsed(self.make()[1]):
            writing = self.pool.submit(write)
            time.sleep(0.05)
            self.assertEqual(LEVEL, 0)
        writing.result(timeout=60)
        self.assertEqual(LEVEL, 1)

    def test_reading_and_changing_anything_else_goes_on(self):
        Request = dataclasses.make_dataclass("Request", ["scale"])

        class Server:
            def __init__(self):
                self.__seen = {}

            def infer(self):
                return self.model(torch.ones(1) * self.scale)

            def serve(self):
                self.requests += 1
                self.log.append({})
                self.log[-1]["y"] = self.infer().add_(1).item() + random.random()
                self.buffer[0][0] = len(self.log)
                self.local.user = "a"
                self.__seen[Request(scale=1).scale] = True
                torch.autograd.grad(self.infer(), self.model.weight)
                other = torch.nn.Linear(1, 1).eval()
                other(torch.ones(1)).sum().backward()

        server = Server()
        server.model, server.scale, server.requests = torch.nn.Linear(1, 1), 2, 0
        server.log, server.buffer, server.local = (
            [],
            torch.ones(2, 2),
            threading.local(),
        )
        with rehearsed(server.infer):
            self.run_in_pool(server.serve)
        self.assertEqual((server.requests, len(server.log)), (1, 1))

    def test_a_busy_writer_loses_nothing(self):
        (s, fn), stop, rounds = self.make(), threading.Event(), []

        def serve():
            while not stop.is_set():
                s.scale += 1
                s.log.append(None)
                s.table["a"] += 1
                rounds.append(None)

        serving = self.pool.submit(serve)
        try:
            for _ in range(10):
                with rehearsed(fn):
                    pass
                time.sleep(0.002)
        finally:
            stop.set()
        serving.result(timeout=60)
        self.assertTrue(rounds)
        self.assertEqual((s.scale - 1, s.table["a"]), (len(rounds), len(rounds)))
        self.assertTrue(s.log == rounds and s.calls == 0)

    def test_counters_that_several_threads_share_lose_nothing(self):
        """Python itself never switches threads within such a line."""

        def count():
            rounds = 0
            while not stop.is_set():
                own.first += 1
                own.second = own.second + 1
                hits["a"] += 1
                read.first += 1
                read.second = read.second + 1
                rounds += 1
            return rounds

        own, read = (types.SimpleNamespace(first=0, second=0) for _ in range(2))
        hits, stop = collections.Counter(a=0), threading.Event()
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(3) as pool:
            counting = [pool.submit(count) for _ in range(3)]
            try:
                for fn in [list, lambda: read] * 3:
                    with rehearsed(fn):
                        time.sleep(0.05)
            finally:
                stop.set()
        counts = *vars(own).values(), *vars(read).values(), hits["a"]
        self.assertEqual(set(counts), {sum(x.result() for x in counting)})

    def test_threads_may_start_and_end_while_a_set_up_begins(self):
        def serve():
            while not stop.is_set():
                (thread := threading.Thread(target=list)).start()
                thread.join()

        stop, never = threading.Event(), 1e9
        serving = self.pool.submit(serve)
        try:
            with mock.patch.object(hold, "_LONGEST_SAVE_S", never):
                for _ in range(30):
                    with rehearsed(list) as rehearsal:
                        self.assertEqual(rehearsal.variation, "")
        finally:
            stop.set()
        serving.result(timeout=60)

    def test_a_global_setting_changes_only_afterwards(self):
        def change():
            asked.wait()
            torch.backends.cuda.enable_flash_sdp(False)

        def fn():
            asked.set()
            time.sleep(0.02)

        self.addCleanup(torch.backends.cuda.enable_flash_sdp, True)
        asked = threading.Event()
        changing = self.pool.submit(change)
        with rehearsed(fn):
            self.assertTrue(torch.backends.cuda.flash_sdp_enabled())
        changing.result(timeout=60)
        self.assertFalse(torch.backends.cuda.flash_sdp_enabled())

    def test_a_set_up_under_the_lock_of_another_ones_function_is_refused(self):
        def fn():
            asked.set()
            with lock:
                pass

        def plan_under_lock():
            with lock:
                ready.set(), asked.wait()
                streamlab.plan(torch.sin, torch.ones(1))

        lock, asked, ready = threading.Lock(), threading.Event(), threading.Event()
        planning = self.pool.submit(plan_under_lock)
        ready.wait()
        with rehearsed(fn):
            pass
        with self.assertRaisesRegex(streamlab.CaptureError, "one function at a time"):
            planning.result(timeout=60)

    def test_threads_that_wait_change_no_trial_call(self):
        stop, x = threading.Event(), torch.ones(2)

        def draw():
            while not stop.is_set():
                torch.rand(1)

        with ThreadPoolExecutor(4) as pool, mock.patch.object(hold, "_POLL_S", 1e-4):
            for _ in range(4):
                pool.submit(draw)
            try:
                for _ in range(10):
                    with rehearsed(lambda: torch.rand_like(x)) as rehearsal:
                        self.assertEqual(rehearsal.variation, "")
            finally:
                stop.set()

    def test_a_function_that_polls_for_a_held_thread_is_stopped_and_undone(self):
        def load():
            asked.wait()
            counts["loaded"] += 1
            ready.set()

        def sleeps():
            while not ready.wait(0.05):
                pass

        def computes():
            while not ready.is_set():
                torch.ones(1)

        for poll in sleeps, computes:
            asked, ready = threading.Event(), threading.Event()
            counts = collections.Counter()

            def fn(poll=poll, asked=asked, counts=counts):
                counts["before"] += 1
                asked.set()
                poll()
                counts.update(["after"])

            loading = self.pool.submit(load)
            with (
                mock.patch.object(hold, "_LONGEST_WAIT_S", 2),
                self.assertRaisesRegex(NotRepeatable, "wait for the thread"),
                rehearsed(fn),
            ):
                pass
            loading.result(timeout=60)
            self.assertEqual(counts, {"loaded": 1})

    def test_a_global_generator_is_put_back_and_repeats_no_number(self):
        for module, fn in [
            (random, lambda: random.random()),
            (np.random, lambda: np.random.random()),
        ]:
            module.seed(0)
            expected = [fn(), fn()]
            module.seed(0)
            with rehearsed(fn):
                drawing = self.pool.submit(fn)
                time.sleep(0.05)
            self.assertEqual([drawing.result(timeout=60), fn()], expected)
