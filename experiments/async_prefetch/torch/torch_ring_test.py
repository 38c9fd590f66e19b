"""With no GPU, the ring runs on the CPU, with streams that do nothing."""

import unittest
from unittest import mock

import torch
from torch_growth import free_running
from torch_ring import Ring

HAS_GPU = torch.cuda.is_available()
BUSY_CYCLES = 200_000_000


def add_one(x):
    x.add_(1)


class RingTest(unittest.TestCase):
    def setUp(self):
        if HAS_GPU:
            return
        empty = torch.empty
        for patch in (
            mock.patch("torch.cuda"),
            mock.patch(
                "torch.empty", lambda size, dtype, **_: empty(size, dtype=dtype)
            ),
        ):
            patch.start()
            self.addCleanup(patch.stop)

    def test_every_dtype_keeps_its_values(self):
        ring = Ring(piece=3, depth=2)
        for tensor in (
            torch.arange(10, dtype=torch.uint8),
            torch.arange(10) + 2**40,
            torch.arange(10, dtype=torch.float64).view(2, 5) + 2**-40,
            torch.arange(10, dtype=torch.bfloat16),
        ):
            result = torch.zeros_like(tensor)
            ring.run(add_one, [(tensor, result)])
            self.assertTrue(torch.equal(result, tensor + 1), tensor.dtype)

    def test_an_input_may_be_an_earlier_output(self):
        a, b, c = torch.zeros(3, 5, pin_memory=HAS_GPU)
        Ring(piece=3).run(add_one, [(a, b), (b, c), (c, c)])
        self.assertEqual(c.tolist(), [3] * 5)

    def test_nothing_is_left_over_from_a_run_that_failed(self):
        ring, first = Ring(piece=4), torch.zeros(4)
        with self.assertRaisesRegex(ValueError, "4 inputs can't give 3"):
            ring.run(add_one, [(first, first), (torch.zeros(4), torch.zeros(3))])
        first.fill_(7)
        ring.run(add_one, [])
        self.assertEqual(first.tolist(), [7] * 4)


@unittest.skipUnless(HAS_GPU, "needs a GPU")
class OrderTest(unittest.TestCase):
    count = 4_000_000

    def setUp(self):
        self.host, self.result = torch.full((2, self.count), 7.0).pin_memory()
        self.ones = torch.ones(self.count, device="cuda")
        # Loading a kernel or pinning memory waits for the card, and hides a race.
        Ring().run(add_one, [(self.host, self.result)])
        self.ones.sum()
        torch.cuda._sleep(1)
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def test_a_slot_spares_memory_that_queued_work_still_reads(self):
        torch.cuda._sleep(BUSY_CYCLES)
        total = self.ones.sum()
        del self.ones
        Ring().run(add_one, [(self.host, self.result)])
        self.assertEqual(total.item(), self.count)

    def test_uploads_wait_for_queued_work_that_writes_the_input(self):
        ring, streams = Ring(), (torch.cuda.Stream(), torch.cuda.Stream())
        for run in (
            lambda: ring.run(add_one, [(self.host, self.result)]),
            lambda: free_running(add_one, [self.host], [self.result], 1, None, streams),
        ):
            self.host.fill_(7)
            torch.cuda._sleep(BUSY_CYCLES)
            self.host.copy_(self.ones, non_blocking=True)
            run()
            self.assertEqual(self.result.unique().tolist(), [2])

    def test_a_generator_may_refill_its_input(self):
        results = torch.zeros(3, self.count).pin_memory()
        torch.cuda._sleep(BUSY_CYCLES)
        Ring().run(add_one, ((self.host.fill_(i), results[i]) for i in range(3)))
        self.assertEqual([r.unique().tolist() for r in results], [[1], [2], [3]])
