import contextlib
import copy
import gc
import importlib.util
import io
import unittest
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

import streamlab
from streamlab._gpu.backend import GpuBackend
from streamlab._gpu.function import CapturedFunction
from streamlab._gpu.search import Options
from streamlab._program.planner import make_plans
from streamlab._state.rehearsal import Rehearsal
from streamlab._tensors import same_bits

if importlib.util.find_spec("triton"):
    import triton
    import triton.language as tl

    @triton.jit
    def add_one(pointer):
        tl.store(pointer, tl.load(pointer) + 1)


class Branches(nn.Module):
    def __init__(self):
        super().__init__()

        def layer():
            conv = nn.Conv2d(16, 16, 3, padding=1)
            return nn.Sequential(conv, nn.BatchNorm2d(16), nn.ReLU(inplace=True))

        self.branches = nn.ModuleList(
            nn.Sequential(layer(), layer(), layer()) for _ in range(4)
        )
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(64, 10))

    def forward(self, x):
        return self.head(torch.cat([b(x) for b in self.branches], 1).mean((2, 3)))


def images(batch=2):
    return torch.randn(batch, 16, 8, 8, device="cuda")


def training_step(model, optimizer, autocast=False):
    def step(x):
        optimizer.zero_grad()
        with torch.autocast("cuda", torch.bfloat16, enabled=autocast):
            loss = model(x).float().square().mean()
        loss.backward()
        optimizer.step()
        return loss

    return step


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class ParallelizeTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        torch.backends.cudnn.deterministic = True
        self.model = Branches().cuda()

    def assert_same(self, actual, expected):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)

    def inference(self, **options):
        self.model.eval().requires_grad_(False)
        return streamlab.parallelize(self.model, images(), **options)

    def test_branches_gain_and_outputs_stay_valid(self):
        fast = self.inference()
        self.assertGreater(fast.report.streams, 1, fast.report)
        self.assertLessEqual(fast.report.bytes, fast.report.budget_bytes)
        self.assertIn("bit for bit", str(fast.report))
        inputs = [images() for _ in range(3)]
        self.assert_same(list(map(fast, inputs)), list(map(self.model, inputs)))

    def test_outputs_are_overwritten_if_the_caller_opts_out(self):
        fast = self.inference(copy_outputs=False)
        self.assertEqual(fast(images()).data_ptr(), fast(images()).data_ptr())

    def test_limits_are_kept(self):
        self.assertEqual(self.inference(max_streams=2).report.streams, 2)
        self.assertEqual(self.inference(max_bytes=0).report.streams, 1)

    def test_new_shapes_are_planned_up_to_the_limit(self):
        fast = self.inference(max_shapes=2)
        for x in map(images, [3, 2, 3, 3, 4, 4]):
            self.assert_same(fast(x), self.model(x))
        with self.assertWarnsRegex(UserWarning, "max_shapes=2"):
            self.assert_same(fast(x := images(4)), self.model(x))

    def test_16_bit_batch_norms_are_split_with_the_same_bits(self):
        self.model(images())  # Moves the running statistics.
        self.model.half().eval().requires_grad_(False)
        x = images().half()
        fast = streamlab.parallelize(self.model, x)
        self.assertIn(
            "aten.batch_norm_elemt.default", streamlab.plan(self.model, x).operators
        )
        self.assertGreater(fast.report.streams, 1, fast.report)
        self.assert_same(fast(x), self.model(x))

    def test_calls_follow_the_callers_stream(self):
        fast, sources, results = self.inference(), [images(), images()], []
        torch.cuda.synchronize()
        for source, delay in zip(sources, (50_000_000, 1)):
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(delay)
                results.append(fast(source * 1))
        torch.cuda.synchronize()
        self.assert_same(results, list(map(self.model, sources)))

    def test_one_function_outlives_another(self):
        first, second, x = self.inference(), self.inference(), images()
        del first
        gc.collect()
        torch.cuda.empty_cache()
        self.assert_same(second(x), self.model(x))

    def test_set_up_and_calls_may_differ_in_inference_mode(self):
        with torch.inference_mode():
            fast = self.inference()
        x = images()
        self.assertGreater(fast.report.streams, 1, fast.report)
        self.assert_same(fast(x), self.model(x))

    def test_nested_values_and_inputs_changed_in_place(self):
        def fn(batch, *, scale):
            batch["total"].add_(batch["parts"][0])
            return {"sum": batch["total"] * scale, "rest": (batch["parts"][1][1:], 7)}

        ours = {"total": images(), "parts": [images(), images()]}
        theirs = copy.deepcopy(ours)
        fast = streamlab.parallelize(fn, ours, scale=2)
        for scale in (2, 2, 3):
            self.assert_same(fast(ours, scale=scale), fn(theirs, scale=scale))
        self.assert_same(ours, theirs)

    def test_fifty_steps_give_the_weights_of_plain_pytorch(self):
        for autocast, make_optimizer in [
            (False, lambda p: torch.optim.SGD(p, 0.01, momentum=0.9, dampening=0.1)),
            (True, lambda p: torch.optim.AdamW(p, capturable=True)),
        ]:
            ours, theirs = copy.deepcopy(self.model), copy.deepcopy(self.model)
            optimizers = [make_optimizer(m.parameters()) for m in (ours, theirs)]
            batches, random_state = (
                [images() for _ in range(50)],
                torch.cuda.get_rng_state(),
            )
            fast = streamlab.parallelize(
                training_step(ours, optimizers[0], autocast), batches[0]
            )
            self.assertGreater(fast.report.streams, 1, fast.report)
            self.assert_same(ours.state_dict(), theirs.state_dict())
            self.assert_same(torch.cuda.get_rng_state(), random_state)
            self.assertFalse(optimizers[0].state)
            self.assertTrue(all(p.grad is None for p in ours.parameters()))

            losses = list(map(fast, batches))
            torch.cuda.set_rng_state(random_state)
            plain = training_step(theirs, optimizers[1], autocast)
            self.assert_same(losses, [plain(x).detach() for x in batches])
            self.assert_same(ours.state_dict(), theirs.state_dict())
            self.assert_same(
                *([p.grad for p in m.parameters()] for m in (ours, theirs))
            )
            self.assert_same(*(o.state_dict()["state"] for o in optimizers))

    def test_a_scaled_step_equals_plain_ones(self):
        models = self.model.eval(), copy.deepcopy(self.model)

        def make_step(model):
            optimizer = torch.optim.SGD(model.parameters(), 0.1, fused=True)
            scaler = torch.amp.GradScaler(growth_interval=2)

            def step(x):
                optimizer.zero_grad()
                with torch.autocast("cuda"):
                    loss = model(x).float().square().mean()
                scaler.scale(loss).backward()
                scaler.step(optimizer)
                scaler.update()

            return step

        fast, plain = (
            streamlab.parallelize(make_step(models[0]), images()),
            make_step(models[1]),
        )
        for x in [images() for _ in range(8)]:
            fast(x)
            plain(x)
        self.assert_same(*(model.state_dict() for model in models))

    def test_what_cannot_be_captured_names_its_line_and_harms_nothing(self):
        weights = copy.deepcopy(self.model.state_dict())

        def reads(x):
            return self.model(x).sum().item()

        counts = training_step(self.model, torch.optim.AdamW(self.model.parameters()))
        normal, eye = torch.distributions.Normal, torch.eye(8, device="cuda")
        for fn, words in [
            (reads, r"gpu_test.py:\d+ `return self.model.*item.*Keep the value"),
            (counts, r"`optimizer.step\(\)`.*capturable=True"),
            (
                lambda x: normal(x, x.exp(), True).mean,
                r"lambda x: normal.*validate_args",
            ),
            (lambda x: torch.linalg.solve(eye, x), r"lambda x: torch.*solve_ex"),
            (lambda x: x[x > 0], r"lambda x: x\[x > 0.*torch.where"),
            (lambda x: x.tolist(), r"lambda x: x.tolist.*Keep the value"),
        ]:
            with self.assertRaisesRegex(streamlab.CaptureError, words):
                streamlab.parallelize(fn, images())
            self.assert_same(self.model.state_dict(), weights)
            self.assertTrue(F.dropout(images()).isfinite().all())
        self.assertGreater(self.inference().report.streams, 1)

    def test_freed_cublas_workspaces_go_to_no_other_tensor(self):
        weight = torch.randn(65536, 16, device="cuda").half() / 256
        x = torch.randn(32, 65536, device="cuda").half()
        fast = streamlab.parallelize(lambda x: [x @ weight, (x + 1) @ weight], x)
        expected = fast(x)
        torch._C._cuda_clearCublasWorkspaces()
        torch.cuda.empty_cache()
        others = [torch.zeros(8 << 20, device="cuda") for _ in range(24)]
        self.assert_same(fast(x), expected)
        self.assertFalse(any(other.any() for other in others))

    def test_an_operator_that_hides_cublas_stays_within_the_budget(self):
        layer = nn.TransformerEncoderLayer(128, 4, 256, batch_first=True).cuda().eval()
        x = torch.randn(2, 32, 128, device="cuda")

        @torch.no_grad()
        def fn(x):
            return [layer(x) for _ in range(12)]

        fn(x)
        gc.collect()
        torch.cuda.empty_cache()
        before = torch.cuda.memory_reserved()
        fast = streamlab.parallelize(fn, x)
        torch.cuda.empty_cache()
        grown = torch.cuda.memory_reserved() - before
        self.assertLessEqual(fast.report.bytes, fast.report.budget_bytes)
        self.assertLessEqual(grown, fast.report.bytes + (40 << 20))
        self.assert_same(fast(x), fn(x))

    def test_setting_up_takes_no_memory_for_what_it_only_reads(self):
        table = torch.ones(1 << 28, device="cuda")
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        streamlab.parallelize(lambda x: x + table[:8], images())
        self.assertLess(torch.cuda.max_memory_allocated() - before, table.nbytes / 4)

    def test_an_unseen_kernel_keeps_the_plain_graph(self):
        def fn(x):
            torch.cuda._sleep(10)
            return x.sin() + x.cos()

        x = images()
        fast = streamlab.parallelize(fn, x)
        self.assertIn("1 of its kernels are launched outside", fast.report.reason)
        self.assert_same(fast(x), fn(x))

    @unittest.skipUnless(importlib.util.find_spec("triton"), "needs Triton")
    def test_compiled_and_hand_written_triton_kernels_run_on_streams(self):
        self.model.eval().requires_grad_(False)
        compiled, x = torch.compile(self.model), images()
        count = torch.zeros(1, device="cuda")

        def fn(x):
            add_one[(1,)](count)
            return compiled(x) + count

        fast = streamlab.parallelize(fn, x)
        self.assertGreater(fast.report.streams, 1, fast.report)
        self.assert_same([fast(x), fast(x)], [compiled(x) + 1, compiled(x) + 2])

    @unittest.skipUnless(importlib.util.find_spec("triton"), "needs Triton")
    def test_compiled_work_on_the_host_is_never_dropped(self):
        calls = torch.zeros(4)
        compiled = torch.compile(lambda x: (x.sin(), calls.add_(1).sum()))
        with self.assertWarnsRegex(UserWarning, "compiled code on the host"):
            fast = streamlab.parallelize(compiled, images())
        self.assertEqual([fast(images())[1].item() for _ in range(2)], [4, 8])

    def test_delaying_any_stream_changes_no_bit(self):
        step = training_step(self.model, torch.optim.SGD(self.model.parameters(), 0.1))
        x = images()
        backend = GpuBackend(x.device, Options())
        with backend.setting_up() as undo:
            streams = backend.streams()
            function = CapturedFunction(
                Rehearsal(lambda: step(x), undo, x.device), streams
            )
            plan = make_plans(function.program).parallel[0]
            expected = function.snapshot()
            self.assertGreater(plan.streams, 3)

            def same_with_delay(plan, slow):
                def delay(_):
                    if torch.cuda.current_stream() == streams.all[slow]:
                        torch.cuda._sleep(200_000)

                graph = function.capture_plan(plan, before_task=delay)
                return all(map(same_bits, function.snapshot(graph), expected))

            for slow in range(plan.streams):
                self.assertTrue(same_with_delay(plan, slow), slow)
            # The check can fail: without its waits, the plan gives other bits.
            for step_of_plan in plan.steps:
                step_of_plan.waits.clear()
            self.assertFalse(same_with_delay(plan, 0))

    @unittest.skipUnless(
        (Path(streamlab.__file__).parent / "bin/diagnose").exists(), "needs the wheel"
    )
    def test_diagnose_names_a_pageable_copy(self):
        host = torch.ones(1 << 24)
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            streamlab.diagnose(lambda: host.cuda().sum())
        self.assertIn("pageable", printed.getvalue())
