"""These tests of reserve_sms use the card. Those of a check also run on its stand-in."""

import gc
import importlib.util
import unittest
from concurrent.futures import ThreadPoolExecutor

import torch
from torch import nn

import streamlab

BLOCKS = 100_000  # So many that some land on every SM that they may use.

if has_triton := importlib.util.find_spec("triton") is not None:
    import triton
    import triton.language as tl

    @triton.jit
    def note_sm(places):
        tl.store(places + tl.program_id(0), tl.extra.cuda.smid())


def places_of_blocks():
    places = torch.empty(BLOCKS, dtype=torch.int32, device="cuda")
    note_sm[(BLOCKS,)](places)
    return places


def sms_of(stream):
    with torch.cuda.stream(stream):
        return set(places_of_blocks().tolist())


def used_sms(zero):
    """Marks each SM that ran a block, which gives the same result at every call."""
    return zero.repeat(1024).index_fill_(0, places_of_blocks().long(), 1)


def card_sms():
    return torch.cuda.get_device_properties("cuda").multi_processor_count


@unittest.skipUnless(torch.cuda.is_available() and has_triton, "needs a GPU")
class PlacementTest(unittest.TestCase):
    def test_the_background_leaves_the_sms_and_urgent_work_may_use_all(self):
        urgent, background = streamlab.reserve_sms(16)
        self.assertEqual(len(sms_of(background)), card_sms() - 16)
        self.assertEqual(len(sms_of(urgent)), card_sms())
        self.assertLessEqual(urgent.priority, min(urgent.priority_range()))
        self.assertEqual(background.priority, 0)

    def test_exclusive_streams_share_no_sm(self):
        urgent, background = map(sms_of, streamlab.reserve_sms(16, exclusive=True))
        self.assertEqual((len(urgent), len(background)), (16, card_sms() - 16))
        self.assertFalse(urgent & background)

    def test_a_backward_pass_is_confined_after_its_stream_is_dropped(self):
        x, seen = torch.ones(1, device="cuda", requires_grad=True), []
        allowed = sms_of(streamlab.reserve_sms(8)[1])
        with torch.cuda.stream(streamlab.reserve_sms(8)[1]):
            y = 2 * x
        y.register_hook(lambda _: seen.extend(places_of_blocks().tolist()))
        gc.collect()
        y.backward()
        self.assertEqual(set(seen), allowed)

    def test_a_graph_keeps_the_sms_of_its_capture(self):
        _, background = streamlab.reserve_sms(16)
        allowed, graph = sms_of(background), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=background):
            places = places_of_blocks()
        graph.replay()
        self.assertEqual(set(places.tolist()), allowed)

    def test_a_parallelized_function_keeps_them_too(self):
        _, background = streamlab.reserve_sms(16)
        allowed, x = sms_of(background), torch.zeros((), device="cuda")
        torch.cuda.synchronize()
        with torch.cuda.stream(background):
            fast = streamlab.parallelize(used_sms, x)
            self.assertTrue(fast.report.is_graph)
            self.assertEqual(set(fast(x).nonzero().flatten().tolist()), allowed)

    def test_a_new_thread_can_reserve(self):
        torch.cuda.init()
        with ThreadPoolExecutor(1) as pool:
            _, background = pool.submit(streamlab.reserve_sms, 24).result()
        self.assertEqual(len(sms_of(background)), card_sms() - 24)


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class ResultTest(unittest.TestCase):
    def test_the_streams_wait_for_the_callers_earlier_work(self):
        x = torch.zeros(1, device="cuda")
        streamlab.reserve_sms(8)  # Making a context might wait for the card by itself.
        x.fill_(1).add_(1)  # So might loading a kernel.
        torch.cuda._sleep(200_000_000)
        x.add_(1)
        for stream in streamlab.reserve_sms(8):
            with torch.cuda.stream(stream):
                self.assertEqual(x.item(), 3)

    def test_libraries_give_the_same_gradients_on_every_stream(self):
        torch.manual_seed(0)
        conv = nn.Conv2d(256, 256, 3).to("cuda", torch.half)
        layer = nn.TransformerEncoderLayer(256, 4, dropout=0, batch_first=True)
        layer.to("cuda", torch.half)
        x = torch.randn(64, 256, 18, 18, device="cuda", dtype=torch.half)
        x = x.contiguous(memory_format=torch.channels_last)
        scale = torch.randn(64, 256, 256, device="cuda", dtype=torch.half) / 64

        def gradient():
            y = layer(conv(x).flatten(2).mT)
            return torch.autograd.grad(y, conv.weight, scale)[0].float().cpu()

        expected = gradient()
        for exclusive in False, True:
            for stream in streamlab.reserve_sms(16, exclusive=exclusive):
                with torch.cuda.stream(stream):
                    error = (gradient() - expected).norm() / expected.norm()
                self.assertLess(error, 0.02)


class CheckTest(unittest.TestCase):
    def serve_trained_weights(self, waits):
        weights = torch.ones(4, device="cuda")
        urgent, background = streamlab.reserve_sms(8)
        with torch.cuda.stream(background):
            weights.add_(1)
        if waits:
            urgent.wait_stream(background)
        with torch.cuda.stream(urgent):
            total = weights.sum().item()
        torch.cuda.synchronize()
        return total

    def test_ordered_streams_pass(self):
        with streamlab.check():
            self.assertEqual(self.serve_trained_weights(waits=True), 8)

    def test_a_race_between_the_two_is_found(self):
        with self.assertRaisesRegex(streamlab.CheckError, "race"), streamlab.check():
            self.serve_trained_weights(waits=False)

    def test_the_same_arguments_give_the_same_streams(self):
        with streamlab.check():
            streams = streamlab.reserve_sms(8)
            self.assertEqual(streamlab.reserve_sms(8), streams)
            self.assertTrue(set(streams).isdisjoint(streamlab.reserve_sms(16)))
            self.assertTrue(
                set(streams).isdisjoint(torch.cuda.Stream() for _ in range(64))
            )
