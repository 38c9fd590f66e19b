import random
import unittest

import torch

from streamlab._state.checks import Checks
from streamlab._state.tensor_fields import tensor_fields
from streamlab._state.values import ANY, MISSING


class Plain:
    def set(self, value):
        self.value = value


class ChecksTest(unittest.TestCase):
    def test_an_attribute_is_seen_to_change_even_from_a_hot_loop(self):
        """Python then sets it by a specialised instruction."""
        other, watched, checks = Plain(), Plain(), Checks()
        watched.set(0)
        checks.add_dict(vars(watched), [("value", 0)])
        for count in range(200):
            other.set(count)
            watched.set(count % 2)
            self.assertEqual([checks.hold(), checks.hold()], [count % 2 == 0] * 2)

    def test_an_equal_list_may_stand_in_until_it_changes(self):
        table, checks = {"names": ["a"], "other": 1}, Checks()
        checks.add_dict(table, [("names", table["names"]), ("other", ANY)])
        table.update(names=["a"], other=2)
        self.assertTrue(checks.hold())
        table["names"].append("b")
        self.assertFalse(checks.hold())

    def test_each_property_of_a_tensor_is_checked(self):
        for change in [
            torch.Tensor.clone,
            lambda t: t.transpose(0, 1),
            lambda t: t[:1],
            lambda t: t[1:],
            lambda t: t.unsqueeze(0),
            lambda t: t.view(torch.int32),
            lambda t: t.requires_grad_(),
            lambda t: (t.untyped_storage().resize_(9999), t)[1],
        ]:
            for shape in (2, 2), (2,) * 6:
                tensor, checks = torch.ones(shape), Checks()
                first = tensor.detach()  # So that its address isn't reused.
                checks.add_tensor(tensor)
                tensor.add_(1)
                self.assertTrue(checks.hold())
                tensor.data = change(tensor)
                self.assertFalse(checks.hold(), first.shape)

    def test_the_fields_of_a_tensor_are_found(self):
        """If not, the checks are slow, and each step copies its gradients out."""
        self.assertIsNotNone(tensor_fields())

    def test_a_gradient_and_its_users_are_checked(self):
        leaf, other = torch.zeros(2, requires_grad=True), torch.zeros(2)
        leaf.grad = torch.ones(2)
        checks, gradients = Checks(), [leaf.grad]
        checks.add_tensor(leaf), checks.add_gradient(leaf), checks.add_users(gradients)
        for refer in (
            lambda g: g,
            torch.Tensor.detach,
            lambda g: setattr(other, "grad", g),
        ):
            self.assertTrue(checks.hold())
            _reference = refer(leaf.grad)
            self.assertFalse(checks.hold())
            _reference = other.grad = None
        leaf.requires_grad_(False)
        self.assertFalse(checks.hold())
        leaf.requires_grad_(True)
        leaf.grad, other.grad = None, leaf.grad
        self.assertFalse(checks.hold())

    def test_they_hold_just_while_random_edits_leave_the_contents_equal(self):
        for seed in range(50):
            rng, checks = random.Random(seed), Checks()
            table, entries, elements, members = {0: 0, 1: 1}, {0: 0}, [0, 1], {0, 1}
            checks.add_dict(table, list(table.items()))
            checks.add_entry(entries, 0, 0), checks.add_entry(entries, 1, MISSING)
            checks.add_list(elements, elements), checks.add_set(members)

            def contents(table=table, e=entries, elements=elements, members=members):
                return repr((table, e.get(0), e.get(1), elements, sorted(members)))

            start = contents()
            for _ in range(4):
                key, value = rng.randrange(3), rng.randrange(2)
                edit, *arguments = rng.choice(
                    [
                        (table.__setitem__, key, value),
                        (table.pop, key, None),
                        (entries.__setitem__, key, value),
                        (elements.__setitem__, slice(key, key + 1), [value]),
                        (members.symmetric_difference_update, {key}),
                    ]
                )
                edit(*arguments)
                self.assertEqual(checks.hold(), contents() == start, seed)
