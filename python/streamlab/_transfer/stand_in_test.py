import copy
import io
import pickle
import unittest
from collections.abc import Iterator, Sized

from torch.utils.data import DataLoader, DistributedSampler

from streamlab._transfer.stand_in import stand_in


def negated(source):
    return map(lambda batch: -int(batch), source.start())  # noqa: C417


class Epochs:
    epoch = 0

    def __iter__(self):
        return iter([self.epoch])


class StandInTest(unittest.TestCase):
    def test_a_data_loader_stays_one_and_can_be_built_again(self):
        sampler = DistributedSampler(range(9), 1, 0)
        loader = DataLoader(range(9), sampler=sampler)
        ours = stand_in(loader, negated)
        self.assertIsInstance(ours, DataLoader)
        self.assertEqual((len(ours), ours.batch_size, ours.dataset), (9, 1, range(9)))
        first = list(ours)
        ours.sampler.set_epoch(1)
        self.assertEqual(list(ours), [-int(batch) for batch in loader])
        self.assertNotEqual(list(ours), first)
        self.assertEqual(list(type(ours)([1, 2])), [-1, -2])
        for again in copy.copy(ours), pickle.loads(pickle.dumps(ours)):
            self.assertEqual(list(again), list(ours))

    def test_any_other_loader_keeps_its_attributes(self):
        loader = Epochs()
        ours = stand_in(loader, negated)
        ours.epoch = 3
        self.assertEqual((loader.epoch, ours.epoch, list(ours)), (3, 3, [-3]))
        self.assertEqual(list(copy.deepcopy(ours)), [-3])
        self.assertFalse(hasattr(ours, "sampler"))
        with stand_in(io.StringIO("1\n2"), negated) as lines:
            self.assertEqual((list(lines), stand_in([5], negated)[0]), ([-1, -2], 5))

    def test_it_is_sized_or_an_iterator_only_if_the_loader_is(self):
        for loader in [], [1], iter([1]), Epochs():
            ours = stand_in(loader, negated)
            for kind in Sized, Iterator:
                self.assertEqual(isinstance(ours, kind), isinstance(loader, kind))
            self.assertEqual(bool(ours), bool(loader))

    def test_an_iterator_goes_on_after_an_error(self):
        ours = stand_in(map(int, "1x3"), negated)
        self.assertEqual(next(ours), -1)
        self.assertRaises(ValueError, next, ours)
        self.assertEqual(list(ours), [-3])
