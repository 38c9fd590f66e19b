"""Tests what `streamlab.offload` does only on a real card. offload_test.py has the rest."""

import copy
import itertools
import subprocess
import sys
import textwrap
import unittest
from unittest import mock

import torch
from torch import nn

import streamlab
from streamlab._offload.link import Link

WIDTH = 2048
DELAY_CYCLES = 3_000_000


def layers(count=12):
    torch.manual_seed(0)
    parts = [(nn.Linear(WIDTH, WIDTH), nn.LayerNorm(WIDTH)) for _ in range(count)]
    return nn.Sequential(*itertools.chain(*parts)).bfloat16().requires_grad_(False)


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class OffloadGpuTest(unittest.TestCase):
    def pair(self, pack=True):
        model = layers()
        resident = copy.deepcopy(model).cuda()
        streamlab.offload(model, 48 << 20, pack=pack, progress=False)
        model._streamlab_offload.store._bus_rate = 1  # So packing pays on any machine.
        self.x = torch.randn(64, WIDTH, device="cuda", dtype=torch.bfloat16)
        for _ in range(4):
            model(self.x)
        self.assertEqual(model.offload_report.packing_saving > 0.2, pack)
        return model, resident(self.x)

    def all_agree(self, outputs, wanted):
        torch.cuda.synchronize()
        return all(torch.equal(y, wanted) for y in outputs)

    def delay_compute(self, model):
        for layer in model[::2]:
            layer.register_forward_pre_hook(lambda *_: torch.cuda._sleep(DELAY_CYCLES))

    def test_delaying_the_compute_stream_changes_no_bit(self):
        for pack in False, True:
            model, wanted = self.pair(pack)
            self.delay_compute(model)
            self.assertTrue(self.all_agree([model(self.x) for _ in range(3)], wanted))

    def test_that_delay_would_show_a_slot_that_is_released_early(self):
        model, wanted = self.pair(pack=False)
        self.delay_compute(model)
        idle, release = torch.cuda.Stream(), Link.release
        with mock.patch.object(
            Link, "release", lambda link, i, _: release(link, i, idle.cuda_stream)
        ):
            self.assertFalse(self.all_agree([model(self.x) for _ in range(3)], wanted))

    def test_delaying_the_upload_stream_changes_no_bit(self):
        slow, release = torch.cuda.Stream(), Link.release

        def release_late(link, weight, _):
            slow.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(slow):
                torch.cuda._sleep(DELAY_CYCLES)
            release(link, weight, slow.cuda_stream)

        for pack in False, True:
            model, wanted = self.pair(pack)
            with mock.patch.object(Link, "release", release_late):
                outputs = [model(self.x) for _ in range(3)]
            self.assertTrue(self.all_agree(outputs, wanted))

    def test_delaying_either_of_two_calling_streams_changes_no_bit(self):
        model, wanted = self.pair()
        streams, outputs = [torch.cuda.Stream(), torch.cuda.Stream()], []
        torch.cuda.synchronize()
        for late, stream in itertools.product(streams, streams * 2):
            with torch.cuda.stream(stream):
                torch.cuda._sleep(10 * DELAY_CYCLES if stream == late else 0)
                outputs.append(model(self.x))
        self.assertTrue(self.all_agree(outputs, wanted))

    def test_the_card_holds_only_the_budget_and_gets_it_all_back(self):
        x = torch.ones(1, WIDTH, device="cuda", dtype=torch.bfloat16)
        layers(1).cuda()(x)  # cuBLAS makes its workspace.
        for way_out in streamlab.undo_offload, lambda _: None:
            before, budget = torch.cuda.memory_allocated(), 70_000_001
            torch.cuda.reset_peak_memory_stats()
            model = streamlab.offload(layers(), budget, progress=False)
            for _ in range(5):
                model(x)
            self.assertLess(torch.cuda.max_memory_allocated(), before + budget + 2**21)
            self.assertLessEqual(torch.cuda.memory_allocated(), before + budget)
            model = way_out(model)
            self.assertEqual(torch.cuda.memory_allocated(), before)

    def test_the_host_holds_the_weights_once_and_gets_them_back(self):
        program = """
            import torch, streamlab
            def held(field):
                (line,) = (x for x in open("/proc/self/status") if x.startswith(field))
                return 1024 * int(line.split()[1])
            def run(count):
                parts = [torch.nn.Linear(2500, 2500, dtype=torch.bfloat16) for _ in range(count)]
                model = torch.nn.Sequential(*parts).requires_grad_(False)
                size, peak = sum(x.nbytes for x in model.parameters()), 0
                streamlab.offload(model, size // 2, progress=False)
                for _ in range(5):
                    peak = max(peak, held("VmRSS"))
                    model(torch.ones(2500, device="cuda", dtype=torch.bfloat16))
                return size, peak
            run(8)
            before = held("VmRSS")
            size, peak = run(100)
            print((peak - before) / size, (held("VmRSS") - before) / size)
        """
        command = [sys.executable, "-c", textwrap.dedent(program)]
        peak, left = map(float, subprocess.check_output(command).split())
        self.assertGreater(peak, 0.9)
        self.assertLess(peak, 1.1)
        self.assertLess(left, 0.05)

    def test_torch_compile_leaves_it_to_run_as_it_is(self):
        model, wanted = self.pair()
        torch._dynamo.utils.counters.clear()
        with torch.no_grad():
            self.assertTrue(self.all_agree([torch.compile(model)(self.x)], wanted))
        self.assertEqual(torch._dynamo.utils.counters["stats"]["unique_graphs"], 0)

    def test_a_graph_is_refused_and_the_model_stays_usable(self):
        model, wanted = self.pair()
        with (
            self.assertRaisesRegex(RuntimeError, "can't be captured"),
            torch.cuda.graph(torch.cuda.CUDAGraph()),
        ):
            model(self.x + 0)
        self.assertTrue(self.all_agree([model(self.x)], wanted))


if __name__ == "__main__":
    unittest.main()
