"""This module has what the tests of a parallelized call share.

A test makes one program twice, parallelizes one of the two, and treats both alike. The
tests run on a GPU, and calls_test.py runs them on the CPU.
"""

import contextlib
import random
import types
import unittest
import warnings
from unittest import mock

import numpy as np
import torch
from torch import nn

import streamlab
from streamlab._launch import demand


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

    device = "cuda"
    calls_before_graph = 1  # So that no test needs to repeat a new kind of call.

    def parallelize(self, fn, *args, **options):
        return streamlab.parallelize(fn, *args, max_streams=3, **options)

    def graph_calls(self, fast):
        """Of the graphs that it still has."""
        return sum(launcher.launches for launcher in fast._launchers())

    def setUp(self):
        torch.manual_seed(0)
        self.warnings = self.enter(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")
        self.enter(
            mock.patch.object(demand, "CALLS_BEFORE_GRAPH", self.calls_before_graph)
        )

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
            seen = result = None  # A gradient that is still held isn't lent again.
        return fast


def program(fn, state=list, **others):
    return types.SimpleNamespace(fn=fn, state=state, **others)


def at(when, change):
    return lambda program, index: index == when and change(program)


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class OnGpu(unittest.TestCase):
    pass
