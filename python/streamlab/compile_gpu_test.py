"""The backend of torch.compile gives what Inductor's code would, from graphs."""

import copy
import gc
import weakref
from unittest import mock

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

import streamlab
from streamlab._compile import piece
from streamlab._launch import demand
from streamlab._tensors import View
from streamlab.twins_gpu_test import OnGpu, Twins


class Compiled(Twins):
    calls_before_graph = demand.CALLS_BEFORE_GRAPH

    def setUp(self):
        super().setUp()
        torch.compiler.reset()
        gc.collect()
        # These models are too small for a graph to gain for certain.
        self.enter(mock.patch.object(piece, "_require_gain"))

    def compile(self, fn, **options):
        """Returns it compiled, and a twin that runs the same code with no graphs."""
        compiled = torch.compile(fn, backend=streamlab.backend, **options)

        def plain(*args):
            with mock.patch.object(piece, "backend_for", lambda _: None):
                result = compiled(*args)
            return result

        return compiled, plain

    def assert_graphs(self, count):
        reports = streamlab.reports()[-count:]
        self.assertEqual([r.is_graph for r in reports], [True] * count, reports)

    def train_twins(
        self, make_loss, model=None, steps=8, between=lambda *_: None, **options
    ):
        """Trains a model with graphs and its copy without. Returns the first."""
        ours = model or self.net()
        theirs = copy.deepcopy(ours)
        seen = []
        for net in ours, theirs:
            compiled, _ = self.compile(net, **options)
            optimizer = torch.optim.SGD(net.parameters(), 0.05, momentum=0.9)
            torch.manual_seed(2)
            history = []
            for step in range(steps):
                between(net, optimizer, step)
                loss = make_loss(compiled)
                loss.backward()
                optimizer.step()
                history.append([loss.detach(), *(p.grad for p in net.parameters())])
                history[-1] = copy.deepcopy(history[-1])
                optimizer.zero_grad(set_to_none=step % 3 != 0)
            seen.append((history, net.state_dict()))
            if net is ours:
                self.assert_graphs(2)
                self.enter(mock.patch.object(piece, "backend_for", lambda _: None))
        self.assert_same(*seen)

    def test_inference_gets_a_graph_at_the_third_call_and_keeps_its_outputs(self):
        model = self.net().eval()
        fast, plain = self.compile(model)
        inputs = [self.rand() for _ in range(5)]
        with torch.no_grad():
            outputs = list(map(fast, inputs[:2]))
            self.assertIn("too few calls", str(streamlab.reports()[-1]))
            outputs += map(fast, inputs[2:])
            self.assert_graphs(1)
            self.assert_same(outputs, list(map(plain, inputs)))
        self.assertIn("inference pass of forward", streamlab.reports()[-1].name)

    def test_training_equals_training_with_no_graphs(self):
        self.train_twins(lambda model: model(self.rand()).square().mean())

    def test_forward_may_run_twice_before_backward(self):
        self.train_twins(lambda model: (model(self.rand()) * model(self.rand())).mean())

    def test_shapes_may_vary_in_training(self):
        def loss(model):
            return model(self.rand(int(torch.randint(4, 6, ())), 8)).square().mean()

        self.train_twins(loss, steps=24, dynamic=True)

    def test_weights_may_be_replaced_in_training(self):
        def between(model, optimizer, step):
            if step == 5:
                model.a.weight.data = model.a.weight.data * 2

        self.train_twins(lambda m: m(self.rand()).square().mean(), None, 12, between)

    def test_backward_may_run_again_after_another_forward(self):
        model = self.net().eval()
        # This leaves code in Inductor's cache that overwrites the saved activations.
        self.compile(model)[0](self.rand()).sum().backward()
        torch.compiler.reset()
        self.enter(torch._functorch.config.patch(donated_buffer=False))
        fast, _ = self.compile(model)
        for _ in range(4):
            fast(self.rand()).sum().backward()
        loss = fast(self.rand()).square().sum()
        first = torch.autograd.grad(loss, model.parameters(), retain_graph=True)
        fast(self.rand()).sum().backward()
        self.assert_same(torch.autograd.grad(loss, model.parameters()), first)

    def test_blocks_that_share_their_code_keep_their_own_weights(self):
        blocks = [
            nn.Sequential(nn.Linear(8, 8), nn.Tanh()).to(self.device) for _ in "abc"
        ]
        fast, plain = self.compile(lambda block, x: block(x))
        with torch.no_grad():
            for block in blocks * 4:
                result = fast(block, x := self.rand())
                self.assert_same(result, plain(block, x))
        self.assert_graphs(1)

    def test_graph_breaks_side_effects_and_changed_inputs(self):
        log = {}

        def fn(x):
            y = log["last"] = x.mul_(2).sin()
            return (y.cos() if y.sum() > 0 else y.exp()), x

        fast, plain = self.compile(fn)
        for _ in range(12):
            x = self.rand()
            results = fast(ours := x.clone()), ours, log.pop("last")
            self.assert_same(results, (plain(x), x, log["last"]))
        self.assert_graphs(1)

    def test_saved_tensors_are_not_lent_to_a_hook(self):
        model = self.net().eval()
        fast, plain = self.compile(model)

        def pack(x):
            return x.untyped_storage(), View.of(x)

        def gradients(fn, inputs):
            with torch.autograd.graph.saved_tensors_hooks(
                pack, lambda x: x[1].on(x[0])
            ):
                loss = sum(fn(x).square().sum() for x in inputs)
            return torch.autograd.grad(loss, model.parameters())

        inputs = [self.rand() for _ in range(5)]
        ours = gradients(fast, inputs)
        self.assert_graphs(2)
        self.assert_same(ours, gradients(plain, inputs))

    def test_a_deleted_model_frees_its_weights(self):
        model = self.net()
        fast, _ = self.compile(lambda net, x: net(x))
        for _ in range(4):
            fast(model, self.rand()).sum().backward()
        self.assert_graphs(2)
        storage = weakref.ref(model.a.weight.untyped_storage())
        del model
        gc.collect()
        self.assertIsNone(storage())

    def test_it_becomes_part_of_a_parallelized_function(self):
        fast, plain = self.compile(self.net().eval().requires_grad_(False))
        for _ in range(4):
            fast(self.rand())
        whole = self.parallelize(fast, self.rand())
        self.assert_same(whole(x := self.rand()), plain(x))
        self.assertTrue(whole.report.is_graph, whole.report)


