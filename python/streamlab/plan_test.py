import copy
import random
import unittest
import xml.etree.ElementTree as ET

import torch
import torch.nn.functional as F
import torchvision
from torch import nn

import streamlab
from streamlab._program.planner import make_plans
from streamlab._program.recorder import Recorder
from streamlab._program.replay import replaying
from streamlab._program.snapshot import same_bits
from streamlab._program.state import LiveState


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

    def test_parts_of_a_new_buffer_are_filled_side_by_side(self):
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

    def test_an_update_of_many_tensors_needs_only_its_part_of_them(self):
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


def random_order(predecessors, generator):
    """Often runs a task as early as it may, which is what exposes a lost edge."""
    pending = [len(earlier) for earlier in predecessors]
    successors = [[] for _ in pending]
    for task, earlier in enumerate(predecessors):
        for source in earlier:
            successors[source].append(task)
    ready = [task for task, count in enumerate(pending) if not count]
    while ready:
        task = ready.pop(generator.choice([-1, generator.randrange(len(ready))]))
        yield task
        for later in successors[task]:
            pending[later] -= 1
            if not pending[later]:
                ready.append(later)


class ReplayTest(unittest.TestCase):
    def check(self, fn, model, min_width):
        """Any allowed order, and each plan's with its releases, gives fn's bits."""
        state, cpu = list(model.state_dict().values()), torch.device("cpu")
        with LiveState(cpu) as live:
            expected = [t.clone() for t in [fn(), *state]]
            live.snapshot.restore()
            recorder = Recorder(cpu)
            with recorder.recording():
                output = recorder.result(fn())
            program = recorder.finish()
            plans = make_plans(program)
            count = len(program.operators)
            self.assertGreater(count * 1e5 / plans.critical_path_ns, min_width)
            orders = [
                [
                    (task, [])
                    for task in random_order(plans.predecessors, random.Random(seed))
                ]
                for seed in range(3)
            ]
            self.assertNotEqual(orders[0], sorted(orders[0]))
            for plan in plans.parallel[0], make_plans(program, greedy=True).parallel[0]:
                orders.append([(step.task, step.releases) for step in plan.steps])
            for order in orders:
                self.assertCountEqual([task for task, _ in order], range(count))

                live.snapshot.restore()
                with replaying(program) as replay:
                    for task, releases in order:
                        for block in releases:
                            replay.release(block)
                        replay.run(task)
                    results = [replay.build(output), *state]
                self.assertTrue(all(map(same_bits, results, expected)))

    def model(self, name):
        torch.manual_seed(0)
        old = name in ("googlenet", "inception_v3")
        options = {"aux_logits": False, "init_weights": False} if old else {}
        return torchvision.models.get_model(name, num_classes=10, **options)

    def test_inference(self):
        for name, width in [
            ("googlenet", 2),
            ("inception_v3", 1.5),
            ("squeezenet1_0", 1.2),
            ("shufflenet_v2_x0_5", 1.05),
        ]:
            with self.subTest(name), torch.no_grad():
                model, x = self.model(name).eval(), torch.randn(1, 3, 80, 80)
                self.check(lambda m=model, x=x: m(x), model, width)

    def test_training(self):
        for name, width, kind in [
            ("googlenet", 2, "foreach"),
            ("resnet18", 1.3, "fused"),
        ]:
            model, x = self.model(name), torch.randn(2, 3, 64, 64)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1, **{kind: True})

            def step(model=model, x=x, optimizer=optimizer):
                optimizer.zero_grad()
                loss = model(x).square().mean()
                loss.backward()
                optimizer.step()
                return loss.detach()

            with self.subTest(name):
                self.check(step, model, width)
