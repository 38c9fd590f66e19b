import gc
import subprocess
import sys
import threading
import unittest
import weakref
from pathlib import Path
from unittest import mock

import torch
import torch.nn.functional as F

import streamlab
from streamlab._errors import frames_from, users_frame
from streamlab._observer import observer as observer_module
from streamlab._observer.observer import Observer
from streamlab._observer.operation import Operation


@torch.library.custom_op("streamlab_observer_test::call_back", mutates_args=())
def call_back(x: torch.Tensor) -> torch.Tensor:
    for callback in callbacks:
        callback()
    return 2 * x


callbacks = []


def observe(fn, read):
    """Returns what `read` gives for each of fn's operations, after that has run."""
    seen = []

    def handle(operation):
        result = operation.run()
        seen.append(read(operation))
        return result

    with Observer(handle).observing():
        fn()
    return seen


def accesses(fn, **named):
    """Lists each operation's accesses. A storage that isn't named is called "new"."""
    names = {t.untyped_storage().data_ptr(): name for name, t in named.items()}

    def read(operation):
        return [
            (
                "write" if access.writes else "read",
                names.get(access.tensor.untyped_storage().data_ptr(), "new"),
                *access.view.byte_range(),
            )
            for access in operation.accesses()
        ]

    return observe(fn, read)


class AccessTest(unittest.TestCase):
    def test_arguments_are_read_and_a_new_result_is_written(self):
        x = torch.ones(8)
        row = x[2:5]
        self.assertEqual(
            accesses(row.sin, x=x), [[("read", "x", 8, 20), ("write", "new", 0, 12)]]
        )

    def test_a_column_has_its_strides(self):
        column = torch.ones(3, 4)[:, 1]
        ((_, write),) = observe(column.neg_, Operation.accesses)
        view = write.view
        self.assertTrue(write.writes)
        self.assertEqual(
            (view.offset, view.shape, view.stride, view.dtype.itemsize),
            (1, (3,), (4,), 4),
        )

    def test_an_out_is_written_at_the_size_that_the_call_gave_it(self):
        x, out = torch.ones(4), torch.empty(0)
        (seen,) = observe(lambda: torch.sin(x, out=out), Operation.accesses)
        self.assertIs(seen[-1].tensor, out)
        self.assertEqual((seen[-1].view.byte_range(), seen[-1].writes), ((0, 16), True))

    def test_views_allocations_and_empty_tensors_touch_nothing(self):
        x = torch.ones(2, 2)
        self.assertEqual(
            accesses(lambda: (x.t(), torch.empty(3), x.t_(), x[:0].sin())), [[]] * 5
        )

    def test_a_reshape_that_copies_is_no_view(self):
        x = torch.ones(2, 2).t()
        with torch.inference_mode():
            seen = accesses(lambda: x.reshape(4), x=x)
        self.assertIn([("read", "x", 0, 16), ("write", "new", 0, 16)], seen)

    def test_a_read_on_the_host_is_an_access_and_a_wait(self):
        x = torch.ones(1)
        self.assertEqual(accesses(x.item, x=x), [[("read", "x", 0, 4)]])
        (cause,) = observe(x.item, lambda operation: operation.why_it_waits)
        self.assertIn("on the host", cause)

    def test_batch_norm_writes_its_statistics_only_in_training(self):
        x, mean, variance = torch.randn(4, 2), torch.zeros(2), torch.ones(2)
        for training in False, True:
            seen = accesses(
                lambda t=training: F.batch_norm(x, mean, variance, training=t), m=mean
            )
            self.assertEqual(any(("write", "m", 0, 8) in op for op in seen), training)

    def test_an_extension_may_write_any_argument(self):
        x = torch.ones(2)
        self.assertEqual(
            accesses(lambda: call_back(x), x=x),
            [[("read", "x", 0, 8), ("write", "x", 0, 8), ("write", "new", 0, 8)]],
        )
        self.assertEqual(
            observe(lambda: call_back(x), lambda op: (op.is_opaque, op.written)),
            [(True, [])],
        )

    def test_an_operator_that_holds_others_is_one_opaque_operation(self):
        x = torch.ones(2)
        with torch.no_grad():
            seen = observe(
                lambda: torch.ops.higher_order.cond(True, torch.neg, torch.abs, (x,)),
                lambda op: (op.name, op.is_higher_order, op.is_opaque, op.is_random),
            )
        self.assertEqual(seen, [("cond", True, True, False)])


