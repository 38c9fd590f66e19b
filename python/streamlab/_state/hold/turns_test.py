import unittest
from unittest import mock

from streamlab._state.hold import turns


class Clock:
    now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


class TurnsTest(unittest.TestCase):
    def setUp(self):
        self.clock, self.turns = Clock(), turns.Turns()
        patch = mock.patch.object(turns, "time", self.clock)
        patch.start()
        self.addCleanup(patch.stop)

    def waited(self, call):
        before = self.clock.now
        call()
        return self.clock.now - before

    def test_a_busy_thread_gets_half_of_the_time(self):
        waited = 0
        for _ in range(10_000):
            waited += self.waited(self.turns.wait_for_turn)
            self.clock.sleep(1e-4)
        self.assertAlmostEqual(waited, 1, delta=0.1)

    def test_timing_waits_for_a_turn_to_end_and_otherwise_for_nothing(self):
        def time_nothing():
            with self.turns.timing():
                pass

        self.assertEqual(self.waited(time_nothing), 0)
        self.turns.wait_for_turn()
        self.assertAlmostEqual(self.waited(time_nothing), 0.01, delta=0.002)

    def test_a_thread_waits_for_a_timing_and_then_gets_as_long(self):
        def sleep(seconds):
            Clock.sleep(self.clock, seconds)
            if self.clock.now > 100.2:
                timing.__exit__(None, None, None)

        (timing := self.turns.timing()).__enter__()
        with mock.patch.object(self.clock, "sleep", sleep):
            self.assertAlmostEqual(self.waited(self.turns.wait_for_turn), 0.2, 2)
        self.clock.sleep(0.19)
        self.assertEqual(self.waited(self.turns.wait_for_turn), 0)

    def test_a_timing_that_never_ends_holds_no_thread_for_good(self):
        with self.turns.timing():
            self.assertAlmostEqual(self.waited(self.turns.wait_for_turn), 0.5, 2)
