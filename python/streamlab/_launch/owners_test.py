import unittest

import torch

from streamlab._launch.owners import has_own_gradient, is_only_view


class OwnersTest(unittest.TestCase):
    def test_a_gradient_is_shared_by_any_reference_or_view(self):
        for refer in lambda g: g, torch.Tensor.detach, lambda g: g[1:]:
            leaf = torch.zeros(2)
            leaf.grad = torch.ones(2)
            self.assertTrue(has_own_gradient(leaf))
            reference = refer(leaf.grad)
            self.assertFalse(has_own_gradient(leaf))
            self.assertEqual(is_only_view(leaf.grad), reference is leaf.grad)
