"""A call notices each change to what its graph has built in."""

import collections
import contextlib
import copy
import dataclasses
import functools
import io
import random
import threading
import types
import weakref
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from streamlab.twins_gpu_test import OnGpu, Twins, at, program

SCALE = 2.0


class Guards(Twins):
    def test_each_change_of_a_training_step_gets_a_new_graph(self):
        def add_group(t):
            t.optimizer.add_param_group({"params": [t.model.a.bias], "lr": 0.5})

        def assign(t):
            state = {k: v * 2 for k, v in t.model.head.state_dict().items()}
            t.model.head.load_state_dict(state, assign=True)

        def replace_data(t):
            t.model.b.weight.data = t.model.b.weight.data * 2

        changes = [
            lambda t: t.optimizer.param_groups[0].update(lr=0.2),
            lambda t: t.optimizer.param_groups[0].update(momentum=0.5),
            add_group,
            lambda t: t.model.b.requires_grad_(False),
            lambda t: t.model.drop.eval(),
            lambda t: setattr(t.model.drop, "p", 0.5),
            lambda t: t.model.adapters.append("b"),
            lambda t: setattr(t.model, "temperature", 3.0),
            assign,
            replace_data,
            lambda t: t.model.a.register_forward_hook(lambda m, x, y: y * 2),
            lambda t: t.model.b.weight.register_hook(lambda g: g * 2),
            lambda t: setattr(t.model, "drop", nn.Identity()),
            lambda t: setattr(t.model.drop, "forward", torch.neg),
            lambda t: t.optimizer.load_state_dict(
                copy.deepcopy(t.optimizer.state_dict())
            ),
            lambda t: t.optimizer.state.clear(),
        ]

        def all_but_a_bias(parameters):
            kept = [p for i, p in enumerate(parameters) if i != 1]
            return torch.optim.SGD(kept, 0.05, momentum=0.9)

        for number, change in enumerate(changes):
            with self.subTest(number):
                make = lambda: self.trainer(all_but_a_bias)
                fast = self.run_twins(make, at(3, change))
                self.assertEqual(fast._set_ups, 2)
                self.assertGreaterEqual(self.graph_calls(fast), 3)
        self.assertEqual(self.warned(), [])

    def test_any_python_value_that_it_reads_is_guarded(self):
        @dataclasses.dataclass(slots=True)
        class Slotted:
            scale: float = 2.0

        class Config:
            scale = 2.0

            @property
            def doubled(self):
                return 2 * self.scale

        def set_global(_):
            global SCALE
            SCALE += 1

        self.addCleanup(globals().update, SCALE=SCALE)
        name, local = "scale", threading.local()
        local.scale = 2.0
        for held, read, change in [
            (None, lambda _: SCALE, set_global),
            ({"a": [2.0]}, lambda h: h["a"][0], lambda h: h["a"].insert(0, 3.0)),
            ({2.0}, sum, lambda h: h.add(3.0)),
            (collections.deque([2.0]), sum, lambda h: h.append(3.0)),
            (Slotted(), lambda h: h.scale, lambda h: setattr(h, name, 3.0)),
            (Config(), lambda h: h.doubled, lambda h: setattr(h, name, 3.0)),
            (Config(), lambda h: h.scale, lambda h: setattr(Config, name, 4.0)),
            (Config(), lambda h: getattr(h, name), lambda h: setattr(h, name, 5.0)),
            (np.ones(3), lambda h: float(h[1]), lambda h: h.fill(3)),
            ([0.0], lambda h: h[0], lambda h: h.__setitem__(0, -0.0)),
            (local, lambda h: h.scale, lambda h: setattr(h, name, 3.0)),
        ]:
            with self.subTest(type(held).__name__):
                fn = lambda x, read=read, held=held: 1 / (x * read(held))
                fast, x = self.parallelize(fn, self.rand()), self.rand()
                before = fast(x)
                change(held)
                self.assert_same(fast(x), fn(x))
                self.assertFalse(torch.equal(before, fn(x)))
        self.assertEqual(self.warned(), [])

    def test_a_value_behind_a_cache_a_proxy_or_a_computed_name_is_guarded(self):
        class Config:
            a_scale = 2.0

        @functools.cache
        def unbounded():
            return Config()

        @functools.lru_cache(maxsize=2)
        def bounded():
            return Config()

        config, kind, weight = Config(), "a", self.rand()
        proxy, table = weakref.proxy(config), weakref.WeakKeyDictionary({config: 2.0})
        unbounded(), bounded()
        for read, change in [
            (lambda: unbounded().a_scale, lambda: setattr(unbounded(), "a_scale", 3)),
            (lambda: bounded().a_scale, lambda: setattr(bounded(), "a_scale", 3)),
            (lambda: bounded().a_scale, bounded.cache_clear),
            (lambda: proxy.a_scale, lambda: setattr(config, "a_scale", 3)),
            (lambda: table[config], lambda: table.update({config: 3})),
            (
                lambda: getattr(Config, f"{kind}_scale"),
                lambda: setattr(Config, "a_scale", 4),
            ),
            (lambda: weight._version, weight.neg_),
        ]:
            with self.subTest(line=read.__code__.co_firstlineno):
                fn = lambda x, read=read: x * read()
                fast, x = self.parallelize(fn, self.rand()), self.rand()
                before = fast(x)
                change()
                self.assert_same(fast(x), fn(x))
                self.assertFalse(torch.equal(before, fn(x)))
        self.assertEqual(self.warned(), [])

    def test_pytorch_may_be_patched(self):
        model, x = nn.Sequential(nn.ReLU()), self.rand()
        fast = self.parallelize(model, x)
        for owner, name in (F, "relu"), (nn.ReLU, "forward"):
            with mock.patch.object(owner, name, lambda *_, **__: x + 1):
                self.assert_same(fast(x), x + 1)
        self.assert_same(fast(x), x.relu())

    def test_switches_that_the_function_sets_itself_need_no_other_graph(self):
        def make():
            made = self.trainer()
            model, step = made.model, made.fn

            def fn(x):
                model.train().requires_grad_(True)
                return step(x)

            made.fn = fn
            return made

        def between(t, index):
            t.model.train(index % 3 != 2)
            t.model.a.requires_grad_(index % 2 == 0)

        fast = self.run_twins(make, between, 12)
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (11, 1))

    def test_a_switch_that_it_reads_before_setting_needs_another(self):
        def make():
            weights = self.net().a.weight.detach()[:2].clone().unbind()
            state = types.SimpleNamespace(first=False)

            def fn(x):
                weight, state.first = weights[state.first], False
                return x * weight

            return program(fn, lambda: state.first * 1, held=state)

        self.run_twins(make, lambda p, index: setattr(p.held, "first", index % 3 == 2))

    def test_a_loss_from_a_plain_call_may_be_alive_at_the_next_set_up(self):
        made = self.trainer(
            model=nn.utils.spectral_norm(nn.Linear(8, 2)).to(self.device)
        )
        fast, losses = self.parallelize(made.fn, self.rand()), []
        for size in 4, 5, 5:
            losses.append(fast(self.rand(size, 8)))
        self.assertEqual((self.graph_calls(fast), self.warned()), (2, []))
        # Any autograd graph that is alive would hold this node, and with it the mark.
        weight = made.model.weight_orig
        torch.autograd.graph.get_gradient_edge(weight).node.metadata["mark"] = 1
        self.assertFalse(torch.autograd.graph.get_gradient_edge(weight).node.metadata)

    def test_what_it_never_reads_may_change(self):
        class Loop:
            def step_once(self, x):
                self.optimizer.zero_grad()
                self.model(x).sum().backward()
                self.optimizer.step()

        loop, made = Loop(), self.trainer()
        loop.model, loop.optimizer, loop.step = made.model, made.optimizer, 0
        fast = self.parallelize(loop.step_once, self.rand())
        for loop.step in range(5):
            loop.history, loop.model.adapters = [loop.step], ["a"]
            loop.model.train()
            fast(self.rand())
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (4, 1))

    def test_a_tensor_inside_an_input_object_may_be_replaced(self):
        class Batch:
            pass

        batch = Batch()
        batch.x = self.rand()
        fast = self.parallelize(lambda b: b.x * 2, batch)
        for _ in range(5):
            batch.x = self.rand()
            self.assert_same(fast(batch), batch.x * 2)
        self.assertEqual((self.graph_calls(fast), self.warned()), (5, []))

    def test_modes_that_alternate_keep_a_graph_each(self):
        def make():
            model = self.net().requires_grad_(False)
            return program(lambda x: model(x), model.state_dict, model=model)

        fast = self.run_twins(make, lambda p, i: p.model.train(i % 2 == 0))
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (8, 2))

    def test_autocast_and_gradient_modes_are_part_of_the_call(self):
        model, x = self.net().eval(), self.rand()
        fast = self.parallelize(model, x)
        for mode in 2 * [
            contextlib.nullcontext,
            lambda: torch.autocast(self.device, torch.bfloat16),
            torch.no_grad,
            torch.inference_mode,
        ]:
            with mode():
                ours, theirs = fast(x), model(x)
            self.assert_same(ours, theirs)
            self.assertEqual(ours.requires_grad, theirs.requires_grad)
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (8, 4))

    def test_a_setting_that_changes_at_every_call_stops_new_graphs_until_it_rests(self):
        def make():
            made = self.trainer(self.adamw)
            made.scheduler = torch.optim.lr_scheduler.OneCycleLR(
                made.optimizer, 0.01, total_steps=20
            )
            return made

        fast = self.run_twins(make, lambda t, i: 0 < i < 10 and t.scheduler.step(), 14)
        self.assert_warned_once(r"\['betas'\].*cycle_momentum=False")
        self.assertEqual(fast._set_ups, 3)
        self.assertTrue(fast.report.is_graph)

    def test_a_rate_in_a_tensor_needs_no_new_graph(self):
        def make():
            made = self.trainer(self.adamw)
            made.scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(
                made.optimizer, 9
            )
            return made

        fast = self.run_twins(make, lambda t, i: i and t.scheduler.step())
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (7, 1))

    def test_past_max_shapes_the_function_runs_itself(self):
        fast = self.parallelize(torch.sin, self.rand(1), max_shapes=2)
        for size in 2, 3, 4, 1:
            x = self.rand(size)
            self.assert_same(fast(x), x.sin())
        self.assert_warned_once("max_shapes=2")
        self.assertEqual(self.graph_calls(fast), 2)

    def test_a_larger_table_is_noticed_before_the_old_graph_can_index_it(self):
        model = nn.Sequential(nn.Embedding(4, 2)).to(self.device).requires_grad_(False)
        ids = torch.tensor([3], device=self.device)
        fast = self.parallelize(model, ids)
        fast(ids)
        model[0] = nn.Embedding(99, 2).to(self.device).requires_grad_(False)
        self.assert_same(fast(ids + 90), model(ids + 90))

    def test_an_uncopied_output_may_be_fed_back_across_a_change(self):
        scale, x = [2], self.rand()
        fast = self.parallelize(lambda x: x * scale[0], x, copy_outputs=False)
        y = fast(fast(x))
        scale[0] = 3
        self.assert_same(fast(y), x * 2 * 2 * 3)

    def test_a_mode_that_must_see_the_operators_does(self):
        fast, x = self.parallelize(torch.sin, self.rand(8)), self.rand()
        self.assert_same(torch.vmap(fast)(x), x.sin())
        self.assert_warned_once("vmap")
        fast = self.parallelize(torch.mm, x, x.t())
        fast(x, x.t())
        with FlopCounterMode(display=False) as counter:
            fast(x, x.t())
        self.assertEqual(counter.get_total_flops(), 2 * 4 * 8 * 4)

    def test_random_changes_between_calls(self):
        def toggle(module):
            module.train(not module.training)

        def set_group(t, **values):
            t.optimizer.param_groups[0].update(values)

        def keep_gradient(t, _):
            t.kept.append(t.model.head.weight.grad)

        def assign(t, r):
            t.model.norm.running_var = t.model.norm.running_var + r

        changes = [
            lambda t, r: toggle(t.model.drop),
            lambda t, r: toggle(t.model.norm),
            lambda t, r: setattr(t.model.drop, "p", r / 2),
            lambda t, r: setattr(t.model, "adapters", ["a", "b"][: round(2 * r)]),
            lambda t, r: set_group(t, lr=r / 10),
            lambda t, r: set_group(t, momentum=r, nesterov=r > 0.5),
            lambda t, r: t.model.a.requires_grad_(r > 0.5),
            lambda t, r: t.model.zero_grad(set_to_none=r > 0.5),
            lambda t, r: t.model.b.weight.data.mul_(r),
            lambda t, r: t.optimizer.state.clear(),
            lambda t, r: t.model.b(torch.ones(8, device=self.device)).sum().backward(),
            keep_gradient,
            assign,
        ]

        def make(clears):
            made = self.trainer()
            model, optimizer, state = made.model, made.optimizer, made.state

            def step(x):
                if clears == "first":
                    optimizer.zero_grad()
                loss = model(x).tanh().square().mean()
                loss.backward()
                optimizer.step()
                if clears in ("last", "zeros"):
                    optimizer.zero_grad(set_to_none=clears == "last")
                return loss

            made.fn, made.kept = step, []
            made.state = lambda: (state(), made.kept)
            return made

        for seed, clears in enumerate(["first", "last", "zeros", "never"] * 2):

            def between(t, index, seed=seed):
                rng = random.Random(1000 * seed + index)
                if rng.random() < 0.4:
                    rng.choice(changes)(t, rng.random())

            with self.subTest(seed=seed):
                fast = self.run_twins(
                    lambda c=clears: make(c), between, 24, max_shapes=24
                )
                self.assertGreater(fast._set_ups, 1)


