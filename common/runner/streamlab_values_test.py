import collections
import dataclasses
import math
import unittest

import torch
from streamlab_values import is_all_nan, map_leaves, values_of

Pair = collections.namedtuple("Pair", "a b")


class Box:
    def __init__(self, **contents):
        self.__dict__.update(contents, itself=self, model=torch.nn.Linear(1, 1))


class Slotted:
    __slots__ = ("unset", "x")

    def __init__(self, x):
        self.x = x


@dataclasses.dataclass(frozen=True)
class Frozen:
    x: object


def nested(x):
    inner = collections.UserDict(k=[Pair(Slotted(Frozen(x)), None)])
    return Box(inner=inner, took_ms=3.5)


class ValuesTest(unittest.TestCase):
    def test_it_finds_a_tensor_inside_any_object(self):
        (value,) = values_of(nested(torch.tensor([1.0, 2.0])))
        self.assertEqual(value.tolist(), [1, 2])

    def test_an_object_with_no_tensor_gives_its_numbers_and_texts(self):
        self.assertEqual(len(values_of(Box(label="cat", score=0.5))), 2)
        self.assertEqual(values_of([None, object(), len]), [])

    def test_mapping_copies_what_it_changes(self):
        x = torch.ones(1)
        before = nested(x), x
        after = map_leaves(lambda v: v + 1 if torch.is_tensor(v) else v, before)
        self.assertEqual(after[1].item(), 2)
        self.assertIs(after[0].inner["k"][0].a.x.x, after[1])
        self.assertIs(before[0].inner["k"][0].a.x.x, x)
        self.assertIs(map_leaves(lambda v: v, before), before)

    def test_only_an_output_with_no_finite_number_is_all_nan(self):
        nan = torch.tensor([math.nan, -math.inf])
        self.assertTrue(is_all_nan(values_of([nan, math.nan, torch.ones(0)])))
        self.assertFalse(is_all_nan(values_of([nan, 1.0])))
        self.assertFalse(is_all_nan([]))
