import contextlib
import copy
import functools
import gc
import tempfile
import threading
import types
import unittest
import warnings
import xml.etree.ElementTree as ET
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

import streamlab


@torch.library.custom_op("streamlab_test::twice", mutates_args=())
def twice(x: torch.Tensor) -> torch.Tensor:
    return 2 * x


def pairs(plan):
    count = len(plan.operators)
    return {(i, j) for i in range(count) for j in range(count) if plan.ordered(i, j)}


class OrderTest(unittest.TestCase):
    def test_branches_are_free_and_their_join_is_not(self):
        plan = streamlab.plan(lambda x: x.sin() + x.t().cos(), torch.ones(3, 3))
        names = ["aten.sin.default", "aten.cos.default", "aten.add.Tensor"]
        self.assertEqual(plan.operators, names)
        self.assertEqual(pairs(plan), {(0, 2), (1, 2)})
        self.assertEqual((plan.longest_chain, plan.width, plan.streams), (2, 1.5, 2))

    def test_a_write_follows_earlier_reads_through_any_view(self):
        def fn(x):
            y = x[2:6].sin()
            x[5:].add_(1)
            x[:2].add_(1)
            return y

        self.assertEqual(pairs(streamlab.plan(fn, torch.ones(8))), {(0, 1)})

    def test_rows_of_a_new_buffer_are_filled_side_by_side(self):
        def fn(x):
            out = torch.empty(2, 4)
            torch.sin(x, out=out[0])
            torch.cos(x, out=out[1])
            return out.sum()

        self.assertEqual(pairs(streamlab.plan(fn, torch.ones(4))), {(0, 2), (1, 2)})

    def test_batch_norm_writes_its_statistics_only_in_training(self):
        mean, variance, x = torch.zeros(2), torch.ones(2), torch.randn(4, 2)
        for training in (False, True):
            for mode in (torch.no_grad, torch.inference_mode):
                with self.subTest(training=training, mode=mode), mode():
                    plan = streamlab.plan(
                        lambda t: [F.batch_norm(x, mean, variance, training=t), -mean],
                        training,
                    )
                    self.assertEqual(plan.ordered(0, 1), training)

    def test_random_operators_keep_their_order(self):
        plan = streamlab.plan(lambda: (torch.rand(2), torch.ones(2), torch.randn(2)))
        self.assertEqual(pairs(plan), {(0, 2)})

    def test_an_extension_is_ordered_against_everything(self):
        x, y, z = torch.ones(3, 2)
        plan = streamlab.plan(lambda: (x.sin(), twice(y), z.cos()))
        self.assertEqual(pairs(plan), {(0, 1), (1, 2), (0, 2)})

    def test_two_storages_over_one_memory_are_ordered(self):
        x = torch.ones(4)
        alias = torch.from_dlpack(x[2:])
        self.assertTrue(streamlab.plan(lambda: (x.add_(1), -alias)).ordered(0, 1))

    def test_a_host_read_is_ordered_and_its_line_is_named(self):
        def fn(x, y):
            scale = x.sum().item()
            return y * scale

        with self.assertWarnsRegex(UserWarning, r"plan_test.py:\d+ `scale = x.sum"):
            plan = streamlab.plan(fn, torch.ones(2), torch.ones(2))
        self.assertTrue(plan.ordered(0, 2))

    def test_the_halves_of_a_convs_gradient_are_free(self):
        conv, x = nn.Conv2d(2, 2, 3), torch.ones(1, 2, 5, 5, requires_grad=True)
        plan = streamlab.plan(lambda: conv(x).sum().backward())
        i, j = (i for i, name in enumerate(plan.operators) if "_backward" in name)
        self.assertFalse(plan.ordered(i, j))

    def test_an_update_of_many_tensors_needs_only_its_piece_of_them(self):
        tensors = [torch.ones(2) for _ in range(16)]
        plan = streamlab.plan(
            lambda: (tensors[0].neg_(), torch._foreach_mul_(tensors, 2))
        )
        self.assertEqual((len(plan.operators), pairs(plan)), (3, {(0, 1)}))

    def test_a_compiled_function_shows_its_eager_operators(self):
        plan = streamlab.plan(torch.compile(lambda x: x.sin().cos()), torch.ones(2))
        self.assertEqual(plan.operators, ["aten.sin.default", "aten.cos.default"])

    def test_a_function_with_no_operators_has_an_empty_plan(self):
        plan = streamlab.plan(lambda x: x[0], torch.ones(2))
        self.assertEqual(plan.operators, [])
        self.assertIn("0 operators", str(plan))

    def test_the_picture_has_each_operator_and_each_stream(self):
        plan = streamlab.plan(lambda x: x.sin() + x.cos(), torch.ones(3))
        texts = ET.fromstring(plan.picture()).iterfind(".//{*}text")
        self.assertCountEqual(
            [text.text for text in texts],
            ["stream 0", "stream 1", "0 sin", "1 cos", "2 add.Tensor"],
        )

    def test_a_closure_is_planned_on_its_own_device(self):
        x = torch.ones(3, device="meta")
        self.assertEqual(
            pairs(streamlab.plan(lambda: x.sin() + x.cos())), {(0, 2), (1, 2)}
        )

    def test_an_operator_that_holds_others_is_ordered_against_everything(self):
        def fn(x, y):
            return (
                x.sin(),
                torch.ops.higher_order.cond(True, torch.neg, torch.abs, (y,)),
                x.cos(),
            )

        with torch.no_grad():
            self.assertTrue(
                streamlab.plan(fn, torch.ones(2), torch.ones(2)).ordered(0, 2)
            )

    def test_an_alias_of_a_new_tensor_is_ordered(self):
        for alias_of in torch.from_dlpack, lambda y: torch.from_numpy(y.numpy()):

            def fn(x, alias_of=alias_of):
                y = x.sin()
                alias = alias_of(y)
                return y.add_(1), alias.cos()

            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self.assertTrue(streamlab.plan(fn, torch.ones(4)).ordered(1, 2))

    def test_many_whole_reads_and_writes_of_rows_keep_their_order(self):
        def fn(x):
            sums = [x.sum() for _ in range(100)]
            for row in x:
                row.neg_()
            return sums, x.max()

        plan = streamlab.plan(fn, torch.ones(100, 2))
        reads, writes = range(100), range(100, 200)
        expected = {(i, j) for i in reads for j in (*writes, 200)}
        self.assertEqual(pairs(plan), expected | {(j, 200) for j in writes})


