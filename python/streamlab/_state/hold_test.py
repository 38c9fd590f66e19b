import collections
import contextlib
import copy
import ctypes
import dataclasses
import functools
import heapq
import io
import json
import multiprocessing
import operator
import pickle
import queue
import random
import socket
import struct
import sys
import threading
import time
import types
import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import torch

import streamlab
from streamlab._errors import NotRepeatable
from streamlab._monitoring import claim_tool
from streamlab._state import hold, threads
from streamlab._state.operands import CAN_READ_OPERANDS
from streamlab._state.rehearsal import Rehearsal
from streamlab._state.threads import other_threads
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


LEVEL = 0
MODULES = {
    x.__name__: x for x in (copy, heapq, io, json, operator, pickle, struct, weakref)
}


def define(statement):
    """Returns a function of `s` that has no source, as one from a prompt has none."""
    variables = dict(globals(), **MODULES)
    exec(f"def run(s):\n    {statement}\n", variables)  # noqa: S102
    return variables["run"]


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


@unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
class ReadsTest(WithPool):
    def make(self):
        """Returns some state, and a step that changes all of it."""

        class State:
            __slots__ = ("__dict__", "__weakref__", "slot")
            shared = 0

        torch.manual_seed(0)
        s, level = State(), 0
        s.model, s.total, s.swapped = (
            torch.nn.Linear(2, 2),
            torch.zeros(2),
            torch.ones(2),
        )
        s.log, s.table, s.seen, s.calls, s.slot = [], {"a": 0}, set(), 0, 0
        s.array, s.buffer, s.rows = np.zeros(2), bytearray(2), [[0]]
        s.over_array, s.get_level = torch.from_numpy(np.zeros(2)), lambda: level
        optimizer = torch.optim.SGD(s.model.parameters(), 0.1)

        def step():
            nonlocal level
            optimizer.zero_grad()
            s.model(torch.ones(2)).sum().backward()
            optimizer.step()
            s.total.add_(1), s.over_array.add_(1), s.log.append(1), s.seen.add(1)
            s.swapped.data = s.swapped + 1
            level, s.calls, s.slot, State.shared, s.new = 1, 1, 1, 1, 1
            s.table["a"] = s.table["b"] = s.rows[0][0] = s.array[0] = s.buffer[0] = 1
            asked.set()
            time.sleep(0.005)

        asked = threading.Event()
        return s, step, asked

    def test_no_way_to_read_sees_a_trial_call(self):
        """`x` is taken before the set-up, so only its use can be held back."""
        for taken, expression in [
            ("s.model", "x(torch.ones(2))"),
            ("torch.jit.trace(s.model, torch.ones(2))", "x(torch.ones(2))"),
            ("torch.compile(s.model, backend='aot_eager')", "x(torch.ones(2))"),
            ("s.model", "copy.deepcopy(x).weight"),
            ("s.model", "pickle.loads(pickle.dumps(x)).weight"),
            ("s.model.state_dict()", "x['weight'].norm()"),
            ("s.model.weight", "x.grad"),
            ("s.total", "x * 1"),
            ("s.total", "-x"),
            ("s.total", "f'{x}'"),
            ("s.total[0]", "float(x)"),
            ("s.total[0]", "1 if x else 0"),
            ("s.total[0]", "f'{x:.1f}'"),
            ("[s.total]", "torch.cat(x)"),
            ("[s.total[0]]", "[y for y in map(float, x)]"),
            ("s.total.tolist", "x()"),
            ("s.total.numpy()", "x + 1"),
            ("s.total.untyped_storage()", "x.tolist()"),
            ("s.over_array.numpy()", "x.sum()"),
            ("s.swapped", "x * 1"),
            ("s.array[:1]", "x * 1"),
            ("torch.from_numpy(s.array)", "x * 1"),
            ("memoryview(s.buffer)", "bytes(x)"),
            ("s.log", "len(x)"),
            ("s.log", "not x"),
            ("s.log", "[*x]"),
            ("s.log", "x[:]"),
            ("s.log", "x == []"),
            ("s.log", "1 in x"),
            ("s.log", "(lambda *y: y)(*x)"),
            ("iter(s.log)", "next(x, None)"),
            ("s.seen", "sorted(x)"),
            ("s.table", "x['a']"),
            ("s.table", "'b' in x"),
            ("s.table", "x.get('b')"),
            ("s.table", "{**x}"),
            ("s.table.values()", "sum(x)"),
            ("s.rows", "json.dumps(x)"),
            ("s.rows", "'%s' % x"),
            ("s", "x.calls"),
            ("s", "x.slot"),
            ("s", "x.shared"),
            ("s", "hasattr(x, 'new')"),
            ("s", "operator.attrgetter('calls')(x)"),
            ("vars(s)", "x['calls']"),
            ("weakref.proxy(s)", "x.calls"),
            ("s.get_level", "x()"),
        ]:
            with self.subTest(f"{expression} of {taken}"):
                prepare = define(f"x = {taken}; return lambda: {expression}")
                s, *_ = self.make()
                expected = repr(prepare(s)())
                s, step, asked = self.make()
                reading = self.pool.submit(self.read_when, asked, prepare(s))
                with rehearsed(step):
                    time.sleep(0.02)
                self.assertEqual(repr(reading.result(timeout=60)), expected)

    @staticmethod
    def read_when(asked, read):
        asked.wait()
        return read()

    def test_busy_readers_never_see_a_trial_call(self):
        """Python switches threads as often as it can, and the change is soon undone."""

        def fn():
            for _ in range(300):
                state.mode, log[0] = "trial", "trial"
                len(log)
                state.mode, log[0] = "real", "real"
            weights.add_(1)

        def read(get):
            seen = set()
            while not stop.is_set():
                seen.add(get())
            return seen

        state, log = types.SimpleNamespace(mode="real"), ["real"]
        weights, stop = torch.zeros(1 << 20), threading.Event()
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)
        reads = lambda: state.mode, lambda: log[0], lambda: weights.max().item()
        with ThreadPoolExecutor(len(reads)) as pool:
            seen = [pool.submit(read, get) for get in reads]
            try:
                for _ in range(10):
                    time.sleep(0.01)
                    with rehearsed(fn):
                        pass
            finally:
                stop.set()
        self.assertEqual([x.result() for x in seen], [{"real"}, {"real"}, {0}])

    def test_an_operator_that_has_begun_ends_before_its_tensor_is_written(self):
        class Slow(torch.Tensor):
            @classmethod
            def __torch_function__(cls, function, _, args, kwargs=None):
                begun.set()
                time.sleep(0.2)
                return memory.value

        def fn():
            asked.set()
            begun.wait()
            weights.add_(1)

        weights, slow = torch.zeros(1), torch.zeros(1).as_subclass(Slow)
        memory = ctypes.c_float.from_address(weights.data_ptr())
        asked, begun = threading.Event(), threading.Event()
        reading = self.pool.submit(
            self.read_when, asked, lambda: torch.add(weights, slow)
        )
        with rehearsed(fn):
            time.sleep(0.3)
        self.assertEqual(reading.result(timeout=60), 0)

    def test_an_unrelated_thread_goes_on_beside_a_training_step(self):
        def serve():
            with torch.no_grad():
                y = other(torch.from_numpy(np.ones(2, "f")))
            answers.put(json.dumps({"y": y.tolist()}))
            other(torch.ones(2)).sum().backward()
            return pickle.loads(pickle.dumps(other)), answers.get()

        other, answers = torch.nn.Linear(2, 2), queue.Queue()
        with rehearsed(self.make()[1]):
            self.run_in_pool(serve)
        self.assertIsNotNone(other.weight.grad)

    def test_a_call_that_waits_to_fill_a_saved_buffer_stops_the_set_up(self):
        buffer, (ours, theirs) = bytearray(1), socket.socketpair()
        with ours, theirs:
            receiving = self.pool.submit(lambda: theirs.recv_into(buffer))
            time.sleep(0.1)
            with (
                self.assertRaisesRegex(NotRepeatable, "may fill a buffer"),
                rehearsed(lambda: len(buffer)),
            ):
                pass
            ours.send(b"a")
            receiving.result(timeout=60)
        self.assertEqual(buffer, b"a")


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