class KernelTest(unittest.TestCase):
    """These tests launch a kernel as triton_hooks does, with no Triton."""

    def setUp(self):
        patch = mock.patch.object(observer_module, "watching_triton")
        self.watching = patch.start()
        self.addCleanup(patch.stop)
        self.x, self.y = torch.ones(4), torch.zeros(4)
        self.args = self.x[:1], self.y[:1]

    def launch(self, written=None):
        launch, _ = self.watching.call_args.args
        launch("copy", lambda x, y: y.copy_(x), self.args, {}, written)

    def test_a_kernel_touches_whole_storages_and_hides_its_own_operators(self):
        reads = [("read", "x", 0, 16), ("read", "y", 0, 16)]
        for written, names in ([self.args[1]], "y"), (None, "xy"):
            seen = accesses(lambda w=written: self.launch(w), x=self.x, y=self.y)
            self.assertEqual(seen, [reads + [("write", n, 0, 16) for n in names]])
        self.assertEqual(self.y.tolist(), [1, 0, 0, 0])

    def test_a_kernel_inside_an_operator_is_nested(self):
        callbacks.append(self.launch)
        self.addCleanup(callbacks.clear)
        seen = observe(
            lambda: (call_back(self.x), self.launch()),
            lambda operation: (operation.is_kernel, operation.is_nested),
        )
        self.assertEqual(seen, [(True, True), (False, False), (True, False)])


class PlaceTest(unittest.TestCase):
    def test_the_caller_leads_to_the_line_that_called_the_operator(self):
        layer, x = torch.nn.ReLU(), torch.ones(2)

        def fn():
            layer(x)
            x.neg()

        lines = observe(fn, lambda op: users_frame(frames_from(op.caller)))
        first = fn.__code__.co_firstlineno
        self.assertEqual([x.lineno for x in lines], [first + 1, first + 2])

    def test_each_thread_has_its_own_observer(self):
        x, theirs = torch.ones(1), []
        thread = threading.Thread(
            target=lambda: theirs.extend(observe(x.neg, lambda op: op.name))
        )
        ours = observe(
            lambda: (thread.start(), thread.join(), x.sin()), lambda op: op.name
        )
        self.assertEqual((ours, theirs), (["aten.sin.default"], ["aten.neg.default"]))

    @unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
    def test_backward_has_the_stream_of_its_forward_operator(self):
        x, side = torch.ones(2, device="cuda", requires_grad=True), torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())

        def fn():
            with torch.cuda.stream(side):
                y = x.sin()
            torch.cuda.current_stream().wait_stream(side)
            y.sum().backward()

        streams = dict(
            observe(fn, lambda op: (op.name, torch.cuda.current_stream().cuda_stream))
        )
        self.assertEqual(
            [streams[f"aten.{name}.default"] for name in ("sin", "sum", "cos")],
            [
                side.cuda_stream,
                torch.cuda.current_stream().cuda_stream,
                side.cuda_stream,
            ],
        )


class HandlerTest(unittest.TestCase):
    def test_the_caller_gets_what_the_handler_returns_unless_it_is_paused(self):
        x, observer = torch.ones(1), Observer(lambda operation: operation.run() + 5)
        with observer.observing():
            handled = x.neg()
            observer.is_paused = True
            paused = x.neg()
        self.assertEqual((handled.item(), paused.item()), (4, -1))

    def test_observers_nest_and_see_a_backward_pass(self):
        x, inner = torch.ones((), requires_grad=True), []

        def name(operation):
            return operation.name

        outer = observe(lambda: inner.extend(observe(x.sin().backward, name)), name)
        self.assertIn("aten.cos.default", inner)
        self.assertEqual(outer, ["aten.sin.default", *inner])

    def test_an_operator_that_fails_leaves_the_next_one_unnested(self):
        x = torch.ones(2)

        def fn():
            self.assertRaises(RuntimeError, x.mm, x)
            x.neg()

        self.assertEqual(observe(fn, lambda operation: operation.is_nested), [False])

    def test_it_keeps_no_tensor_alive(self):
        gc.disable()
        self.addCleanup(gc.enable)
        x = torch.ones(2)

        def fn():
            self.assertIsNone(weakref.ref(x.neg())())

        observe(fn, lambda operation: len(operation.accesses()))

    def test_it_imports_nothing_that_records_undoes_or_replays(self):
        program = (
            "import sys, streamlab._observer.observer\n"
            "print(*{m.split('.')[1] for m in sys.modules if m.startswith('streamlab.')})"
        )
        root = Path(streamlab.__file__).parent.parent
        modules = subprocess.check_output(
            [sys.executable, "-B", "-c", program], cwd=root, text=True
        )
        self.assertCountEqual(
            modules.split(),
            ["_errors", "_observer", "_packages", "_tensors", "_version"],
        )