class TritonTest(unittest.TestCase):
    def test_a_kernel_is_ordered_by_whole_storages_and_is_undone(self):
        def run(source, target, written):
            target.add_(source)

        hooks = types.SimpleNamespace(run=run)

        @contextlib.contextmanager
        def watching_triton(launch, all_kernels):
            inner = hooks.run

            def hook(*args, written):
                kernel = functools.partial(inner, written=written)
                return launch("kernel", kernel, args, {}, written)

            with mock.patch.object(hooks, "run", hook):
                yield

        x, y, z = torch.ones(4), torch.ones(4), torch.ones(4)

        def fn(is_known):
            target = y[:1]
            hooks.run(x[:1], target, written=[target] if is_known else None)
            return x.neg(), y[2:].neg(), z.neg()

        for is_known, later in (True, [2]), (False, [1, 2, 3]):
            with (
                mock.patch(
                    "streamlab._observer.observer.watching_triton", watching_triton
                ),
                warnings.catch_warnings(),
            ):
                warnings.simplefilter("ignore")
                plan = streamlab.plan(fn, is_known)
            self.assertEqual(plan.operators, ["kernel"] + ["aten.neg.default"] * 3)
            self.assertEqual(pairs(plan), {(0, j) for j in later})
            self.assertEqual(y.tolist(), [1] * 4)


