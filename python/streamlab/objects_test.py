"""These are the tests of objects_gpu_test.py, with a replay on the CPU for a graph."""

import unittest

from streamlab import calls_test, objects_gpu_test


class ObjectsTest(calls_test.OnCpu, objects_gpu_test.Objects, unittest.TestCase):
    pass


class FirstCallsTest(calls_test.OnCpu, objects_gpu_test.FirstCalls, unittest.TestCase):
    pass
