"""Setting up undoes all that its trial calls did, and nothing else."""

import gc
import queue
import signal
import tempfile
import threading
import time
import types
import unittest
from pathlib import Path

import torch
from torch import nn

from streamlab._state.hold.operands import CAN_READ_OPERANDS
from streamlab.twins_gpu_test import OnGpu, Twins, program


class SettingUp(Twins):
    def test_a_steady_step_runs_on_its_first_graph(self):
        for make_optimizer in None, self.adamw:
            fast = self.run_twins(lambda m=make_optimizer: self.trainer(m))
            self.assertEqual((self.graph_calls(fast), fast._set_ups), (7, 1))
        self.assertEqual(self.warned(), [])

    def test_it_undoes_state_that_the_garbage_collector_would_miss(self):
        class Tagged(nn.Parameter):
            pass

        def make():
            model = self.net()
            model.head.weight = Tagged(model.head.weight.detach())
            made = self.trainer(model=model)
            gc.freeze()
            return made

        self.addCleanup(gc.unfreeze)
        self.assertEqual(self.graph_calls(self.run_twins(make)), 7)

    @unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
    def test_another_threads_writes_stay(self):
        class Server:
            def infer(self, x):
                if not self.busy.is_set():
                    self.busy.set()
                    self.done.wait()
                return x * self.weight

        server, total = Server(), torch.zeros(1, device=self.device)
        server.weight, server.requests = torch.ones(8, device=self.device), []
        server.busy, server.done = threading.Event(), threading.Event()

        def serve():
            server.busy.wait()
            total.add_(1), server.weight.add_(1), server.requests.append("one")
            server.done.set()

        threading.Thread(target=serve, daemon=True).start()
        fast, x = self.parallelize(server.infer, self.rand()), self.rand()
        self.assertEqual((total.item(), server.requests), (1, ["one"]))
        self.assert_same(fast(x), 2 * x)
        self.assertEqual(self.graph_calls(fast), 1)

    @unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
    def test_a_thread_that_changes_the_functions_state_waits_for_the_end(self):
        def fn(x):
            started.set()
            total.add_(1)
            return x * state.scale

        def update():
            started.wait()
            state.scale += 1
            total.add_(10)

        state, started = types.SimpleNamespace(scale=1), threading.Event()
        total, x = torch.zeros(1, device=self.device), self.rand()
        (thread := threading.Thread(target=update)).start()
        fast = self.parallelize(fn, x)
        thread.join()
        self.assertEqual((state.scale, total.item()), (2, 10))
        self.assert_same(fast(x), 2 * x)
        self.assertEqual((total.item(), fast.report.is_graph), (11, True))

    @unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
    def test_a_thread_that_holds_the_functions_lock_loses_nothing(self):
        def count(name):
            with lock:
                log.append(name)
                total.add_(1)
                turns.release()  # The other thread takes the lock next.
            time.sleep(0.05)

        lock, turns, log = threading.Lock(), threading.Semaphore(0), []
        total = torch.zeros(1, device=self.device)
        thread = threading.Thread(target=lambda: turns.acquire() and count("thread"))
        thread.start()
        fast = self.parallelize(lambda x: count("call") or x.sin(), x := self.rand())
        thread.join()
        self.assert_warned_once("wait for the thread .* `log.append")
        self.assertEqual((log, total.item()), (["thread"], 1))
        self.assert_same(fast(x), x.sin())
        self.assertEqual((log, total.item()), (["thread", "call"], 2))

    @unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
    def test_a_graph_that_changes_the_functions_state_waits_too(self):
        def fn(x):
            total.add_(x)
            started.set()
            time.sleep(0.02)

        total, started = torch.zeros(1, device=self.device), threading.Event()
        add = self.parallelize(lambda x: total.add_(x).sum(), x := total + 1)
        (thread := threading.Thread(target=lambda: started.wait() and add(x))).start()
        self.parallelize(fn, x)
        thread.join()
        self.assertEqual((total.item(), self.graph_calls(add)), (1, 1))

    @unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
    def test_an_evaluation_beside_a_step_sees_only_real_weights(self):
        def evaluate(model):
            while not stop.wait(0.001):
                with torch.no_grad():
                    seen.append(model(x))

        made, x, stop, seen = self.trainer(), self.rand(), threading.Event(), []
        made.model.eval()
        with torch.no_grad():
            expected, fast = made.model(x), self.parallelize(made.model, x)
        models = made.model, fast
        threads = [threading.Thread(target=evaluate, args=[x]) for x in models]
        for thread in threads:
            thread.start()
        try:
            self.assertTrue(self.parallelize(made.fn, x).report.is_graph)
            time.sleep(0.1)
        finally:
            stop.set()
        for thread in threads:
            thread.join()
        self.assertTrue(seen)
        self.assert_same(seen, [expected] * len(seen))

    def test_what_a_signal_handler_changes_stays(self):
        def fn(x):
            signal.raise_signal(signal.SIGUSR1)
            return x * state.scale

        def handler(*_):
            state.scale += 1

        state = types.SimpleNamespace(scale=1)
        self.addCleanup(signal.signal, signal.SIGUSR1, signal.SIG_DFL)
        signal.signal(signal.SIGUSR1, handler)
        self.parallelize(fn, self.rand())
        self.assertEqual((state.scale, signal.getsignal(signal.SIGUSR1)), (2, handler))

    def test_a_function_that_takes_a_lock_runs_itself(self):
        for lock in threading.Lock(), threading.RLock(), threading.Condition():

            def fn(x, lock=lock):
                with lock:
                    return x.sin()

            report = self.parallelize(fn, self.rand()).report
            self.assertFalse(report.is_graph)
            self.assertIn("takes a lock", report.reason)

    def test_a_backward_pass_that_is_still_to_come_survives_it(self):
        made = self.trainer()
        pending = made.model.b(self.rand().requires_grad_()).sum()
        self.parallelize(lambda x: made.model.b.weight.detach().add_(x[0]), self.rand())
        pending.backward()
        self.assertIsNotNone(made.model.b.weight.grad)

    def test_it_does_not_use_up_an_autograd_graph_from_outside(self):
        model = self.net()
        features = model.a(self.rand()).tanh()
        fast = self.parallelize(lambda: model.b(features).sum().backward())
        self.assert_warned_once("computed outside the function")
        fast()
        self.assertIsNotNone(model.a.weight.grad)

    def test_a_cache_that_the_first_call_makes_is_taken_over(self):
        def make():
            cache = {}

            def fn(x):
                if "total" not in cache:
                    cache["total"] = torch.ones_like(x)
                return cache["total"].add_(x) * 1

            return program(fn, lambda: cache)

        fast = self.run_twins(make)
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (7, 1))

    def test_what_cannot_be_undone_is_not_begun(self):
        items, results = (i for i in range(1, 9)), queue.Queue()
        path = Path(self.enter(tempfile.TemporaryDirectory())) / "file"
        for fn, words in [
            (lambda x: x * next(items), r"`.*next\(items\).*` takes the next item"),
            (lambda x, rest=items: x * next(rest), "among its defaults"),
            (lambda x: torch.save(x, path), "uses a file"),
            (lambda x: path.write_text("trial"), "uses a file"),
            (lambda x: x * path.exists(), "looks at a file"),
            (lambda x: results.put(x + 1), "works with another thread or a queue"),
        ]:
            fast = self.parallelize(fn, self.rand())
            self.assert_warned_once(words)
            self.assertFalse(fast.report.is_graph)
        self.assertEqual((next(items), results.qsize(), path.exists()), (1, 0, False))
        fast(self.rand())
        self.assertEqual(results.qsize(), 1)

    def test_a_counter_is_not_run_past_the_end_of_its_table(self):
        table, state = self.rand(2, 8), {"position": 0}

        def fn(x):
            state["position"] += 1
            return x + table[state["position"] - 1]

        self.parallelize(fn, self.rand())
        self.assert_warned_once(r"state\['position'\]` goes from 1 to 2")


class SettingUpGpuTest(SettingUp, OnGpu):
    @unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
    def test_work_on_another_stream_sees_no_trial_call(self):
        """Its kernels start long after the host has launched them."""

        def read():
            with torch.cuda.stream(torch.cuda.Stream()):
                while not stop.wait(0.002):
                    torch.cuda._sleep(20_000_000)
                    seen.append(way().clone())
                    torch.cuda.current_stream().synchronize()

        def fn(x):
            time.sleep(0.03)
            weights.add_(x)

        weights, graph = torch.zeros(4, 8, device="cuda"), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            copied = weights * 1
        for way in lambda: weights * 1, lambda: graph.replay() or copied:
            stop, seen = threading.Event(), []
            (thread := threading.Thread(target=read)).start()
            time.sleep(0.05)
            try:
                self.assertTrue(self.parallelize(fn, self.rand()).report.is_graph)
            finally:
                stop.set(), thread.join()
            self.assertFalse(torch.stack(seen).any())
