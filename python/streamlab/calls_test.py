"""These are the GPU tests of parallelized calls, with a replay on the CPU for a graph."""

import dataclasses
import unittest

import torch

from streamlab import (
    Parallelized,
    Report,
    guards_gpu_test,
    memory_gpu_test,
    setting_up_gpu_test,
    variations_gpu_test,
)
from streamlab._launch.launcher import Built
from streamlab._program.recorder import Recorder
from streamlab._program.replay import replaying
from streamlab._program.verify import verify_plain_graph
from streamlab._state.rehearsal import Rehearsal
from streamlab._state.undo import Undo
from streamlab._tensors import View


class CpuBackend:
    """Like a CUDA graph, its graphs run none of the function's Python, and keep their
    results at fixed addresses."""

    device = torch.device("cpu")

    def setting_up(self):
        return Undo()

    def follow_last_call(self, launchers):
        pass

    def build(self, call, undo):
        rehearsal = Rehearsal(call, undo, self.device)
        rehearsal.check_interface()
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
        return Built(rehearsal, program, replay, results, report)


class CallsTest(
    setting_up_gpu_test.SettingUp,
    guards_gpu_test.Guards,
    variations_gpu_test.Variations,
    memory_gpu_test.Memory,
    unittest.TestCase,
):
    device = "cpu"

    def parallelize(self, fn, *args, max_shapes=8, copy_outputs=True):
        return Parallelized(fn, args, {}, CpuBackend(), max_shapes, copy_outputs)

    def test_without_its_guard_the_stand_in_is_as_blind_as_a_graph(self):
        scale = [2]
        fast = self.parallelize(lambda x: x * scale[0], torch.ones(1))
        fast._launchers()[0].guard.hold = lambda: True
        scale[0] = 3
        self.assertEqual(fast(torch.ones(1)).item(), 2)
