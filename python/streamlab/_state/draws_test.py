import unittest

import torch

from streamlab._state.rehearsal import Rehearsal
from streamlab._state.undo import Undo


class DrawsTest(unittest.TestCase):
    def draws_of(self, fn):
        with Undo() as undo:
            return Rehearsal(fn, undo, torch.device("cpu")).tracker.draws

    def test_a_draw_that_nothing_reads_can_be_made_again(self):
        def fn():
            torch.rand(3), torch.randint(5, (2,))

        before = torch.get_rng_state()
        draws = self.draws_of(fn)
        self.assertEqual(draws.on_host, {})
        for draw in draws.unused:
            draw()
        after = torch.get_rng_state()
        torch.set_rng_state(before)
        fn()
        self.assertTrue(after.equal(torch.get_rng_state()))

    def test_a_draw_is_used_if_it_is_read_or_kept(self):
        for fn in [
            lambda: torch.rand(()),
            lambda: torch.rand(2).tolist() and None,
            lambda: (torch.rand(()) < 0.5).float(),
            lambda: torch.empty(2).uniform_().shape,
        ]:
            self.assertEqual(len(self.draws_of(fn).on_host), 1)