class WarningTest(unittest.TestCase):
    def warnings_of(self, fn, *inputs):
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            streamlab.plan(fn, *inputs)
        return [str(w.message) for w in seen if w.filename == __file__]

    def test_all_that_parallelize_would_refuse_is_named_with_its_line_and_cure(self):
        weight, normal = nn.Parameter(torch.ones(2, 2)), torch.distributions.Normal
        adamw = torch.optim.AdamW([weight])
        fused = torch.optim.AdamW([weight], fused=True)
        sgd = torch.optim.SGD([weight], torch.tensor(0.1), foreach=True)
        weight.grad = torch.ones(2, 2)
        for fn, cure in [
            (lambda x: x.tolist(), "Keep the value on the GPU"),
            (lambda x: x.numpy().sum(), "Keep the value on the GPU"),
            (lambda x: x.cpu(), "Keep the value on the GPU"),
            (lambda x: f"{x}", "Keep the value on the GPU"),
            (lambda x: x[x > 0], "torch.where"),
            (lambda x: torch.where(x > 0), "torch.where"),
            (lambda x: x[0].repeat_interleave(x[0].long()), "output_size"),
            (lambda x: torch.linalg.solve(x, x), "torch.linalg.solve_ex"),
            (lambda x: torch.linalg.cholesky(x), "torch.linalg.cholesky_ex"),
            (
                lambda x: normal(x, x + 1, validate_args=True).mean,
                "validate_args=False",
            ),
            (lambda x: normal(x, x + 1, validate_args=False).sample(), "rsample"),
            (lambda x: adamw.step(), "capturable=True"),
            (lambda x: fused.step(), "capturable=True"),
            (lambda x: sgd.step(), "fused=True"),
        ]:
            line = fn.__code__.co_firstlineno
            with self.subTest(line=line):
                (warning,) = self.warnings_of(fn, torch.eye(2))
                self.assertIn(f"plan_test.py:{line} `", warning)
                self.assertIn(cure, warning)

    def test_what_it_accepts_gets_no_warning(self):
        def fn(x):
            x[x > 5] = 0
            x = x + torch.tensor([1, 2])
            return torch.linalg.solve_ex(x, x * torch.tensor(2.0))[0]

        self.assertEqual(self.warnings_of(fn, torch.eye(2)), [])

    def test_arguments_and_results_may_be_objects(self):
        def fn(batch):
            batch.y = batch.x.sin()
            return types.SimpleNamespace(z=batch.x.cos())

        batch = types.SimpleNamespace(x=torch.ones(2))
        self.assertEqual(self.warnings_of(fn, batch), [])
        self.assertEqual(streamlab.plan(fn, batch).width, 2)
        self.assertEqual(list(vars(batch)), ["x"])

    def test_the_line_is_never_the_call_of_plan(self):
        for fn in torch.nonzero, nn.Sequential(nn.GaussianNLLLoss()).get_submodule("0"):
            inputs = torch.ones(3, 1)[: 1 if fn is torch.nonzero else 3]
            (warning,) = self.warnings_of(fn, *inputs)
            self.assertNotIn("plan_test.py", warning)

    def test_a_result_that_hides_its_tensors_and_a_counter_are_named(self):
        calls = []
        (warning,) = self.warnings_of(lambda x: threading.local(), torch.ones(1))
        self.assertIn("returns or stores a new _local", warning)
        (warning,) = self.warnings_of(calls.append, torch.ones(1))
        self.assertRegex(warning, "with no graph.* is added")
        self.assertEqual(calls, [])


