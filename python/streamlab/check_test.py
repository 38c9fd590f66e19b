"""Tests `streamlab.check` and its command. They pass with a GPU and without one."""

import contextlib
import gc
import importlib.util
import io
import itertools
import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import textwrap
import threading
import tracemalloc
import unittest
import warnings
from pathlib import Path
from unittest import mock

import torch
from torch import nn

import streamlab
from streamlab._check.real_card import RealCard
from streamlab._patches import Patches

HAS_GPU = torch.cuda.is_available()


@contextlib.contextmanager
def finding(test, *kinds):
    with (
        contextlib.redirect_stderr(io.StringIO()),
        contextlib.suppress(streamlab.CheckError),
        streamlab.check() as report,
    ):
        yield report
    test.assertEqual(
        [fault.kind for fault in report.faults], list(kinds), report.faults
    )


def ready(*shape):
    """Returns a tensor that any stream may use, and two streams."""
    x = torch.ones(shape, device="cuda")
    torch.cuda.synchronize()
    return x, torch.cuda.Stream(), torch.cuda.Stream()


class BlockTest(unittest.TestCase):
    def test_it_raises_on_leaving_with_both_lines_once_for_a_loop(self):
        with (
            contextlib.redirect_stderr(io.StringIO()) as printed,
            self.assertRaises(streamlab.CheckError) as raised,
            streamlab.check() as report,
        ):
            weights, side, _ = ready(4)
            for _ in range(5):
                with torch.cuda.stream(side):
                    weights.add_(1)
                weights.sum()
        (fault,) = report.faults
        sources = [line.source for line in fault.lines]
        self.assertEqual(sources, ["weights.add_(1)", "weights.sum()"])
        self.assertEqual(fault.tensor, "`weights`, float32[4]")
        self.assertEqual(fault.streams, ["the stream `side`", "the default stream"])
        self.assertIn("wait_stream(side)", str(raised.exception))
        self.assertEqual(printed.getvalue().count("race: `weights`"), 1)

    def test_it_leaves_pytorch_and_python_as_they_were(self):
        def state():
            owners = torch, torch.cuda, torch.Tensor, threading, threading.Thread
            return [dict(vars(owner)) for owner in owners]

        with streamlab.check():
            ready(1)
        before = state()
        with self.assertRaises(ZeroDivisionError), streamlab.check():
            ready(1 // 0)
        self.assertEqual(state(), before)

    def test_indexed_rows_conflict_only_if_they_are_the_same(self):
        for row, kinds in (1, []), (2, ["race"]):
            with finding(self, *kinds):
                rows = [torch.tensor(x, device="cuda") for x in ([0, 2], [row, 3])]
                table, one, other = ready(4, 4)
                with torch.cuda.stream(one):
                    table.index_fill_(0, rows[0], 5)
                with torch.cuda.stream(other):
                    table[rows[1]]
                torch.cuda.synchronize()

    def test_a_query_waits_only_when_its_answer_is_yes(self):
        for polls, kinds in (True, []), (False, ["race"]):
            with finding(self, *kinds):
                x, side, _ = ready(4)
                with torch.cuda.stream(side):
                    x.add_(1)
                done = side.record_event()
                while not done.query() and polls:
                    pass
                x.sum()

    def test_the_streams_and_events_of_any_accelerator_may_be_polled(self):
        def event(side):
            done = torch.Event("cuda")
            done.record(side)
            return done

        def current(side):
            with side:
                return torch.accelerator.current_stream()

        ways = {
            "an event": event,
            "a stream": lambda side: side,
            "the stream's own event": lambda side: side.record_event(),
            "the accelerator's stream": current,
            "the accelerator's event": lambda side: current(side).record_event(),
        }
        for (name, way), polls in itertools.product(ways.items(), (True, False)):
            with (
                self.subTest(name, polls=polls),
                finding(self, *["race"] * (not polls)),
            ):
                x, side = ready(4)[0], torch.Stream("cuda")
                self.assertIsInstance(torch.cuda.current_stream(), torch.Stream)
                with side:
                    x.add_(1)
                polled = way(side)
                while not polled.query() and polls:
                    pass
                x.sum()

    def test_the_events_of_any_accelerator_may_be_timed(self):
        with finding(self):
            events = [torch.Event("cuda", enable_timing=True) for _ in range(2)]
            for event in events:
                event.record()
                event.synchronize()
            self.assertGreaterEqual(events[0].elapsed_time(events[1]), 0)

    def test_a_real_cards_hook_reaches_the_streams_that_pytorch_makes(self):
        card, watcher, stream = RealCard(), mock.Mock(), torch.Stream("cpu")
        watcher.poll_stream.return_value = False
        with Patches() as patches:
            patches.set(card, "handle_of", lambda _: 7)
            card.watch_queries(watcher, patches)
            self.assertFalse(stream.query())
        self.assertTrue(stream.query())
        watcher.poll_stream.assert_called_once_with(7, True)

    def test_anomaly_detection_is_as_the_script_sets_it(self):
        def backward():
            torch.zeros(1, device="cuda", requires_grad=True).sqrt().mul(0).backward()

        with warnings.catch_warnings(record=True) as warned, finding(self):
            self.assertFalse(torch.is_anomaly_enabled())
            backward()
            y = torch.ones(1, device="cuda", requires_grad=True).exp()
            with self.assertRaisesRegex(RuntimeError, "inplace"):
                y.add_(1).backward()
            self.assertNotIn("Error detected", str([x.message for x in warned]))
            with torch.autograd.set_detect_anomaly(True):
                self.assertRaisesRegex(RuntimeError, "nan", backward)
            self.assertIn("sqrt()", str(warned[-1].message))
        self.assertFalse(torch.is_anomaly_enabled())

    def test_an_exception_may_free_a_tensor_during_a_check_and_after_it(self):
        def fail():
            with self.assertRaises(ZeroDivisionError):
                torch.ones(4, device="cuda") + 1 / 0

        with finding(self):
            fail()
        if HAS_GPU:
            fail()

    def test_an_out_that_grows_has_new_memory(self):
        for size, kinds in (4, []), (400, ["freed_early"]):
            with self.subTest(size), finding(self, *kinds):
                x, side, _ = ready(4)
                with torch.cuda.stream(side):
                    x.sum()
                if not kinds:
                    torch.cuda.current_stream().wait_stream(side)
                x.resize_(size)
                torch.empty(4, device="cuda").zero_()

    def test_a_list_of_downloads_is_read_as_it_becomes_a_tensor(self):
        with finding(self, "host_race"):
            torch.tensor([ready(4)[0].sum().to("cpu", non_blocking=True)])

    def test_functions_that_look_for_hooks_work_as_they_do_without(self):
        def shifted(x):
            return x + torch.tensor([1.0], device=x.device) + torch.zeros_like(x)

        with finding(self), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            scores = torch.zeros(4, 1, 2, device="cuda").log_softmax(2)
            lengths = torch.tensor([4]), torch.tensor([1])
            loss = nn.functional.ctc_loss(scores, torch.tensor([[1]]), *lengths)
            self.assertAlmostEqual(loss.item(), -math.log(10 / 16), places=5)
            self.assertEqual(torch.jit.script(shifted)(ready(1)[0]).item(), 2)

    def test_backward_waits_between_the_streams_of_its_forward_pass(self):
        with finding(self):
            model = nn.ModuleList(nn.Linear(4, 4) for _ in range(3)).cuda()
            x, *sides = ready(2, 4)
            main = torch.cuda.current_stream()
            for _ in range(3):
                hidden, outputs = model[0](x), []
                for layer, side in zip(model[1:], sides):
                    side.wait_stream(main)
                    hidden.record_stream(side)
                    with torch.cuda.stream(side):
                        outputs.append(layer(hidden).tanh())
                    outputs[-1].record_stream(main)
                for side in sides:
                    main.wait_stream(side)
                sum(outputs).sum().backward()
                sum(p.grad.sum() for p in model.parameters()).item()
                model.zero_grad()

    def test_an_operator_that_it_cant_see_into_is_named(self):
        @torch.library.custom_op("check_test::twice", mutates_args=())
        def twice(x: torch.Tensor) -> torch.Tensor:
            return 2 * x

        with finding(self) as report:
            twice(ready(4)[0])
        self.assertIn("check_test.twice", report.summary())

    def test_streamlabs_own_functions_run_plainly(self):
        with finding(self):
            batches = [{"x": torch.full((2,), float(i))} for i in range(3)]
            fast = streamlab.parallelize(torch.neg, ready(2)[0])
            sums = [fast(b["x"]).sum().item() for b in streamlab.prefetch(batches)]
            streamlab.pipeline(torch.neg_, [batches[1]["x"]])
        self.assertEqual(sums, [0, -2, -4])
        self.assertEqual(batches[1]["x"].tolist(), [-1, -1])

    def test_memory_stays_flat_over_threads_events_and_tensors(self):
        def run(turns):
            for _ in range(turns):
                side.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(side):
                    y = x * 2
                side.record_event().synchronize()
                thread = threading.Thread(target=y.sum)
                thread.start()
                thread.join()
                torch.cuda.synchronize()
            gc.collect()
            sys._clear_type_cache()  # It keeps thousands of attributes' names.

        with finding(self):
            x, side, _ = ready(4)
            tracemalloc.start()
            self.addCleanup(tracemalloc.stop)
            run(50)
            before = tracemalloc.get_traced_memory()[0]
            run(500)
            self.assertLess(tracemalloc.get_traced_memory()[0] - before, 20_000)


@unittest.skipUnless(
    importlib.util.find_spec("numpy") and hasattr(sys, "monitoring"),
    "needs NumPy and Python 3.12",
)
class NumPyTest(unittest.TestCase):
    def test_each_way_to_copy_from_a_view_is_a_read(self):
        import numpy as np

        def assign(host, view):
            plain[0] = view

        def assign_part(host, view):
            plain[1][:2] = view[2:]

        def assign_new_view(host, view):
            plain[0, :] = host.numpy()

        def assign_several(host, view):
            plain[:] = [view, view]

        ways = [
            *(assign, assign_part, assign_new_view, assign_several),
            lambda host, view: np.copyto(plain, view),
            lambda host, view: plain.dot(view),
            lambda host, view: plain[view],
            lambda host, view: np.asarray([view, view]),
            lambda host, view: np.ascontiguousarray(view[::2]),
            lambda host, view: np.frombuffer(view, np.int64).sum(),
            lambda host, view: io.BytesIO().write(view),
        ]
        plain = np.zeros((2, 4), np.int64)
        for (index, way), waits in itertools.product(enumerate(ways), (True, False)):
            kinds = [] if waits else ["host_race"]
            with self.subTest(index, waits=waits), finding(self, *kinds):
                host = torch.zeros(4, dtype=torch.int64, pin_memory=True)
                view = host.numpy()
                host.copy_(ready(4)[0].long(), non_blocking=True)
                if waits:
                    torch.cuda.synchronize()
                way(host, view)

    def test_a_hidden_write_after_another_threads_wait_is_no_fault(self):
        def refill():
            torch.cuda.synchronize()
            hidden[0] = 1

        for waits, kinds in (True, []), (False, ["host_race"]):
            with self.subTest(waits), finding(self, *kinds):
                host = torch.zeros(4, pin_memory=True)
                hidden = memoryview(host.numpy())
                host.cuda(non_blocking=True)
                if not waits:
                    hidden[1] = 1
                thread = threading.Thread(target=refill)
                thread.start()
                thread.join()

    def test_keeping_a_view_or_copying_another_part_is_no_read(self):
        import numpy as np

        with finding(self):
            host, kept = torch.zeros(4, pin_memory=True), {}
            plain, objects = np.zeros(2), np.empty(1, object)
            host[:2].copy_(ready(2)[0], non_blocking=True)
            view = host.numpy()
            kept["view"] = objects[0] = view
            kept["buffer"] = memoryview(view)
            plain[:] = view[2:]
            plain[0] = len(view[:2])


class PlacesTest(unittest.TestCase):
    def test_tensors_are_where_they_would_be_on_a_card(self):
        with finding(self):
            x = torch.arange(3.0, device=0)
            weight = torch.ones(3, 2, device="cuda", requires_grad=True)
            weight[1:, [0]].sum().backward()
            saved = io.BytesIO()
            torch.save(x, saved)
            saved.seek(0)
            with torch.device("cuda"):
                by_default = [torch.tensor([1]), nn.Linear(1, 1).weight]
            on_card = [
                *(x + 1, x[1:], x.half(), x.new_zeros(1), x.new_tensor([1])),
                *(weight.grad, torch.load(saved), nn.Linear(1, 1).to(0).bias),
                *(torch.ones(1).to(x), torch.cuda.FloatTensor([1]), *by_default),
            ]
            self.assertEqual({str(y.device) for y in on_card}, {"cuda:0"})
            on_host = x.cpu(), torch.zeros_like(x, device="cpu"), torch.ones(1)
            self.assertFalse(any(y.is_cuda or y.is_pinned() for y in on_host))
            self.assertTrue(x.to("cpu", non_blocking=True).is_pinned())
            self.assertTrue(torch.tensor([1], pin_memory=True).is_pinned())
            self.assertIs(x.cuda(), x)
            self.assertEqual((x * 2).tolist(), [0, 2, 4])


RACE = """
import multiprocessing, sys, time, torch
def race():
    x = torch.ones(4, device="cuda")
    with torch.cuda.stream(torch.cuda.Stream()):
        x.add_(1)
def receive(x, queue):
    y = queue.get()
    assert x.is_cuda and y.is_cuda and y.tolist() == [2, 2]
    y.add_(x)
    with torch.cuda.stream(torch.cuda.Stream()):
        y.sum()
"""


class CommandTest(unittest.TestCase):
    def start(self, main, *flags, arguments=()):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        script, self.json = Path(folder.name) / "a.py", Path(folder.name) / "a.json"
        body = textwrap.indent(textwrap.dedent(main), "    ")
        script.write_text(f"{RACE}if __name__ == '__main__':\n{body}\n")
        site = str(Path(streamlab.__file__).parent.parent)
        return subprocess.Popen(
            [sys.executable, "-m", "streamlab", "check", f"--json={self.json}", *flags]
            + [str(script), *arguments],
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONPATH": site},
        )

    def finish(self, process):
        printed = process.communicate(timeout=300)[1]
        faults = json.loads(self.json.read_text() or "{}").get("faults")
        return process.returncode, faults, printed

    def test_a_script_that_never_ends_is_stopped(self):
        status, faults, printed = self.finish(
            self.start("while True: race()", "--seconds=5")
        )
        self.assertEqual(status, 1, printed)
        self.assertEqual([line["line"] for line in faults[0]["lines"]], [4, 6])

    def test_ctrl_c_gives_the_summary(self):
        # A shell's background job ignores the signal, and its children would too.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, before)
        process = self.start("print('started', file=sys.stderr); time.sleep(300)")
        while process.stderr.readline() not in ("started\n", ""):
            pass
        process.send_signal(signal.SIGINT)
        status, faults, printed = self.finish(process)
        self.assertEqual((status, faults), (0, []), printed)
        self.assertIn("nothing to check", printed)

    def test_a_script_that_fails_shows_its_own_traceback(self):
        process = self.start("raise KeyError(sys.argv[1:])", arguments=["--json", "b"])
        status, _, printed = self.finish(process)
        self.assertEqual(status, 2)
        self.assertIn("KeyError: ['--json', 'b']", printed)
        self.assertEqual(printed.count('File "'), 1, printed)

    def test_children_are_checked_and_a_late_fork_fails_as_on_a_card(self):
        process = self.start("""
            torch.ones(1, device="cuda")
            for method in "spawn", "fork":
                child = multiprocessing.get_context(method).Process(target=race)
                child.start()
                child.join()
                print(method, child.exitcode, file=sys.stderr)""")
        status, faults, printed = self.finish(process)
        self.assertEqual((status, len(faults)), (2, 1), printed)
        self.assertRegex(printed, "(?s)spawn 0.*'spawn' start method.*fork 1")

    def test_a_manager_can_be_spawned(self):
        process = self.start("""
            with multiprocessing.get_context("spawn").Manager() as manager:
                once, twice = manager.Lock(), manager.RLock()
                with once, twice, twice:
                    assert not once.acquire(False)""")
        status, faults, printed = self.finish(process)
        self.assertEqual((status, faults), (0, []), printed)

    def test_a_tensor_stays_on_the_card_as_it_goes_to_a_child(self):
        process = self.start("""
            context = multiprocessing.get_context("spawn")
            x, queue = torch.ones(2, device="cuda"), context.Queue()
            with torch.cuda.stream(torch.cuda.Stream()):
                y = torch.full((2,), 2.0, device="cuda")
            torch.cuda.synchronize()
            queue.put(y)
            child = context.Process(target=receive, args=(x, queue))
            child.start()
            child.join()""")
        status, faults, printed = self.finish(process)
        self.assertEqual((status, len(faults)), (1, 1), printed)
        self.assertEqual([line["line"] for line in faults[0]["lines"]], [10, 12])

    @unittest.skipIf(HAS_GPU, "needs no GPU")
    def test_what_needs_a_card_gets_one_line(self):
        status, _, printed = self.finish(self.start("torch.cuda.CUDAGraph()"))
        self.assertEqual(status, 2)
        self.assertRegex(printed, r"a\.py:14: a CUDA graph needs a real GPU")
        self.assertNotIn("Traceback", printed)

    def test_misuse_is_named(self):
        status = self.start("pass", "--seconds=soon")
        self.assertIn("no number of seconds", status.communicate()[1])
        self.assertEqual(status.returncode, 2)


@unittest.skipUnless(HAS_GPU, "needs a GPU")
class GraphTest(unittest.TestCase):
    def test_a_replay_uses_what_its_capture_did(self):
        for waits, kinds in (True, []), (False, ["race"]):
            with finding(self, *kinds):
                (x, side, _), graph = ready(4), torch.cuda.CUDAGraph()
                with torch.cuda.graph(graph):
                    y = x * 2
                with torch.cuda.stream(side):
                    x.add_(1)
                if waits:
                    torch.cuda.current_stream().wait_stream(side)
                graph.replay()
                y.sum().item()