class GuardsGpuTest(Guards, OnGpu):
    def test_a_value_on_the_host_is_guarded(self):
        for read in lambda t: t, torch.Tensor.item, torch.Tensor.tolist:
            scale, x = torch.tensor(2.0), self.rand()
            fast = self.parallelize(lambda x, r=read, s=scale: x * r(s), x)
            fast(x)
            scale.data.fill_(4)
            self.assert_same(fast(x), x * 4)
        self.assertEqual(self.warned(), [])

    def test_resuming_from_the_cpu_equals_never_stopping(self):
        def make():
            made = self.trainer(self.adamw)
            made.scheduler = torch.optim.lr_scheduler.ExponentialLR(made.optimizer, 0.9)
            made.parts = made.model, made.optimizer, made.scheduler
            return made

        def train(made, step, steps):
            for index in steps:
                torch.manual_seed(index)
                step(self.rand())
                made.scheduler.step()

        plain, file = make(), io.BytesIO()
        train(plain, plain.fn, range(3))
        torch.save([part.state_dict() for part in plain.parts], file)
        train(plain, plain.fn, range(3, 9))
        for sets_up_first in False, True:
            made = make()
            fast = self.parallelize(made.fn, self.rand()) if sets_up_first else None
            file.seek(0)
            for part, state in zip(made.parts, torch.load(file, map_location="cpu")):
                part.load_state_dict(state)
            fast = fast or self.parallelize(made.fn, self.rand())
            train(made, fast, range(3, 9))
            self.assert_same(made.state(), plain.state())
            self.assertGreaterEqual(self.graph_calls(fast), 4)
