"""No other thread sees what a trial call has changed."""

import ctypes
import io
import json
import logging
import multiprocessing
import pickle
import queue
import socket
import sys
import threading
import time
import types
import unittest
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from streamlab._errors import NotRepeatable
from streamlab._state.hold.hold_test import WithPool, define, rehearsed
from streamlab._state.hold.operands import CAN_READ_OPERANDS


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
        s.grows = torch.ones(1)
        optimizer = torch.optim.SGD(s.model.parameters(), 0.1)

        def step():
            nonlocal level
            optimizer.zero_grad()
            s.model(torch.ones(2)).sum().backward()
            optimizer.step()
            s.total.add_(1), s.over_array.add_(1), s.log.append(1), s.seen.add(1)
            s.swapped.data = s.swapped + 1
            s.grows.unsqueeze_(0)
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
            ("s.array.flat", "x[0]"),
            ("s.grows", "x.shape"),
            ("s", "x.calls"),
            ("s", "'{0.calls}'.format(x)"),
            ("s", "list(map(operator.attrgetter('calls'), [x]))"),
            ("s", "'new' in dir(x)"),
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
            return pickle.loads(pickle.dumps(other)), answers.get()

        other, answers = torch.nn.Linear(2, 2), queue.Queue()
        with rehearsed(self.make()[1]):
            copied, answer = self.run_in_pool(serve)
        self.assertEqual(json.loads(answer)["y"], copied(torch.ones(2)).tolist())

    def test_a_thread_that_prints_a_written_tensor_costs_no_graph(self):
        class Slow(torch.Tensor):
            def __format__(self, _):
                begun.set()
                time.sleep(0.1)
                return str(self.item())

        def fn():
            asked.set()
            begun.wait()
            total.add_(1)

        total, asked, begun = torch.zeros(1), threading.Event(), threading.Event()
        slow = total.as_subclass(Slow)
        printing = self.pool.submit(self.read_when, asked, lambda: f"{slow}")
        with rehearsed(fn):
            pass
        self.assertEqual(printing.result(timeout=60), "0.0")

    def test_a_backward_pass_reads_the_real_values_of_a_frozen_tensor(self):
        x, frozen = torch.ones(1, requires_grad=True), torch.ones(1)
        loss = (x * frozen).sum()
        with rehearsed(lambda: frozen.add_(1)):
            running = self.pool.submit(loss.backward)
            time.sleep(0.1)
        running.result(timeout=60)
        self.assertEqual(x.grad.item(), 1)

    def test_a_child_is_forked_with_no_trial_call_in_it(self):
        s, step, _ = self.make()
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(s.calls), daemon=True
        )
        with rehearsed(step):
            (thread := threading.Thread(target=child.start)).start()
            time.sleep(0.1)
        thread.join(), child.join(timeout=60)
        self.assertEqual(child.exitcode, 0)

    def test_a_thread_that_waits_to_log_lets_others_log(self):
        logger, text = logging.getLogger("reads_test"), io.StringIO()
        logger.addHandler(handler := logging.StreamHandler(text))
        self.addCleanup(logger.removeHandler, handler)
        s, step, _ = self.make()
        log = s.log
        with ThreadPoolExecutor(1) as pool, rehearsed(step):
            waiting = pool.submit(lambda: logger.error("%s", log))
            time.sleep(0.1)
            self.run_in_pool(logger.error, "first")
        waiting.result()
        self.assertEqual(text.getvalue().split(), ["first", "[]"])

    def test_an_attribute_is_read_whatever_its_metaclass_does(self):
        class Secretive(type):
            @property
            def __mro__(cls):
                raise AttributeError

        class Settings(metaclass=Secretive):
            size = 1

        with rehearsed(list):
            reading = self.pool.submit(lambda: Settings().size)
            time.sleep(0.1)
        self.assertEqual(reading.result(timeout=60), 1)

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
