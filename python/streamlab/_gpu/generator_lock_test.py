import threading
import time
import unittest

import torch

from streamlab._gpu.generator_lock import GeneratorLock


class GeneratorLockTest(unittest.TestCase):
    def setUp(self):
        self.generator = torch.Generator()
        self.lock = GeneratorLock(self.generator)

    def test_no_operator_draws_between_the_read_and_the_write(self):
        """Here the two give up the GIL, so that the other thread can try."""
        options, written = {"generator": self.generator}, []
        thread = threading.Thread(target=lambda: torch.rand(1, **options))

        def read():
            thread.start()
            time.sleep(0.2)
            return 8

        def write(offset):
            written.append((offset, thread.is_alive()))

        self.assertEqual(self.lock.advance(read, write, 4), 8)
        thread.join()
        self.assertEqual(written, [(12, True)])

    def test_an_error_frees_the_lock(self):
        with self.assertRaises(ZeroDivisionError):
            self.lock.advance(int, lambda _: 1 / 0, 4)
        self.assertEqual(self.lock.advance(int, str, 4), 0)
