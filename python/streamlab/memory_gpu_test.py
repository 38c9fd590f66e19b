"""Inputs, results and gradients share memory as they do in the function's own calls."""

import copy
import itertools
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn

import streamlab
from streamlab.twins_gpu_test import OnGpu, Twins, at, program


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

    def test_a_step_that_asks_for_a_gradient_is_told_that_there_is_none(self):
        def make():
            weight = nn.Parameter(torch.ones(8, device=self.device))

            def fn(x):
                scale = 2 if weight.grad is None else 1
                (scale * x * weight).sum().backward()

            return program(fn, lambda: copy.deepcopy(weight.grad), weight=weight)

        fast = self.run_twins(make, at(4, lambda p: setattr(p.weight, "grad", None)))
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (6, 1))

    def test_a_step_may_do_anything_with_its_gradients(self):
        def replaces(model, _):
            for p in model.head.parameters():
                p.grad = p.grad.clamp(-0.1, 0.1)

        def returns(model, _):
            return [p.grad for p in model.head.parameters()]

        def moves(model, _):
            model.b.bias.grad, model.a.bias.grad = model.a.bias.grad, None

        def make(then):
            made = self.trainer()
            model = made.model
            made.fn = lambda x: (model(x).square().sum().backward(), then(model, x))
            # Comparing the gradients themselves would keep them.
            made.state = lambda: copy.deepcopy([p.grad for p in model.parameters()])
            return made

        for then, to_none in itertools.product(
            (replaces, returns, moves), (False, True)
        ):
            with self.subTest(then.__name__, to_none=to_none):
                fast = self.run_twins(
                    lambda then=then: make(then),
                    lambda t, i, n=to_none: i % 2 and t.model.zero_grad(n),
                )
                self.assertEqual(fast._set_ups, 1)
                self.assertEqual(self.graph_calls(fast) > 6, then is not returns)

    def test_gradients_may_be_the_inputs(self):
        states = []
        for wrap in self.parallelize, lambda fn, *_: fn:
            made = self.trainer()
            made.fn(self.rand())

            def update(gradients, optimizer=made.optimizer):
                torch._foreach_clamp_max_(gradients, 0.01)
                optimizer.step()

            gradients = [p.grad for p in made.model.parameters()]
            wrap(update, gradients)(gradients)
            states.append(made.state())
        self.assert_same(*states)

    def test_a_step_that_starts_from_the_last_ones_gradients_is_set_up_once(self):
        def make():
            made = self.trainer(lambda p: torch.optim.SGD(p, 0.01))
            model, optimizer = made.model, made.optimizer

            def step(x):
                optimizer.step(), optimizer.zero_grad()
                model(x).square().mean().backward()

            made.fn = step
            made.state = model.state_dict
            return made

        fast = self.run_twins(make)
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (7, 1))

    def test_a_carried_tensor_may_be_reset_to_a_learned_one_or_apart_from_its_twin(
        self,
    ):
        def make():
            first = nn.Parameter(torch.ones(4, 8, device=self.device))
            weight, held = nn.Parameter(first.detach() * 2), {}
            held["a"] = held["b"] = first.detach()

            def fn(x):
                y = (held["a"] * weight + held["b"] * x).tanh()
                y.sum().backward()
                held["a"] = held["b"] = y.detach()

            return program(fn, lambda: (held, first.grad), held=held, first=first)

        def between(p, index):
            if index == 3:
                p.held["a"] = p.held["b"] = p.first * 1
            if index == 6:
                p.held["a"] = p.first.detach()

        self.assertEqual(self.graph_calls(self.run_twins(make, between)), 6)

    def test_a_detached_input_comes_back_detached(self):
        weight = nn.Parameter(self.rand())
        fast = self.parallelize(lambda x: (x, x.detach()), weight * 2)
        same, detached = fast(x := weight * 2)
        self.assertEqual((same is x, detached.requires_grad), (True, False))

    def test_an_uncopied_output_may_be_fed_back_and_written(self):
        def fn(x):
            return x.relu_() - 1

        ours = self.rand() * 9
        fast, theirs = self.parallelize(fn, ours, copy_outputs=False), ours.clone()
        for _ in range(4):
            ours, theirs = fast(ours), fn(theirs)
            self.assert_same(ours, theirs)

    def test_a_later_set_up_that_fails_leaves_the_call_to_the_function(self):
        total, x = torch.zeros(1, device=self.device), self.rand(2)
        fast = self.parallelize(lambda y: total.add_(1) * (y @ x), self.rand(2))
        self.assertRaises(RuntimeError, fast, self.rand(3))
        self.assertEqual((total.item(), self.warned()), (1, []))
        with mock.patch.object(
            fast._backend, "build", side_effect=torch.OutOfMemoryError
        ):
            for count in 2, 3:
                self.assert_same(fast(y := self.rand(1, 2)), count * (y @ x))
        self.assert_warned_once("OutOfMemoryError")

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


class MemoryGpuTest(Memory, OnGpu):
    pass
