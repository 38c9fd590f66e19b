"""Arguments and results may be objects that hold tensors."""

import collections
import dataclasses
import types
import weakref

import numpy as np
import torch
from torch import nn
from torch.nn.utils import rnn

from streamlab import CaptureError
from streamlab.twins_gpu_test import OnGpu, Twins, at, program


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


@dataclasses.dataclass(frozen=True, slots=True)
class Batch:
    x: torch.Tensor
    scale: float = 2.0


@dataclasses.dataclass
class Config:
    scale: float = 2.0


class Graph:
    """Its attributes are in a store, which refers back to it and sorts them lazily."""

    def __init__(self, **items):
        vars(self)["store"] = Box(items=items, parent=weakref.ref(self))

    def __getattr__(self, name):
        return self.store.items[name]

    def __setattr__(self, name, value):
        self.store.items[name] = value

    def names(self):
        if not hasattr(self.store, "cached"):
            self.store.cached = collections.defaultdict(set, node=set(self.store.items))
        return sorted(self.store.parent().store.cached["node"])


class Objects(Twins):
    def assert_one_graph(self, fast, calls):
        self.assertEqual(self.warned(), [])
        self.assertEqual((len(fast._launchers()), self.graph_calls(fast)), (1, calls))

    def test_an_attribute_of_an_argument_is_part_of_the_key(self):
        fast = self.parallelize(lambda batch: batch.x * batch.scale, Batch(self.rand()))
        for scale in 2.0, 3.0, 2.0, 3.0:
            x = self.rand()
            self.assert_same(fast(Batch(x, scale)), x * scale)
        self.assertEqual((len(fast._launchers()), self.graph_calls(fast)), (2, 4))

    def test_an_array_in_an_argument_is_compared_by_value(self):
        def fn(box):
            return box.x * float(box.sizes.sum()), box.sizes

        fast = self.parallelize(fn, Box(x=self.rand(), sizes=np.array([1, 2])))
        for sizes in [1, 2], [3, 4], [1, 2]:
            box = Box(x=self.rand(), sizes=np.array(sizes))
            y, returned = fast(box)
            self.assert_same(y, box.x * sum(sizes))
            self.assertIs(returned, box.sizes)
        self.assertEqual((len(fast._launchers()), self.graph_calls(fast)), (2, 3))

    def test_each_result_is_new_and_has_the_functions_shape(self):
        def fn(x):
            layers = [Box(keys=x + i, dtype=x.dtype) for i in range(2)]
            graph = Graph(y=layers[0].keys, shape=x.shape, sizes=np.array(x.shape))
            table = collections.defaultdict(lambda: 7)
            return Box(layers=layers, last=layers[-1], graph=graph, table=table)

        fast = self.parallelize(fn, self.rand())
        for _ in range(2):
            x = self.rand()
            result = fast(x)
            self.assert_same([layer.keys for layer in result.layers], [x + 0, x + 1])
            self.assertIs(result.last, result.layers[1])
            self.assertIs(result.graph.y, result.layers[0].keys)
            self.assertIs(result.graph.store.parent(), result.graph)
            self.assertEqual(result.graph.shape, x.shape)
            self.assertEqual(result.graph.sizes.tolist(), [4, 8])
            self.assertEqual((len(result.table), result.table["new"]), (0, 7))
            result.graph.sizes[0], result.last.keys = 0, None
            result.layers.clear()
        self.assert_one_graph(fast, 2)

    def test_the_functions_own_objects_come_back_as_themselves(self):
        model = nn.Linear(8, 8).to(self.device).requires_grad_(False)
        model.config, model.names = Config(), ["a"]

        def fn(x):
            return Box(y=model(x), own=[model, model.config, model.names, fn, Box])

        fast = self.parallelize(fn, self.rand())
        for calls in range(4):
            if calls == 2:
                self.assert_one_graph(fast, 2)
                model.config = Config()  # It equals the old one.
            x = self.rand()
            for ours, theirs in zip(fast(x).own, fn(x).own):
                self.assertIs(ours, theirs)

    def test_an_argument_that_the_function_also_reaches_is_not_copied(self):
        special = Config()

        def fn(x, config):
            return x * (config.scale if config is special else -1)

        for first in special, Config():
            fast = self.parallelize(fn, self.rand(), first)
            for config in special, Config(), special, Config():
                x = self.rand()
                self.assert_same(fast(x, config), fn(x, config))
            self.assertEqual((len(fast._launchers()), self.graph_calls(fast)), (2, 4))

    def test_an_own_object_may_be_replaced_by_an_equal_one(self):
        own = Box(config=Config())
        fast = self.parallelize(
            lambda x, config: x * (config is own.config), self.rand(), Config()
        )
        own.config, x = Config(), self.rand()
        for config in Config(), own.config:
            self.assert_same(fast(x, config), x * (config is own.config))

    def test_an_argument_may_be_looked_up_in_a_table(self):
        known = Box()
        large = dict.fromkeys([known, *range(2000)], 2)
        for table, key in (large, lambda box: box), ({id(known): 2}, id):

            def fn(x, box, table=table, key=key):
                return x * table.get(key(box), 3)

            fast, x = self.parallelize(fn, self.rand(), Box()), self.rand()
            self.assert_same([fast(x, known), fast(x, Box())], [x * 2, x * 3])

    def test_a_trainer_may_be_an_argument(self):
        def step(trainer, x):
            trainer.optimizer.zero_grad()
            trainer.model(x).square().mean().backward()
            trainer.optimizer.step()

        def make():
            made = self.trainer()
            return Box(model=made.model, optimizer=made.optimizer)

        ours, theirs = make(), make()
        fast = self.parallelize(step, ours, self.rand())
        for index in range(4):
            x = self.rand()
            for fn, trainer in (fast, ours), (step, theirs):
                torch.manual_seed(index)
                fn(trainer, x)
            self.assert_same(ours.model.state_dict(), theirs.model.state_dict())
        self.assert_one_graph(fast, 3)

    def test_a_module_in_an_argument_is_guarded(self):
        model = self.net().eval().requires_grad_(False)
        fast = self.parallelize(lambda b: b.net(b.x), Box(net=model, x=self.rand()))
        for model.temperature in 1.0, 1.0, 2.0:
            x = self.rand()
            self.assert_same(fast(Box(net=model, x=x)), model(x))
        self.assertEqual(self.warned(), [])

    def test_the_class_of_an_argument_is_guarded(self):
        class Scaled(Box):
            scale = 2

        fast = self.parallelize(lambda box: box.x * box.scale, Scaled(x=self.rand()))
        for Scaled.scale in 2, 3:
            x = self.rand()
            self.assert_same(fast(Scaled(x=x)), x * Scaled.scale)

    def test_an_argument_comes_back_as_the_callers_own(self):
        fast = self.parallelize(lambda b, c: (b, Box(c=c)), Batch(self.rand()), [1])
        batch, items = Batch(self.rand()), [1]
        result = fast(batch, items)
        self.assertIs(result[0], batch)
        self.assertIs(result[1].c, items)
        self.assert_one_graph(fast, 1)

    def test_a_change_to_an_argument_is_made_by_each_call_and_not_by_setting_up(self):
        def fn(graph):
            names = graph.names()
            graph.x, graph.h = graph.x + 1, graph.x * 2
            del graph.store.items["labels"]
            return graph, names

        def make():
            return Graph(x=self.rand(), labels=self.rand(), edges=self.rand())

        example = make()
        before = dict(example.store.items)
        fast = self.parallelize(fn, example)
        self.assertEqual(list(vars(example.store)), ["items", "parent"])
        self.assert_same(example.store.items, before)
        for graph in example, make():
            x, edges, items = graph.x, graph.edges, graph.store.items
            returned, names = fast(graph)
            self.assertIs(returned, graph)
            self.assertIs(graph.store.items, items)
            self.assertIs(graph.store.parent(), graph)
            self.assertIs(graph.edges, edges)
            self.assertEqual(list(items), ["x", "edges", "h"])
            self.assert_same((graph.x, graph.h), (x + 1, x * 2))
            self.assertEqual([names, graph.names()], [["edges", "labels", "x"]] * 2)
        self.assert_one_graph(fast, 2)

    def test_a_cache_that_grows_ends_as_the_function_leaves_it(self):
        def fn(x, cache):
            if not cache.layers:
                cache.layers.append(Box(keys=x[:0]))
            cache.layers[0].keys = torch.cat([cache.layers[0].keys, x])
            return cache.layers[0].keys.sum(0)

        fast = self.parallelize(fn, self.rand(), Box(layers=[]), copy_outputs=False)
        caches = [(Box(layers=[]), Box(layers=[])) for _ in range(2)]
        for _ in range(3):
            for ours, theirs in caches:
                x = self.rand()
                self.assert_same(fast(x, ours), fn(x, theirs))
            for ours, theirs in caches:
                self.assert_same(ours.layers[0].keys, theirs.layers[0].keys)

    def test_a_cache_that_is_written_in_place_stays_on_one_graph(self):
        def fn(x, cache):
            cache.keys.index_copy_(0, cache.length, x[:1])
            cache.length.add_(1)
            return cache.keys.sum(0), cache

        def make():
            length = torch.zeros(1, dtype=torch.long, device=self.device)
            return Box(keys=torch.zeros(4, 8, device=self.device), length=length)

        ours, theirs = make(), make()
        fast = self.parallelize(fn, self.rand(), ours)
        for _ in range(4):
            x = self.rand()
            self.assert_same(fast(x, ours)[0], fn(x, theirs)[0])
            self.assert_same(vars(ours), vars(theirs))
        self.assert_one_graph(fast, 4)

    def test_a_training_step_takes_and_returns_objects(self):
        def make():
            made = self.trainer()
            step = made.fn

            def fn(box):
                box.loss = step(box.x)
                return types.SimpleNamespace(box=box, doubled=2 * box.loss)

            return program(fn, made.state)

        ours, theirs = make(), make()
        fast = self.parallelize(ours.fn, Box(x=self.rand()))
        for index in range(4):
            x, seen = self.rand(), []
            for fn, state in (fast, ours.state), (theirs.fn, theirs.state):
                torch.manual_seed(index)
                result = fn(box := Box(x=x))
                self.assertIs(result.box, box)
                seen.append((result.doubled, box.loss, state()[0]))
            self.assert_same(*seen)
            seen = result = box = None
        self.assert_one_graph(fast, 3)

    def test_an_extensions_object_may_come_along_but_not_be_used(self):
        class Token:  # A class that hides its state, as an extension's does.
            __dict__ = property(lambda self: {})

            def __init__(self, word):
                self.word = word

        def make(word):
            return Box(x=self.rand(), tokens=[Token(word)])

        def reads(box):
            try:
                return box.x * box.tokens[0].word
            except Exception:  # noqa: BLE001
                return box.x

        fast = self.parallelize(lambda box: (box.x + 1, box.tokens[0]), make(1))
        box = make(2)
        y, token = fast(box)
        self.assert_same(y, box.x + 1)
        self.assertIs(token, box.tokens[0])
        self.assert_one_graph(fast, 1)
        for fn in reads, lambda box: box.x * box.tokens[0].word:
            self.assert_same(self.parallelize(fn, make(1))(box), box.x * 2)
            self.assert_warned_once("inside an argument")

    def test_a_result_that_cannot_be_made_again_is_refused(self):
        for fn, words in [
            (lambda x: lambda: x + 1, "a new function"),
            (lambda x: Box(layer=nn.ReLU()), "a new ReLU"),
            (lambda x: (y for y in [x + 1]), "a new generator"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(CaptureError, words):
                self.parallelize(fn, self.rand())

    def test_an_object_that_is_both_stored_and_returned_stays_one(self):
        state = Box(last=None)

        def fn(x):
            state.last = Box(y=x + 1)
            return state.last

        fast = self.parallelize(fn, self.rand())
        for _ in range(3):
            x = self.rand()
            self.assertIs(fast(x), state.last)
            self.assert_same(state.last.y, x + 1)

    def test_an_argument_that_is_stored_is_the_callers_own(self):
        state = Box(config=None)

        def fn(x, config):
            state.config = config
            return x * config.scale

        fast = self.parallelize(fn, self.rand(), Config())
        for config in Config(), Config(), Config():
            fast(self.rand(), config)
            self.assertIs(state.config, config)
        self.assert_warned_once("stores an object that it is given")


class FirstCalls(Twins):
    """A model may finish making itself in its first call."""

    def test_hooks_that_the_first_call_adds_cost_no_second_graph(self):
        def make_hook(scale):
            return lambda module, args, kwargs, y: y * scale

        def make():
            model = self.net().eval().requires_grad_(False)

            def fn(x):
                if not model.a._forward_hooks:
                    model.a.register_forward_hook(make_hook(2), with_kwargs=True)
                return model(x)

            return program(fn, model=model)

        def change_scale(made):
            made.model.a._forward_hooks.clear()
            made.model.a._forward_hooks_with_kwargs.clear()
            made.model.a.register_forward_hook(make_hook(3), with_kwargs=True)

        fast = self.run_twins(make)
        self.assertEqual((self.graph_calls(fast), fast._set_ups), (7, 1))
        self.assertEqual(self.run_twins(make, at(4, change_scale))._set_ups, 2)

    def test_a_weight_that_the_first_call_makes_is_left_for_it_to_make(self):
        def make():
            weight = nn.UninitializedParameter(False, self.device)

            def fn(x):
                if nn.parameter.is_lazy(weight):
                    weight.materialize(x.shape)
                    weight.normal_()
                return x * weight

            return program(fn, lambda: nn.parameter.is_lazy(weight))

        self.assertGreaterEqual(self.graph_calls(self.run_twins(make)), 5)


class FirstCallsGpuTest(FirstCalls, OnGpu):
    pass


class ObjectsGpuTest(Objects, OnGpu):
    def test_a_packed_sequence_has_its_sizes_on_the_host(self):
        def pack(*lengths):
            return rnn.pack_sequence([self.rand(n, 8) for n in lengths])

        gru = nn.GRU(8, 8).to(self.device).requires_grad_(False)
        fast = self.parallelize(gru, pack(3, 1))
        for packed in pack(3, 1), pack(2, 2), pack(3, 1):
            result = fast(packed)
            self.assert_same(result, gru(packed))
            self.assertIs(result[0].batch_sizes, packed.batch_sizes)
        self.assertEqual(self.warned(), [])
