import collections
import contextlib
import dataclasses
import itertools
import os
import random
import subprocess
import sys
import threading
import time
import types
import unittest

import numpy as np
import torch
from torch.nn.utils.rnn import pack_sequence
from torch.utils.data import DataLoader

import streamlab

Pair = collections.namedtuple("Pair", "left right")


@dataclasses.dataclass(frozen=True)
class Sample:
    image: torch.Tensor
    name: str


def tagged(position, size=1000):
    return torch.arange(size) + 1_000_000 * position


def uploaders():
    return [t for t in threading.enumerate() if t.name == "streamlab.prefetch"]


def wait_until_idle():
    """Until each uploader has dealt with all messages, and waits for another."""
    for thread in uploaders():
        quiet = 0
        while thread.is_alive() and quiet < 5:
            frame = sys._current_frames().get(thread.ident)
            is_waiting = frame and frame.f_code.co_name == "_await_consumer"
            # A thread that the host hasn't woken yet still has its message.
            is_waiting = is_waiting and frame.f_locals["self"]._messages.empty()
            quiet = quiet + 1 if is_waiting else 0
            time.sleep(0.002)


def counted(count):
    for i in range(9):
        count()
        yield tagged(i)


class Graph:
    """Like PyTorch Geometric's, its `to` works in place and leaves some tensors."""

    def __init__(self, nodes, sizes, inner=None):
        self.nodes, self.sizes, self.inner, self.device = nodes, sizes, inner, None

    def to(self, device):
        self.nodes, self.device = self.nodes.to(device), device
        if self.inner:
            self.inner.to(device)
        return self