class UndoTest(unittest.TestCase):
    def setUp(self):
        context = warnings.catch_warnings()
        context.__enter__()
        self.addCleanup(context.__exit__, None, None, None)
        warnings.simplefilter("ignore")

    def test_it_undoes_what_the_function_reaches_and_writes(self):
        class Tagged(nn.Parameter):
            pass

        table = nn.Embedding(4, 2, sparse=True)
        table(torch.tensor([1])).sum().backward()
        gradient, weight = table.weight.grad.to_dense(), Tagged(torch.ones(2))
        state = {"mean": torch.ones(2), "counts": np.zeros(2), "keys": {1: 1, 2: 2}}
        generator, x = torch.Generator(), torch.ones(2)
        random_state = generator.get_state()

        def fn(x):
            table(torch.tensor([2])).sum().backward()
            weight.data.mul_(2), x.add_(1)
            state["mean"] = state["mean"] + torch.poisson(weight.detach(), generator)
            state["counts"][0] += 1
            state["keys"][1] = state["keys"].pop(1) + 1

        gc.freeze()
        self.addCleanup(gc.unfreeze)
        streamlab.plan(fn, x)
        self.assertTrue(torch.equal(table.weight.grad.to_dense(), gradient))
        self.assertEqual([t.tolist() for t in (weight, x, state["mean"])], [[1, 1]] * 3)
        self.assertEqual(state["counts"].tolist(), [0, 0])
        self.assertEqual(list(state["keys"].items()), [(1, 1), (2, 2)])
        self.assertTrue(torch.equal(generator.get_state(), random_state))

    def test_it_leaves_what_others_write_to_a_mapped_file(self):
        with tempfile.NamedTemporaryFile() as file:
            ours, theirs = (torch.from_file(file.name, True, 4) for _ in range(2))
            asked, written = threading.Event(), threading.Event()
            threading.Thread(
                target=lambda: (asked.wait(), theirs[2:].fill_(7), written.set())
            ).start()
            streamlab.plan(
                lambda: (ours[:2].add_(ours[2:]), asked.set(), written.wait())
            )
            self.assertEqual(theirs.tolist(), [0, 0, 7, 7])

    def test_a_write_that_no_operator_shows_is_undone(self):
        hidden, x = torch.zeros(2), torch.zeros(2)

        @torch.library.custom_op("streamlab_test::count", mutates_args=())
        def count(x: torch.Tensor) -> torch.Tensor:
            return hidden.add_(1) + x

        def fn():
            x.numpy()[0] += 1
            return count(x)

        streamlab.plan(fn)
        self.assertEqual((hidden.tolist(), x.tolist()), ([0, 0], [0, 0]))

    def test_an_iterator_is_refused_and_loses_nothing(self):
        batches = iter([torch.ones(1)])
        with self.assertRaisesRegex(streamlab.CaptureError, "next item of `batches`"):
            streamlab.plan(lambda: next(batches).sin())
        self.assertEqual(len(list(batches)), 1)

    def test_a_lazy_module_is_refused_and_unharmed(self):
        module, x = nn.LazyBatchNorm1d(), torch.randn(4, 3)
        self.assertRaisesRegex(
            streamlab.CaptureError, "once first", streamlab.plan, module, x
        )
        module(x)
        self.assertEqual(module.running_mean.shape, (3,))

    def test_other_kinds_of_state_are_undone(self):
        weight, generator = nn.Parameter(torch.ones(2)), torch.Generator()
        optimizer = torch.optim.SparseAdam([weight])
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        random_state = generator.get_state()

        def fn():
            weight.grad = torch.rand(2, generator=generator).to_sparse()
            optimizer.step()
            scheduler.step()
            weight.data = (weight.data * 2).unsqueeze(0)

        streamlab.plan(fn)
        self.assertEqual((weight.tolist(), weight.grad), ([1, 1], None))
        self.assertEqual((optimizer.state, scheduler.last_epoch), ({}, 0))
        self.assertEqual(optimizer.param_groups[0]["lr"], 1e-3)
        self.assertTrue(torch.equal(generator.get_state(), random_state))

    def test_a_cache_is_undone_with_what_describes_it(self):
        class Cached(nn.Module):
            length = 0

            def forward(self, x):
                if len(x) > self.length:
                    self.length, self.table = len(x), torch.arange(len(x))
                return x + self.table

        module = Cached()
        streamlab.plan(module, torch.zeros(3))
        self.assertFalse(hasattr(module, "table"))
        self.assertEqual(module(torch.zeros(3)).tolist(), [0, 1, 2])

    def test_planning_a_step_changes_no_state(self):
        model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Dropout())
        optimizer = torch.optim.SGD(model.parameters(), lr=1, momentum=0.9)
        x, weights = torch.randn(4, 3), copy.deepcopy(model.state_dict())
        random_state = torch.get_rng_state()
        streamlab.plan(lambda: (model(x).square().sum().backward(), optimizer.step()))
        torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
        self.assertTrue(all(p.grad is None for p in model.parameters()))
        self.assertFalse(optimizer.state)
        self.assertTrue(torch.equal(torch.get_rng_state(), random_state))
