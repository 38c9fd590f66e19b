"""These are the GPU tests of parallelized calls, with a replay on the CPU for a graph."""

import ctypes
import dataclasses
import threading
import unittest

import torch

import streamlab
from streamlab import (
    Parallelized,
    Report,
    guards_gpu_test,
    memory_gpu_test,
    setting_up_gpu_test,
    shapes_gpu_test,
    variations_gpu_test,
)
from streamlab._launch.backend import Built
from streamlab._program.recorder import Recorder
from streamlab._program.replay import replaying
from streamlab._program.verify import verify_plain_graph
from streamlab._state.call import private_copies
from streamlab._state.undo import Undo
from streamlab._tensors import View


class CpuBackend:
    """Like a CUDA graph, its graphs run none of the function's Python, and keep their
    results at fixed addresses."""

    device = torch.device("cpu")
    graph_ms = 1
    lock = threading.RLock()
    copy_bytes = staticmethod(ctypes.memmove)

    def has_room(self):
        return True

    def setting_up(self):
        return Undo()

    def follow_last_call(self, launchers):
        pass

    def build(self, rehearsal, wishes, started):
        undo = rehearsal.undo
        # An optimiser on the CPU can't be capturable, and a fused one needn't be.
        rehearsal.tracker.refusals.clear()
        rehearsal.check_repeatable()
        recorder = Recorder(self.device)
        results = rehearsal.run(recorder.recording())
        views = list(map(recorder.result, results))
        program = recorder.finish()
        undo.journal.restore()
        rehearsal.save_writes_of(program)
        fixed = {
            view.region: result.untyped_storage()
            for view, result in zip(views, results)
            if isinstance(view, View)
            and view.region
            and program.regions[view.region].external is None
        }

        def replay():
            with torch.inference_mode(False), replaying(program) as run:
                for index in range(len(program.operators)):
                    run.run(index)
                for region, storage in fixed.items():
                    whole = View(region, torch.uint8, (storage.nbytes(),))
                    storage.copy_(run.build(whole).untyped_storage())

        def snapshot(run):
            undo.journal.restore()
            tensors = [x for x in run() if isinstance(x, torch.Tensor)]
            tensors += rehearsal.written + undo.journal.generator_states()
            return [tensor.clone() for tensor in tensors]

        verify_plain_graph(
            lambda: snapshot(rehearsal.run),
            lambda: snapshot(lambda: replay() or results),
            outputs=0,
            runs_other_operators=lambda: False,
        )
        undo.journal.restore()
        report = dataclasses.replace(Report.of_plain_calls("a test's"), is_graph=True)

        def measure(launch, copied):
            launch(private_copies(rehearsal.inputs()))
            undo.journal.restore()
            return dataclasses.replace(
                report, ms=self.graph_ms, eager_ms=2, beats_eager=self.graph_ms < 2
            )

        return Built(program, replay, results, measure)


class OnCpu:
    device = "cpu"

    def parallelize(self, fn, *args, max_shapes=8, copy_outputs=True):
        return Parallelized(fn, args, {}, CpuBackend(), max_shapes, copy_outputs)


class ShapesTest(OnCpu, shapes_gpu_test.Shapes, unittest.TestCase):
    pass


class CallsTest(
    OnCpu,
    setting_up_gpu_test.SettingUp,
    guards_gpu_test.Guards,
    variations_gpu_test.Variations,
    memory_gpu_test.Memory,
    unittest.TestCase,
):
    def test_with_inputs_on_the_cpu_calls_pass_through(self):
        model = self.net().eval()
        fast = streamlab.parallelize(model, self.rand())
        fast(x := self.rand(3, 8)).sum().backward()
        self.assert_same(fast(x), model(x))
        self.assertIsNotNone(model.a.weight.grad)
        self.assertEqual((fast.report.is_graph, self.warned()), (False, []))

    def test_without_its_guard_the_stand_in_is_as_blind_as_a_graph(self):
        scale = [2]
        fast = self.parallelize(lambda x: x * scale[0], torch.ones(1))
        fast._launchers()[0].guard.hold = lambda: True
        scale[0] = 3
        self.assertEqual(fast(torch.ones(1)).item(), 2)
