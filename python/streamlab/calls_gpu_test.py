"""A call returns what the function would, and leaves what it would.

Each test makes one program twice, parallelizes one of the two, and treats both alike.
calls_test.py runs the same tests on the CPU.
"""

import collections
import contextlib
import copy
import dataclasses
import functools
import gc
import io
import itertools
import logging
import queue
import random
import tempfile
import threading
import time
import types
import unittest
import warnings
import weakref
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.flop_counter import FlopCounterMode

import streamlab

SCALE = 2.0


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(8, 8), nn.Linear(8, 8)
        self.norm, self.drop = nn.BatchNorm1d(8), nn.Dropout(0.25)
        self.head = nn.Linear(8, 2)
        self.adapters, self.temperature = ["a"], 1.0

    def forward(self, x):
        y = sum(getattr(self, name)(x).tanh() for name in self.adapters) + self.b(x)
        return self.head(self.drop(self.norm(y))) / self.temperature


class Twins:
    """What must hold wherever there are graphs."""

    device = None

    def parallelize(self, fn, *args, **options):
        raise NotImplementedError

    def graph_calls(self, fast):
        """Of the graphs that it still has."""
        return sum(launcher.launches for launcher in fast._launchers())

    def setUp(self):
        torch.manual_seed(0)
        self.warnings = self.enter(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")

    def enter(self, context):
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return stack.enter_context(context)

    def warned(self):
        texts = [str(warning.message) for warning in self.warnings]
        return [text for text in texts if "with no graph" in text]

    def assert_warned_once(self, words):
        texts = self.warned()
        self.warnings.clear()
        self.assertEqual(len(texts), 1, texts)
        self.assertRegex(texts[0], words)

    def assert_same(self, actual, expected, message=None):
        torch.testing.assert_close(
            actual, expected, rtol=0, atol=0, msg=lambda text: f"{message}: {text}"
        )

    def rand(self, *shape):
        return torch.randn(shape or (4, 8), device=self.device)

    def net(self):
        torch.manual_seed(1)
        return Net().to(self.device)

    def adamw(self, parameters):
        rate = torch.tensor(0.01, device=self.device)
        on_gpu = self.device == "cuda"
        return torch.optim.AdamW(parameters, rate, capturable=on_gpu, fused=not on_gpu)

    def trainer(self, make_optimizer=None, model=None):
        model = model or self.net()
        make_optimizer = make_optimizer or (
            lambda p: torch.optim.SGD(p, 0.05, momentum=0.9, weight_decay=0.01)
        )
        optimizer = make_optimizer(model.parameters())

        def step(x):
            optimizer.zero_grad()
            loss = (model(x) - 1).square().mean()
            loss.backward()
            optimizer.step()
            return loss

        def state():
            gradients = [p.grad for p in model.parameters()]
            return model.state_dict(), gradients, optimizer.state_dict()["state"]

        return types.SimpleNamespace(
            fn=step, state=state, model=model, optimizer=optimizer
        )

    def run_twins(self, make, between=lambda program, index: None, calls=8, **options):
        """`make` gives an object with `fn` and `state`. Returns the parallelized one."""
        ours, theirs = make(), make()
        fast = self.parallelize(ours.fn, self.rand(), **options)
        self.assert_same(ours.state(), theirs.state(), "after setting up")
        for index in range(calls):
            x, seen = self.rand(), []
            for program, fn in (ours, fast), (theirs, theirs.fn):
                between(program, index)
                torch.manual_seed(index), random.seed(index), np.random.seed(index)
                result = fn(x.clone())
                draws = self.rand(1), torch.rand(1), random.random(), np.random.rand()
                seen.append((result, program.state(), draws))
            self.assert_same(*seen, f"after call {index}")
        return fast


def program(fn, state=list, **others):
    return types.SimpleNamespace(fn=fn, state=state, **others)


def at(when, change):
    return lambda program, index: index == when and change(program)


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
        self.assert_warned_once(r"\.x` is replaced, and keeps changing")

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


class Variations(Twins):
    def test_python_that_differs_from_call_to_call_runs_itself(self):
        def scheduler_inside():
            made = self.trainer(self.adamw)
            step = made.fn
            scheduler = torch.optim.lr_scheduler.LambdaLR(
                made.optimizer, lambda i: (i + 1) / 100
            )
            made.fn = lambda x: (step(x), scheduler.step())[0]
            return made

        def warm_up():
            class Average:
                count, value = 0, torch.zeros(4, 8, device=self.device)

                def update(self, x):
                    self.count += 1
                    self.value.lerp_(x, max(0.01, 1 / self.count))

            average = Average()
            return program(average.update, lambda: (average.count, average.value))

        def appends():
            seen = []
            return program(lambda x: seen.append(x.sum()), lambda: seen)

        def replaces_data():
            weight = nn.Parameter(torch.ones(4, 8, device=self.device))

            def fn(x):
                weight.data = weight.data + x

            return program(fn, lambda: weight)

        def grows():
            state = {"all": torch.ones(1, 8, device=self.device)}

            def fn(x):
                state["all"] = torch.cat([state["all"], x])

            return program(fn, lambda: state)

        def counts_rarely():
            steps = itertools.count(1)
            return program(lambda x: x * (next(steps) % 7 == 0))

        def imports(x):
            import numpy

            return x * numpy.random.beta(1, 1)

        for make, words in [
            (scheduler_inside, "Step the scheduler outside"),
            (warm_up, r"`self.count` goes from 1 to 2"),
            (appends, r"`seen\[\d\]` is added"),
            (replaces_data, r"`weight.data` is replaced.* in place"),
            (grows, r"`state\['all'\]` is replaced.* in place"),
            (counts_rarely, "takes the next item of `steps`"),
            (lambda: program(lambda x: x * random.random()), r"random\.random.* draws"),
            (lambda: program(lambda x: x * (random.random() < 1e-9)), "draws a random"),
            (lambda: program(lambda x: x * np.random.rand()), "is drawn from"),
            (lambda: program(imports), "is drawn from"),
        ]:
            with self.subTest(words):
                self.assertEqual(self.graph_calls(self.run_twins(make)), 0)
                self.assert_warned_once(words)

    def test_a_generator_that_the_function_makes_and_seeds_is_no_variation(self):
        fast = self.run_twins(lambda: program(lambda x: x * random.Random(1).random()))
        self.assertEqual(self.graph_calls(fast), 8)

    def test_effects_outside_python_happen_at_every_call(self):
        logger = logging.getLogger("calls_test")
        for fn, words in [
            (lambda x: print("step"), r"`.*print.*` prints"),
            (lambda x: logger.warning("step"), "logs a message"),
            (lambda x: x * (time.time() < 0), "reads the clock"),
        ]:
            with contextlib.redirect_stdout(io.StringIO()), self.assertLogs(logger):
                logger.warning("start")
                self.parallelize(fn, self.rand())
            self.assert_warned_once(words)

    def test_a_change_to_an_argument_reaches_the_caller(self):
        def fn(batch):
            return batch["x"] + batch.pop("labels")

        fast = self.parallelize(fn, {"x": self.rand(), "labels": self.rand()})
        batch = {"x": self.rand(), "labels": self.rand()}
        fast(batch)
        self.assertEqual(list(batch), ["x"])
        self.assert_warned_once("a list or a dict that it is given")

    def test_a_variation_in_training_leaves_evaluation_on_a_graph(self):
        class Skipping(nn.Module):
            def forward(self, x):
                return x if self.training and random.random() < 0.5 else x * 2

        module = Skipping()
        fast = self.parallelize(module, self.rand())
        module.eval()
        fast(self.rand())
        self.assertEqual(self.graph_calls(fast), 1)


class Memory(Twins):
    def test_tensors_that_each_call_replaces_are_followed(self):
        def make():
            first = torch.zeros(4, 8, device=self.device)
            state, kept = {"mean": first, "pair": (first + 1, first + 2)}, [first]
            state["last"] = state["before"] = first + 3

            def fn(x):
                state["mean"] = 0.9 * state["mean"] + 0.1 * x
                state["pair"] = state["pair"][1] * x, state["pair"][0] + 1
                state["before"], state["last"] = state["last"], x
                return x - state["before"]

            return program(fn, lambda: (state, kept), held=state, kept=kept)

        fast = self.run_twins(make, lambda p, _: p.kept.append(p.held["mean"]))
        self.assertGreaterEqual(self.graph_calls(fast), 7)

    def test_an_attribute_may_be_reset_to_a_number(self):
        class Total(nn.Module):
            total = 0

            def forward(self, x):
                self.total = self.total + x
                return self.total * 2

        def make():
            module = Total()
            return program(module, lambda: module.total, module=module)

        fast = self.run_twins(make, at(4, lambda p: setattr(p.module, "total", 0)))
        self.assertEqual((self.graph_calls(fast), self.warned()), (6, []))

    def test_inputs_that_share_memory_see_each_others_changes(self):
        state = torch.ones(16, device=self.device)

        def fn(a, b):
            a.mul_(2), state.add_(1)
            return a + b + state[:8]

        fast = self.parallelize(fn, self.rand(8), self.rand(8))
        for way in [
            lambda t: (t[:8], t[8:]),
            lambda t: (t[:8], t[4:12]),
            lambda t: (t[:8], torch.from_dlpack(t)[4:12]),
            lambda t: (t[:8], state[8:]),
            lambda t: (state[:8], t[:8]),
            lambda t: (t[:8],) * 2,
        ]:
            seen = []
            for function in fast, fn:
                whole = torch.arange(16.0, device=self.device)
                state.fill_(1)
                seen.append((function(*way(whole)), whole, state.clone()))
            self.assert_same(*seen)
        self.assertEqual(self.graph_calls(fast), 2)
        self.assert_warned_once("shares memory")

    def test_an_argument_that_is_more_than_its_values_is_not_copied(self):
        made, tagged, key = self.trainer(), self.rand(), self.rand()
        made.fn(self.rand())
        parameters = list(made.model.parameters())
        clip = self.parallelize(nn.utils.clip_grad_norm_, parameters, 0.01)
        self.assertGreater(clip(parameters, 0.01), 0.02)
        self.assertLess(clip(parameters, 0.01), 0.011)
        self.assertEqual(self.graph_calls(clip), 2)

        scales, tagged.scale = {key: 3}, 2
        fast = self.parallelize(
            lambda x: x * getattr(x, "scale", 1) * scales.get(x, 1), self.rand()
        )
        for x, scale in 2 * [(self.rand(), 1), (tagged, 2), (self.rand(), 1), (key, 3)]:
            self.assert_same(fast(x), x * scale)

    def test_a_result_keeps_its_gradient(self):
        def saliency(x):
            x = x.clone().requires_grad_()
            x.square().sum().backward()
            return x

        x = self.rand()
        self.assert_same(self.parallelize(saliency, x)(x).grad, 2 * x)
        self.assert_warned_once("returns a tensor that has a gradient")

    def test_a_hook_may_store_activations(self):
        def make():
            model, stored, name = self.net().eval(), {}, "a"
            model.a.register_forward_hook(
                lambda m, x, y: stored.update({name: y.detach()})
            )
            kept = []
            return program(model, lambda: (stored, kept), stored=stored, kept=kept)

        def between(p, index):
            p.kept += p.stored.values()
            if index == 4:
                p.stored.clear()

        fast = self.run_twins(make, between)
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (6, 1))

    def test_an_input_keeps_its_strides(self):
        def fn(x):
            return x.contiguous().add_(1)  # It changes x only if x is contiguous.

        for view in lambda t: t[:, ::2], lambda t: t[0].expand(3, 8), lambda t: t:
            ours = self.rand()
            theirs = ours.clone()
            fast = self.parallelize(fn, view(ours))
            self.assert_same((fast(view(ours)), ours), (fn(view(theirs)), theirs))
            self.assertEqual(self.graph_calls(fast), 1)

    def test_results_share_memory_as_the_functions_do(self):
        state = self.rand()

        def fn(x):
            y = x * 2
            return x, x[1:], state[0], y, y.t()

        fast, x = self.parallelize(fn, self.rand()), self.rand(6, 8)[2:]
        same, part, row, y, transposed = fast(x)
        fast(self.rand())
        self.assertIs(same, x)
        self.assert_same((part, y), (x[1:], x * 2))
        self.assertEqual(
            [t.data_ptr() for t in (part, row, transposed)],
            [t.data_ptr() for t in (x[1:], state, y)],
        )

    def test_backward_through_a_result_raises_with_the_cure(self):
        model, x = self.net().eval(), self.rand()
        head = nn.Linear(2, 1).to(self.device)
        y = self.parallelize(model, x)(x)
        with self.assertRaisesRegex(
            streamlab.CaptureError, "whole step in the function"
        ):
            head(y.relu_()).sum().backward()
        head(y.detach()).sum().backward()

    def test_a_call_invalidates_a_backward_pass_as_the_function_would(self):
        weight = nn.Parameter(self.rand())
        fast = self.parallelize(lambda x: weight.detach().add_(x), self.rand())
        pending = weight.square().sum()
        fast(self.rand())
        self.assertRaisesRegex(RuntimeError, "inplace operation", pending.backward)

    def test_a_gradient_that_is_kept_is_not_overwritten(self):
        for keep in lambda g: g, lambda g: g.detach(), lambda g: g[0]:

            def make():
                made = self.trainer()
                state, made.kept = made.state, []
                made.state = lambda: (state(), made.kept)
                return made

            def between(t, index, keep=keep):
                if index > 2:
                    t.kept.append(keep(t.model.b.weight.grad))

            self.assertEqual(self.graph_calls(self.run_twins(make, between)), 5)

    def test_gradients_accumulate_until_the_caller_clears_them(self):
        def make():
            made = self.trainer()
            model = made.model
            made.fn = lambda x: model(x).square().sum().backward()
            return made

        def between(t, index):
            if index % 3 == 0 and index:
                t.optimizer.step()
                t.optimizer.zero_grad(set_to_none=index == 3)

        fast = self.run_twins(make, between)
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (8, 1))

    def test_an_update_takes_the_gradients_of_another_graph(self):
        states = []
        for wrap in self.parallelize, lambda fn, *_: fn:
            made = self.trainer(self.adamw)
            model, optimizer = made.model, made.optimizer

            def update(model=model, optimizer=optimizer):
                nn.utils.clip_grad_norm_(model.parameters(), 0.5)
                optimizer.step()
                optimizer.zero_grad()

            backward = wrap(lambda x, m=model: m(x).sum().backward(), self.rand())
            update = wrap(update)
            torch.manual_seed(2)
            for _ in range(6):
                backward(self.rand()), backward(self.rand()), update()
            states.append(made.state())
            if wrap == self.parallelize:
                self.assertEqual(self.graph_calls(backward), 12)
                self.assertGreaterEqual(self.graph_calls(update), 4)
        self.assert_same(*states)

    def test_a_missing_gradient_is_not_taken_for_zeros_by_an_optimizer(self):
        def make():
            made = self.trainer()
            made.model(torch.eye(8, device=self.device)).square().sum().backward()
            optimizer = made.optimizer
            made.fn = lambda _: optimizer.step()
            return made

        self.run_twins(make, at(3, lambda t: t.model.a.zero_grad()))

    def test_gradients_may_be_views_of_a_buffer_that_the_step_clears(self):
        def make():
            weight = nn.Parameter(torch.ones(8, device=self.device))
            flat = torch.zeros(16, device=self.device)
            weight.grad = flat[8:]

            def fn(x):
                flat.zero_()
                (x * weight).sum().backward()
                return flat.sum()

            return program(fn, lambda: (flat, weight.grad))

        self.assertEqual(self.graph_calls(self.run_twins(make)), 8)

    def test_a_scaled_step_stays_on_its_graph(self):
        def make():
            made = self.trainer(lambda p: torch.optim.SGD(p, 0.1, fused=True))
            model, optimizer = made.model, made.optimizer
            scaler = torch.amp.GradScaler(self.device, growth_interval=2)

            def step(x):
                optimizer.zero_grad()
                scaler.scale(F.mse_loss(model(x), x[:, :2])).backward()
                scaler.step(optimizer)
                scaler.update()

            made.fn = step
            return made

        self.assertEqual(self.graph_calls(self.run_twins(make)), 7)

    def test_one_parallelized_function_may_call_another(self):
        scale, x = [2], self.rand()
        inner = self.parallelize(lambda x: x * scale[0], x)
        outer = self.parallelize(lambda x: inner(x) + 1, x)
        self.assert_same(outer(x), x * 2 + 1)
        scale[0] = 3
        self.assert_same(outer(x), x * 3 + 1)


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class CallsGpuTest(SettingUp, Guards, Variations, Memory, unittest.TestCase):
    device = "cuda"

    def parallelize(self, fn, *args, **options):
        return streamlab.parallelize(fn, *args, max_streams=3, **options)

    def test_a_value_on_the_host_is_guarded(self):
        for read in lambda t: t, torch.Tensor.item, torch.Tensor.tolist:
            scale, x = torch.tensor(2.0), self.rand()
            fast = self.parallelize(lambda x, r=read, s=scale: x * r(s), x)
            fast(x)
            scale.data.fill_(4)
            self.assert_same(fast(x), x * 4)
        self.assertEqual(self.warned(), [])

    def test_work_on_the_host_that_varies_runs_itself(self):
        def counts():
            count = torch.zeros(())
            return program(lambda x: x * count.add_(1), lambda: count)

        for make, words in [
            (counts, "changes a tensor on the host"),
            (
                lambda: program(lambda x: x * (2 if torch.rand([]) < 0.01 else 3)),
                "draws",
            ),
        ]:
            self.run_twins(make)
            self.assert_warned_once(words)

    def test_a_graph_that_differs_from_the_function_is_not_used(self):
        def fn(x):
            return x * (1.001 if torch.cuda.is_current_stream_capturing() else 1)

        self.run_twins(lambda: program(fn))
        self.assert_warned_once("Even a plain CUDA graph")

    def test_a_function_may_rewind_or_seed_the_generator(self):
        def forks(x):
            with torch.random.fork_rng([0]):
                return x + torch.rand_like(x)

        def seeds(x):
            torch.cuda.manual_seed(1)
            return x + torch.rand_like(x)

        def recomputes():
            made = self.trainer()
            model = made.model
            made.fn = lambda x: (
                checkpoint(model, x, use_reentrant=False).sum().backward()
            )
            return made

        for make in lambda: program(forks), lambda: program(seeds), recomputes:
            with contextlib.suppress(streamlab.CaptureError):
                self.run_twins(make)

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
