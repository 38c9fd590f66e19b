"""These are the GPU tests of `pipeline` and `prefetch`, with a host buffer for a card."""

import contextlib
import ctypes
import unittest
from unittest import mock

import torch

import streamlab
from streamlab import pipeline_gpu_test, prefetch_gpu_test
from streamlab._transfer import library
from streamlab._transfer.options import Options, aligned

NO_GPU = unittest.skipIf(torch.cuda.is_available(), "the GPU tests cover this")


class HostPrefetcher:
    """Keeps the library's rules, and overwrites memory as soon as it may."""

    def __init__(self, options):
        self.options = options
        self.memory = torch.UntypedStorage(options.device_bytes)
        self.regions, self.count = {}, 0

    def close(self):
        pass

    def run(self, items, work):
        assert not self.regions
        for index, (source, up, target, down) in enumerate(items):
            assert 0 < max(up, down) <= self.options.device_bytes
            apart = source + up <= target or target + down <= source
            assert apart or (source, up) == (target, down)
            ctypes.memmove(self.memory.data_ptr(), source, up)
            work(index, 0)
            ctypes.memmove(target, self.memory.data_ptr(), down)

    def upload(self, items):
        numbers = range(self.count, self.count + len(items))
        self.count, regions = numbers.stop, dict(self.regions)
        for number, (source, size, _, _) in zip(numbers, items):
            start = 0
            for begin, end in sorted(regions.values()):
                if start + size > begin:
                    start = aligned(end)
            if start + size > self.options.device_bytes:
                return None
            regions[number] = start, start + size
            ctypes.memmove(self.memory.data_ptr() + start, source, size)
        self.regions = regions
        return numbers, [regions[number][0] for number in numbers]

    def release(self, numbers, last_use):
        for begin, end in map(self.regions.pop, numbers):
            ctypes.memset(self.memory.data_ptr() + begin, 0xEE, end - begin)


class PendingEvent(mock.Mock):
    def query(self):
        return False


class OnHostBuffer(unittest.TestCase):
    def setUp(self):
        for patch in [
            mock.patch.object(Options, "on_gpu", True),
            mock.patch.multiple(
                library, Prefetcher=HostPrefetcher, attach_background_thread=mock.Mock()
            ),
            mock.patch.multiple(
                torch.cuda,
                device=contextlib.nullcontext,
                current_stream=mock.Mock(),
                set_stream=mock.Mock(),
                Event=PendingEvent,
            ),
        ]:
            patch.start()
            self.addCleanup(patch.stop)

    def tearDown(self):
        self.assertFalse(any(prefetcher.regions for prefetcher in library._idle))
        streamlab.empty_cache()


@NO_GPU
class PipelineTest(pipeline_gpu_test.Results, pipeline_gpu_test.Budgets, OnHostBuffer):
    pass


@NO_GPU
class PrefetchTest(prefetch_gpu_test.Batches, OnHostBuffer):
    device = "cpu"


@NO_GPU
class WithNoGpuTest(pipeline_gpu_test.Results, unittest.TestCase):
    def test_prefetch_gives_the_loaders_own_batches(self):
        data = [{"x": torch.ones(9999)}]
        batches = streamlab.prefetch(data, device_bytes=4096)
        self.assertEqual(len(batches), 1)
        self.assertIs(next(iter(batches)), data[0])

    def test_a_break_leaves_a_generator_open(self):
        source = (i for i in range(3))
        for _ in streamlab.prefetch(source):
            break
        self.assertEqual(list(streamlab.prefetch(source)), [1, 2])

    def test_the_library_loads_beside_pytorch_and_reports_errors(self):
        with self.assertRaisesRegex(RuntimeError, "cudaSetDevice"):
            library.attach_background_thread(torch.device("cuda", 0))
