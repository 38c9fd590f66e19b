"""Tests how steps are found, on made-up traces with one launch in each nanosecond."""

import unittest

from streamlab._diagnose.steps import Activity, find_steps


def trace(text):
    """B asks for a batch, U ends an update, and any other letter is a launch."""
    activity = Activity()
    for letter in text:
        now = len(activity.launches)
        if letter == "B":
            activity.batches.append(now)
        elif letter == "U":
            activity.updates.append(now)
        else:
            activity.launches.append((now, letter))
    return activity


class StepsTest(unittest.TestCase):
    def test_batches_are_steps_and_the_first_two_are_left_out(self):
        steps = find_steps(trace("BabcdU" * 7))
        self.assertEqual(steps.bounds, [8, 12, 16, 20, 24])
        self.assertIn("DataLoader", steps.meaning)

    def test_a_search_before_and_a_validation_after_are_left_out(self):
        steps = find_steps(trace("B" + "s" * 20 + "BabcdefghU" * 8 + "Bab" * 3))
        self.assertEqual(steps.bounds, list(range(36, 85, 8)))

    def test_two_optimisers_make_one_step(self):
        steps = find_steps(trace("abUcdefghijU" * 9))
        self.assertEqual(steps.bounds, list(range(22, 83, 10)))
        self.assertEqual(steps.meaning, "2 steps of optimisers")

    def test_the_outer_loop_is_taken_and_not_its_layers(self):
        steps = find_steps(trace("x" + ("ab" * 10 + "c") * 6))
        self.assertEqual(steps.bounds, [63, 84, 105, 126])
        self.assertFalse(steps.is_named)

    def test_a_loader_that_feeds_no_launch_gives_no_steps(self):
        self.assertIsNone(find_steps(trace("BBBBBBBabc")))

    def test_too_few_repeats_are_no_steps(self):
        self.assertIsNone(find_steps(trace("BabU" * 3)))
        self.assertIsNone(find_steps(Activity()))


if __name__ == "__main__":
    unittest.main()