class Batches:
    """What must hold wherever batches are really moved."""

    device = None

    def host(self, tensor, pinned):
        return tensor

    def assert_moved(self, actual, expected):
        self.assertEqual(actual.device.type, self.device)
        self.assertEqual(actual.dtype, expected.dtype)
        self.assertTrue(torch.equal(actual.cpu(), expected))

    def consume(self, seed, delay=lambda: None):
        """Batches vary in size, and the loader refills one buffer."""
        rng = random.Random(seed)
        sizes = [(rng.randrange(1, 50_000), rng.randrange(999)) for _ in range(40)]
        buffer = self.host(torch.empty(50_000, dtype=torch.int64), pinned=seed % 2)

        def loader():
            for i, (large, small) in enumerate(sizes):
                yield tagged(-i, small), buffer[:large].copy_(tagged(i, large))

        kept, sums = {}, []
        budget = rng.choice([420_000, 700_000, 2_000_000])
        for i, batch in enumerate(streamlab.prefetch(loader(), device_bytes=budget)):
            delay()
            sums.append(batch[1].sum())
            if rng.random() < 0.4:
                kept[i] = batch
        expected = [int(tagged(i, size).sum()) for i, (size, _) in enumerate(sizes)]
        self.assertEqual([int(total) for total in sums], expected)
        for i, (small, large) in kept.items():
            self.assert_moved(small, tagged(-i, sizes[i][1]))
            self.assert_moved(large, tagged(i, sizes[i][0]))

    def test_batches_stay_right_whether_they_are_kept_or_dropped(self):
        for seed in range(6):
            self.consume(seed)

    def test_structure_and_other_values_are_kept(self):
        x, token = tagged(1, 24).view(2, 3, 2, 2), object()
        sequences = [tagged(2, 2), tagged(3, 5)]
        batch = {
            "pair": Pair(x, [x, token, None, (1.5, "text")]),
            "wrapped": collections.UserDict(a=Sample(x[:, 1], "cat")),
            "frozen": types.MappingProxyType({"a": x > 3}),
            "last": x.contiguous(memory_format=torch.channels_last),
            "packed": pack_sequence(sequences, enforce_sorted=False),
            "odd": [torch.tensor(7), torch.empty(0, 2), torch.tensor([2j]).conj()],
            "sparse": x.to_sparse(),
        }
        (got,) = streamlab.prefetch([batch])
        self.assertEqual(
            [type(v) for v in got.values()], [type(v) for v in batch.values()]
        )
        self.assert_moved(got["pair"].left, x)
        self.assertIs(got["pair"].right[0], got["pair"].left)
        self.assertEqual(got["pair"].right[1:], [token, None, (1.5, "text")])
        self.assert_moved(got["wrapped"]["a"].image, x[:, 1])
        self.assert_moved(got["frozen"]["a"], x > 3)
        self.assert_moved(got["last"], x)
        self.assertEqual(got["last"].stride(), batch["last"].stride())
        self.assertTrue(got["packed"].batch_sizes.is_cpu)
        self.assert_moved(got["packed"].data, batch["packed"].data)
        self.assert_moved(got["sparse"].to_dense(), x)
        for actual, expected in zip(got["odd"], batch["odd"], strict=True):
            self.assert_moved(actual, expected)
        self.assertIs(batch["pair"].right[0], x)
        self.assertIs(type(batch["wrapped"]["a"].image), torch.Tensor)

    def test_it_has_the_loaders_length_and_starts_it_afresh(self):
        data = [tagged(i) for i in range(9)]
        batches = streamlab.prefetch(DataLoader(data, batch_size=4, num_workers=2))
        self.assertEqual(len(batches), 3)
        for _ in range(2):
            self.assert_moved(torch.cat(list(batches)), torch.stack(data))
        self.assertEqual(list(streamlab.prefetch(iter([1, "a"]))), [1, "a"])
        self.assertEqual(list(streamlab.prefetch([])), [])

    def test_the_loaders_exception_arrives_as_itself_in_its_turn(self):
        error, seen = SystemExit("mine"), []

        def loader():
            yield from (tagged(i) for i in range(5))
            raise error

        with self.assertRaises(SystemExit) as caught:
            seen.extend(streamlab.prefetch(loader()))
        self.assertIs(caught.exception, error)
        self.assertEqual(len(seen), 5)

    def test_a_batch_over_the_budget_is_refused_unless_none_was_set(self):
        data, seen = [tagged(0, 10), tagged(1, 9_000_000), tagged(2, 10)], []
        with self.assertRaisesRegex(ValueError, "needs 72000000 .* is 1048576"):
            seen.extend(streamlab.prefetch(data, device_bytes=1 << 20))
        self.assertEqual(len(seen), 1)
        for actual, expected in zip(streamlab.prefetch(data), data, strict=True):
            self.assert_moved(actual, expected)

    def lead(self, make_loader, **options):
        """How many batches the loader is ahead at the fourth. It calls `count` for each."""
        reads = []
        for index, _ in enumerate(
            streamlab.prefetch(make_loader(lambda: reads.append(1)), **options)
        ):
            if index == 3:
                wait_until_idle()
                return len(reads) - 4
        raise AssertionError("too few batches")

    def test_it_reads_two_ahead_where_nothing_can_tell(self):
        class Restarting:
            def __init__(self, count):
                self.count, self.epoch = count, 0

            def __iter__(self):
                self.epoch += 1
                return counted(self.count)

        def shuffled(count):
            return DataLoader(range(9), shuffle=True, collate_fn=lambda _: count())

        for make_loader in counted, Restarting, shuffled:
            self.assertEqual(self.lead(make_loader), 2, make_loader)
            self.assertEqual(self.lead(make_loader, read_ahead=False), 0)
        self.assertEqual(uploaders(), [])

    def test_it_reads_on_request_where_the_program_could_tell(self):
        class Resumable:
            def __init__(self, count):
                self.count, self.position = count, 0

            def __iter__(self):
                for batch in counted(self.count):
                    yield batch
                    self.position += 1

        class Endless:
            def __init__(self, count):
                self.batches = counted(count)

            def __iter__(self):
                return iter(self.batches)

        class Checkpointed(list):
            def __iter__(self):
                return counted(self[0])

            def state_dict(self):
                return {}

        for make_loader in [
            Resumable,
            Endless,
            lambda count: Resumable(count).__iter__(),
            lambda count: enumerate(Resumable(count)),
            lambda count: Checkpointed([count]),
            lambda count: (random.random() for _ in counted(count)),
            lambda count: (types.SimpleNamespace() for _ in counted(count)),
        ]:
            self.assertEqual(self.lead(make_loader), 0, make_loader)
            self.assertEqual(self.lead(make_loader, read_ahead=True), 2)

    def test_any_later_loop_goes_on_from_the_batch_after_a_break(self):
        for wrap in [
            lambda source: source,
            lambda source: (batch for batch in source),
            lambda source: itertools.islice(source, 9),
        ]:
            source, seen = (i for i in range(9)), []
            for _ in range(2):
                for batch in streamlab.prefetch(wrap(source)):
                    seen.append(batch)
                    wait_until_idle()
                    if batch % 3 == 2:
                        break
            self.assertEqual(seen + list(source), list(range(9)))
        batches = streamlab.prefetch(i for i in range(9))
        for _ in batches:
            wait_until_idle()
            break
        self.assertEqual([next(batches), *batches], list(range(1, 9)))

    def test_a_loader_sees_what_the_loop_has_changed_by_then(self):
        def drains():
            waiting = collections.deque(range(6))

            def loader():
                while waiting:
                    yield waiting.popleft()

            return loader, lambda _: len(waiting)

        def grows():
            items = [0, 1]
            return lambda: items, lambda item: item < 4 and items.append(item + 2)

        def rolls_out():
            policy = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
            policy.weight.zero_()
            return (
                lambda: (policy.weight.item() for _ in range(6)),
                lambda _: policy.weight.add_(1).item(),
            )

        def draws():
            rng = np.random.default_rng(0)
            return lambda: (rng.random() for _ in range(6)), lambda _: rng.random()

        def casts():
            def loader():
                for _ in range(6):
                    yield torch.is_autocast_enabled("cpu")

            return loader, lambda _: None

        for make in drains, grows, rolls_out, draws, casts:
            seen = []
            for wrap in streamlab.prefetch, iter:
                loader, body = make()
                seen.append([])
                with torch.autocast("cpu", enabled=make is casts):
                    for batch in wrap(loader()):
                        wait_until_idle()
                        seen[-1].append((batch, body(batch)))
            self.assertEqual(*seen, make.__name__)

    def test_a_loop_may_skip_a_bad_sample(self):
        class Samples:
            def __len__(self):
                return 6

            def __getitem__(self, index):
                return index // (index != 3)

        batches, seen = iter(streamlab.prefetch(DataLoader(Samples()))), []
        for _ in range(len(batches)):
            with contextlib.suppress(ZeroDivisionError):
                seen.append(next(batches).item())
        self.assertEqual((seen, list(batches)), ([0, 1, 2, 4, 5], []))

    def test_an_iterator_that_restarts_itself_does(self):
        class Restarting:
            def __iter__(self):
                self.left = [3, 2, 1]
                return self

            def __next__(self):
                if not self.left:
                    raise StopIteration
                return self.left.pop()

        loader = streamlab.prefetch(Restarting())
        self.assertEqual([next(iter(loader)), next(loader), *loader], [1, 2, 1, 2, 3])

    def test_what_the_loader_refills_is_copied_before_it_can_be(self):
        array, on_device = np.zeros(3), torch.zeros(3, device=self.device)
        graph = Graph(torch.zeros(3), torch.zeros(3))

        def loader():
            for i in range(5):
                array.fill(i), graph.nodes.fill_(i), graph.sizes.fill_(i)
                yield i, array, on_device.fill_(i), graph

        for i, *values, moved in streamlab.prefetch(loader(), read_ahead=True):
            wait_until_idle()
            values += moved.nodes, moved.sizes
            self.assertEqual([value.tolist() for value in values], [[i] * 3] * 4)

    def test_an_object_is_moved_as_its_own_method_would_move_it(self):
        inner = Graph(tagged(2), tagged(3))
        graph = Graph(tagged(0, 1 << 16), tagged(1), inner)
        (got,) = streamlab.prefetch([graph])
        self.assert_moved(got.nodes, graph.nodes)
        self.assert_moved(got.inner.nodes, inner.nodes)
        self.assertTrue(got.sizes.is_cpu and got.inner.sizes.is_cpu)
        self.assertEqual((got.device.type, graph.device), (self.device, None))
        self.assertTrue(graph.nodes.is_cpu and inner.nodes.is_cpu)
        with self.assertRaisesRegex(ValueError, "raise device_bytes"):
            list(streamlab.prefetch([graph], device_bytes=1 << 16))

    def test_a_stalled_loader_holds_up_neither_a_ready_batch_nor_break(self):
        stalled, resume = threading.Event(), threading.Event()

        def stalling():
            yield tagged(0)
            stalled.set()
            resume.wait()
            yield from (tagged(1), tagged(2))

        loader = stalling()
        for _ in streamlab.prefetch(loader, read_ahead=True):
            stalled.wait()
            break
        threading.Timer(0.1, resume.set).start()
        (last,) = streamlab.prefetch(loader)
        self.assert_moved(last, tagged(2))


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class PrefetchGpuTest(Batches, unittest.TestCase):
    device = "cuda"

    def host(self, tensor, pinned):
        return tensor.pin_memory() if pinned else tensor

    def test_tensors_that_it_cannot_move_get_a_warning(self):
        with self.assertWarnsRegex(UserWarning, "SimpleNamespace stay on the host"):
            list(streamlab.prefetch([types.SimpleNamespace(x=tagged(0))]))

    def test_batches_are_right_with_each_stream_delayed_in_turn(self):
        # Other copies hold up the copy engine, since the upload stream is private.
        far = torch.empty(1 << 26, dtype=torch.uint8, device="cuda")
        near, side = (
            torch.empty(1 << 26, dtype=torch.uint8).pin_memory(),
            torch.cuda.Stream(),
        )

        def delay_uploads():
            with torch.cuda.stream(side):
                far.copy_(near, non_blocking=True)

        for seed in range(4):
            for delay in delay_uploads, lambda: torch.cuda._sleep(4_000_000):
                with torch.cuda.stream(torch.cuda.Stream() if seed < 2 else None):
                    self.consume(seed, delay)
        side.synchronize()

    def test_a_busy_stream_holds_up_neither_the_host_nor_the_next_epoch_wrongly(self):
        list(streamlab.prefetch([tagged(0)]))
        torch.cuda._sleep(2_000_000_000)
        first = list(streamlab.prefetch(tagged(i) for i in range(9)))
        self.assertFalse(torch.cuda.current_stream().query())
        second = list(streamlab.prefetch(tagged(-i) for i in range(9)))
        for i in range(9):
            self.assert_moved(first[i], tagged(i))
            self.assert_moved(second[i], tagged(-i))

    def test_memory_stops_growing_over_epochs(self):
        data, reserved, files = [tagged(i, 100_000) for i in range(12)], [], []
        pinned = torch.cuda.host_memory_stats().get("num_host_alloc", 0)
        for epoch in range(30):
            for i, _ in enumerate(streamlab.prefetch(data, device_bytes=2 << 20)):
                torch.cuda._sleep(200_000)
                if i == epoch % 15:
                    break
            reserved.append(torch.cuda.memory_reserved())
            files.append(len(os.listdir("/proc/self/fd")))
        # What earlier tests left may be collected meanwhile, so either can fall.
        for taken in reserved, files:
            self.assertLessEqual(max(taken[15:]), max(taken[:15]), taken)
        self.assertEqual(
            torch.cuda.host_memory_stats().get("num_host_alloc", 0), pinned
        )

    def test_a_graph_can_be_captured_while_batches_are_on_their_way(self):
        def slow():
            for i in range(4):
                time.sleep(0.05)
                yield tagged(i)

        for i, batch in enumerate(streamlab.prefetch(slow())):
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                doubled = batch * 2
                time.sleep(0.2 if i == 0 else 0)
            graph.replay()
            self.assert_moved(doubled, tagged(i) * 2)

    def test_the_interpreter_ends_with_batches_on_their_way(self):
        code = """if True:
            import itertools, streamlab, sys, torch
            held = iter(streamlab.prefetch(torch.ones(10**7) for _ in itertools.count()))
            next(held)
            streamlab.pipeline(torch.neg, torch.ones(9))
            sys.exit(7)"""
        root = os.path.dirname(os.path.dirname(streamlab.__file__))
        done = subprocess.run(
            [sys.executable, "-c", code],
            cwd=root,
            capture_output=True,
            timeout=120,
            check=False,
        )
        self.assertEqual((done.returncode, done.stderr), (7, b""))
