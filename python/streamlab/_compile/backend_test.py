"""These are the GPU tests of the backend, with stand-ins for Inductor and for graphs."""

import importlib.metadata
import unittest
from unittest import mock

import torch

import streamlab
from streamlab import calls_test, compile_gpu_test
from streamlab._compile import backend, piece


class Uncompiled:
    """It is called as Inductor's code is, and needs no C++ compiler."""

    def __init__(self, module, *_, **__):
        def run(args):
            given = args.copy()
            args.clear()
            return module.forward(*given)

        self.current_callable, self._boxed_call = run, True

    def __call__(self, args):
        return self.current_callable(args)


class BackendTest(compile_gpu_test.Compiled, unittest.TestCase):
    device = "cpu"

    def setUp(self):
        super().setUp()
        cpu = calls_test.CpuBackend()
        self.real_backend_for = piece.backend_for
        self.enter(mock.patch.object(backend, "compile_fx_inner", Uncompiled))
        self.enter(mock.patch.object(piece, "backend_for", lambda _: cpu))

    def test_code_that_keeps_its_activations_is_cached_apart(self):
        def compile_inner(module, *_, is_backward=False, **__):
            if is_backward:
                tags.append(torch.compiler.config.cache_key_tag)
            return Uncompiled(module)

        tags = []
        self.enter(mock.patch.object(backend, "compile_fx_inner", compile_inner))
        for donates in True, False, True:
            torch.compiler.reset()
            with torch._functorch.config.patch(donated_buffer=donates):
                self.compile(self.net().eval())[0](self.rand()).sum().backward()
        self.assertEqual([tag == tags[0] for tag in tags], [True, False, True])

    def parallelize(self, fn, *args):
        return streamlab.Parallelized(fn, args, {}, calls_test.CpuBackend())

    def test_on_the_cpu_the_code_runs_as_it_is(self):
        self.enter(mock.patch.object(piece, "backend_for", self.real_backend_for))
        fast, _ = self.compile(lambda x: x.sin())
        for _ in range(4):
            self.assert_same(fast(x := self.rand()), x.sin())
        self.assertIn("no tensor on a GPU", str(streamlab.reports()[-1]))

    def test_the_wheel_gives_it_its_name(self):
        names = importlib.metadata.entry_points(group="torch_dynamo_backends")
        self.assertIs(names["streamlab"].load(), streamlab.backend)
        fast = torch.compile(lambda x: x.cos(), backend="streamlab")
        self.assert_same(fast(x := self.rand()), x.cos())

    def test_a_graph_that_is_no_faster_is_not_kept(self):
        self.enter(mock.patch.object(piece, "_require_gain", REQUIRE_GAIN))
        self.enter(mock.patch.object(calls_test.CpuBackend, "graph_ms", 3))
        fast, _ = self.compile(lambda x: x.tan())
        for _ in range(4):
            self.assert_same(fast(x := self.rand()), x.tan())
        self.assertIn("Its graph took 3 ms", str(streamlab.reports()[-1]))


REQUIRE_GAIN = piece._require_gain
