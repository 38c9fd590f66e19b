"""Values are taken apart and made again, whatever holds their tensors."""

import argparse
import collections
import dataclasses
import enum
import threading
import types
import typing
import unittest
import weakref

import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import PackedSequence
from torch.utils import _pytree as pytree

from streamlab._flatten import flatten, leaves_of, map_nested

T = typing.TypeVar("T")
Pair = collections.namedtuple("Pair", "first second")


class Box(typing.Generic[T]):
    def __init__(self, **attributes):
        vars(self).update(attributes)


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: object


class Slotted:
    __slots__ = ("__hidden", "unset")

    def __init__(self, value):
        self.__hidden = value

    def get(self):
        return self.__hidden


class ItemsAreAttributes(dict):
    def __init__(self, **items):
        super().__init__(items)
        self.__dict__ = self


class Tagged(list):
    pass


def copied(value):
    """Its tensors are each one more."""
    leaves, structure = flatten(value)
    return structure.unflatten([x + 1 if torch.is_tensor(x) else x for x in leaves])


def key(value):
    structure = flatten(value)[1]
    return hash(structure), structure


def elsewhere():
    """A tensor that isn't on the host."""
    return torch.empty(2, device="meta")


class StructureTest(unittest.TestCase):
    def test_each_kind_of_holder_is_made_again(self):
        x = torch.zeros(2)
        tagged = Tagged([1])
        tagged.tag = x
        for value, read in [
            (Box(x=x, scale=0.5), lambda v: v.x),
            (Frozen(x), lambda v: v.value),
            (Slotted(x), Slotted.get),
            (Slotted(x).get, lambda v: v()),
            (types.SimpleNamespace(x=x), lambda v: v.x),
            (argparse.Namespace(x=x), lambda v: v.x),
            (Pair(1, [x]), lambda v: v.second[0]),
            (tagged, lambda v: v.tag * v[0]),
            (collections.defaultdict(list, a=x), lambda v: v["a"] + len(v["b"])),
            (collections.OrderedDict(a=x), lambda v: v["a"]),
            (collections.UserDict(a=x), lambda v: v["a"]),
            (collections.UserList([x]), lambda v: v[0]),
            (collections.deque([x], 3), lambda v: v[v.maxlen - 3]),
            ({("a", "to", "b"): x, 1: 2}, lambda v: v["a", "to", "b"]),
            ({x: "name"}, lambda v: next(iter(v))),
            ({x}, lambda v: v.pop()),
            (ItemsAreAttributes(a=x), lambda v: v.update(b=v.a) or v.b),
            (torch.return_types.max((x, x)), lambda v: v.values),
            (slice(x, None), lambda v: v.start),
            (torch.distributions.Normal(x, 1.0), lambda v: v.mean),
        ]:
            with self.subTest(type(value).__name__):
                copy = copied(value)
                self.assertIs(type(copy), type(value))
                self.assertEqual(key(copy), key(value))
                self.assertEqual(read(copy).tolist(), [1, 1])
                self.assertEqual(read(value).tolist(), [0, 0])

    def test_an_ordered_dict_keeps_an_order_that_was_changed(self):
        value = collections.OrderedDict(a=1, b=2)
        value.move_to_end("a")
        self.assertEqual(list(copied(value)), ["b", "a"])

    def test_none_of_a_classes_own_code_runs(self):
        class Strict(collections.OrderedDict):
            def refuse(self, *_):
                raise AssertionError

            __init__ = __setitem__ = __setattr__ = __getattribute__ = refuse
            __iter__ = __reduce_ex__ = __len__ = refuse

        value = Strict.__new__(Strict)
        collections.OrderedDict.__setitem__(value, "x", torch.zeros(1))
        self.assertEqual(copied(value)["x"].item(), 1)

    def test_shared_nodes_and_cycles_are_kept(self):
        shared = [torch.zeros(1)]
        value = Box(a=shared, b=(shared,))
        value.child = Box(parent=weakref.ref(value), owner=value)
        value.ring = ([],)
        value.ring[0].append(value.ring)
        copy = copied(value)
        self.assertIsNot(copy.a, shared)
        self.assertIs(copy.a, copy.b[0])
        self.assertIs(copy.child.parent(), copy)
        self.assertIs(copy.child.owner, copy)
        self.assertIs(copy.ring[0][0][0], copy.ring[0])
        self.assertIsNone(copied(weakref.ref(Box()))())

    def test_whatever_code_could_tell_apart_has_another_structure(self):
        shared, colours = [], enum.Enum("Colour", "red blue")
        values = [
            *(0, False, 0.0, -0.0, "0", None, float("nan"), np.float32(0)),
            *(colours.red, colours.blue, torch.float32, torch.Size([0]), (0,), [0]),
            *({1: 0}, {True: 0}, {"a": 0, "b": 0}, {"b": 0, "a": 0}, {0}, {1}),
            *([shared, shared], [[], []], [[[]]], np.zeros(2), np.ones(2)),
            *(nn.ReLU(), nn.ReLU(), torch.sin, torch.cos, int, Box(a=0), Box(b=0)),
        ]
        keys = [key(Box(value=value)) for value in values]
        self.assertEqual(len(set(keys)), len(values))
        self.assertEqual(keys, [key(copied(Box(value=value))) for value in values])

    def test_machinery_is_never_copied(self):
        class Closing:
            def __del__(self):
                pass

        module = nn.Linear(1, 1)
        optimizer = torch.optim.SGD(module.parameters())
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1)
        others = threading.Lock(), torch.Generator(), Closing(), object(), lambda: 0
        for value in module, optimizer, scheduler, *others:
            self.assertIs(leaves_of([value])[0], value)
            self.assertIs(copied(Box(value=value)).value, value)

    def test_an_own_object_and_a_huge_one_are_kept(self):
        own, huge, deep = Box(x=torch.zeros(1)), Box(rows=[0] * 10**5), Box()
        for _ in range(2000):
            deep = Box(inner=deep)
        leaves, structure = flatten([own, huge, deep, Box(own=own)], {id(own): Box})
        self.assertEqual(leaves, [])
        *same, holder = structure.unflatten([])
        self.assertEqual([*same, holder.own], [own, huge, deep, own])

    def test_a_host_tensor_beside_others_is_compared_by_value(self):
        def packed(data, *sizes):
            return PackedSequence(data, torch.tensor(sizes))

        value = packed(elsewhere(), 1, 1)
        self.assertEqual([x.device.type for x in leaves_of(value)], ["meta"])
        self.assertEqual(key(value), key(packed(elsewhere(), 1, 1)))
        self.assertNotEqual(key(value), key(packed(elsewhere(), 2, 0)))
        self.assertEqual(copied(value).batch_sizes.tolist(), [1, 1])
        self.assertEqual(len(leaves_of(packed(torch.zeros(2), 1, 1))), 2)
        self.assertEqual(len(leaves_of([elsewhere(), torch.zeros(1)])), 2)

    def test_a_registered_class_that_cannot_be_copied_uses_its_functions(self):
        class Locked:
            def __init__(self, x, names):
                self.x, self.names, self.lock = x, names, threading.Lock()

        class Closing(Locked):
            def __del__(self):
                pass

        for kind in Locked, Closing:
            pytree.register_pytree_node(
                kind, lambda v: ([v.x], v.names), lambda c, n, k=kind: k(*c, n)
            )
            value = kind(torch.zeros(1), ["a"])
            copy = copied(value)
            self.assertEqual((type(copy), copy.x.item(), copy.names), (kind, 1, ["a"]))
            self.assertIsNot(copy.lock, value.lock)
            self.assertEqual(key(copy), key(value))
            self.assertNotEqual(key(kind(value.x, ["b"])), key(value))

    def test_mapping_copies_only_what_is_above_a_changed_leaf(self):
        x, y = torch.zeros(1), torch.zeros(1)
        value = Box(changed=[x], same=Box(y=y), spared=Box(x=x))
        mapped = map_nested(lambda t: t + 1 if t is x else t, value, [value.spared])
        self.assertEqual((mapped.changed[0].item(), value.changed[0].item()), (1, 0))
        self.assertIs(mapped.same, value.same)
        self.assertIs(mapped.spared, value.spared)
        self.assertEqual(map_nested(str, 1), "1")
