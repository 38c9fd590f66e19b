"""Random graphs that run at once each get numbers of their own."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
import torch.nn.functional as F
from torch import nn

import streamlab
from streamlab.twins_gpu_test import OnGpu, Twins


def on_two_streams(first, second, x):
    """Holds both streams back, so that the second call is issued before the first runs."""
    torch.cuda.synchronize()
    torch.cuda._sleep(20_000_000)
    results = []
    for fn in first, second:
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            results.append(fn(x))
    torch.cuda.synchronize()
    return results


class DrawsTest(Twins, OnGpu):
    def setUp(self):
        super().setUp()
        self.x = torch.ones(256, device="cuda")

    def late_dropout(self, x):
        for _ in range(64):
            x = x.flip(0)
        return F.dropout(x)

    def assert_draws_as(self, ours, theirs):
        for seed in range(4):
            seen = []
            for functions in ours, theirs:
                torch.manual_seed(seed)
                seen.append((on_two_streams(*functions, self.x), self.rand()))
            self.assert_same(*seen, f"with the seed {seed}")

    def test_two_functions_draw_what_eager_calls_would(self):
        ours = [self.parallelize(self.late_dropout, self.x) for _ in range(2)]
        self.assert_draws_as(ours, [self.late_dropout] * 2)
        self.assertEqual(list(map(self.graph_calls, ours)), [4, 4])

    def test_a_graph_of_pytorchs_does_not_disturb_one(self):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = self.late_dropout(self.x)
        fast = self.parallelize(self.late_dropout, self.x)
        ours = fast, lambda _: graph.replay() or result
        self.assert_draws_as(ours, [self.late_dropout] * 2)
        self.assertEqual(self.graph_calls(fast), 4)

    def test_recurrent_layers_take_turns_with_their_state(self):
        lstm = nn.LSTM(8, 8, 2, dropout=0.5).cuda().requires_grad_(False)
        x, seen = self.rand(64, 2, 8), []

        def fn(x):
            return lstm(x)[0]

        ours = [self.parallelize(fn, x) for _ in range(2)]
        for functions in [fn, fn], ours, [ours[0], fn], [fn, ours[1]]:
            torch.manual_seed(0)
            fn(x)  # It seeds the state, which no graph can.
            seen.append([on_two_streams(*functions, x) for _ in range(4)])
        self.assert_same(seen[1:], [seen[0]] * 3)
        self.assertEqual(list(map(self.graph_calls, ours)), [8, 8])

    def test_threads_get_the_numbers_of_eager_calls_in_some_order(self):
        def fn(x):
            return torch.rand_like(x)

        ours = [streamlab.parallelize(fn, self.x) for _ in range(3)]
        calls, start = 3000, threading.Barrier(2 * len(ours))
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1e-6)

        def serve(fast):
            start.wait(timeout=60)
            with torch.cuda.stream(torch.cuda.Stream()):
                return torch.stack([fast(self.x) for _ in range(calls)]).tolist()

        torch.manual_seed(0)
        with ThreadPoolExecutor(start.parties) as pool:
            served = pool.map(serve, ours + [fn] * len(ours))
            drawn = [row for rows in served for row in rows]
        torch.manual_seed(0)
        self.assertTrue(sorted(drawn) == sorted(fn(self.x).tolist() for _ in drawn))
        self.assertEqual(list(map(self.graph_calls, ours)), [calls] * len(ours))
