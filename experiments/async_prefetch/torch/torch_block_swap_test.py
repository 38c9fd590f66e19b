import copy
import unittest

import streamlab
import streamlab_peer as peer
import torch
from torch import nn
from torch_block_swap import BlockSwap, choose_streamed


class BlockSwapTest(unittest.TestCase):
    def test_it_streams_the_fewest_blocks_that_fit_and_spaces_them_evenly(self):
        self.assertEqual(choose_streamed([10] * 8, room=60), [1, 3, 5, 7])
        self.assertEqual(choose_streamed([10] * 3, room=20), [0, 1, 2])
        with self.assertRaises(peer.Unsupported):
            choose_streamed([10] * 3, room=19)

    def test_an_odd_number_of_unequal_blocks_gives_the_same_bits_with_no_race(self):
        widths = [32, 64, 32, 16, 64, 64, 32, 32]
        model = nn.Sequential(*map(nn.Linear, widths, widths[1:]))
        with streamlab.check(), torch.no_grad():
            resident, x = copy.deepcopy(model).cuda(), torch.randn(4, 32).cuda()
            swap = BlockSwap(model, list(model), budget=36_000)
            self.assertEqual(len(swap._pinned) % 2, 1)
            for _ in range(3):
                self.assertTrue(torch.equal(model(x), resident(x)))
            torch.cuda.synchronize()


if __name__ == "__main__":
    unittest.main()
