import math
import random
import unittest

from streamlab._gpu.timing import FEWEST_ROUNDS, GAIN_ROUNDS, gain


class GainTest(unittest.TestCase):
    def test_it_is_the_median_of_the_pairs_ratios(self):
        ratios = random.Random(0).sample(range(1, GAIN_ROUNDS + 1), GAIN_ROUNDS)
        fast = [2.0**index for index in range(GAIN_ROUNDS)]  # Both drift together.
        slow = [ratio * ms for ratio, ms in zip(ratios, fast)]
        self.assertEqual(gain(slow, fast), (16, 10, 22))

    def test_its_interval_holds_the_median_with_95_percent_confidence(self):
        for count in range(FEWEST_ROUNDS, GAIN_ROUNDS + 1):
            _, low, high = gain(range(1, count + 1), [1] * count)
            # It does if from `low` to `high` - 1 of the ratios are below the median.
            ways = sum(math.comb(count, n) for n in range(int(low), int(high)))
            self.assertGreater(ways / 2**count, 0.95)

    def test_samples_must_come_in_pairs(self):
        self.assertRaises(ValueError, gain, [1] * GAIN_ROUNDS, [1] * 30)