class Attention(nn.Module):
    def __init__(self, dropout):
        super().__init__()
        self.project, self.dropout = nn.Linear(32, 96), dropout

    def forward(self, x):
        q, k, v = self.project(x).chunk(3, -1)
        return F.scaled_dot_product_attention(q, k, v, dropout_p=self.dropout)


class CompiledTest(Compiled, OnGpu):
    def train_attention(self, dropout, dtype):
        def loss(model):
            return model(self.rand(2, 2, 20, 32).to(dtype)).square().mean()

        self.train_twins(loss, Attention(dropout).to("cuda", dtype))

    def test_a_tensor_on_the_host_is_read_and_changed_in_every_call(self):
        model = nn.Module()
        model.scale, model.calls = torch.ones(()), torch.zeros(())
        reads, _ = self.compile(lambda x: x * model.scale)
        counts, _ = self.compile(lambda x: (x.sin(), model.calls.add_(1)))
        for call in range(10):
            model.scale.fill_(call // 5 + 1)
            self.assert_same(reads(x := self.rand()), x * model.scale)
            counts(x)
        self.assertEqual(model.calls.item(), 10)

    def test_attention_with_no_dropout(self):
        self.train_attention(0.0, torch.float32)

    def test_attention_that_keeps_its_seed_on_the_host(self):
        self.train_attention(0.2, torch.float32)

    def test_attention_may_be_checkpointed(self):
        def loss(model):
            x = self.rand(2, 2, 20, 32)
            return checkpoint(model, x, use_reentrant=False).square().mean()

        self.train_twins(loss, Attention(0.2).cuda())

    def test_attention_in_16_bits(self):
        self.train_attention(0.2, torch.bfloat16)
