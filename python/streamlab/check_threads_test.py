"""Tests how `streamlab.check` orders threads. They pass with a GPU and without one."""

import collections
import contextlib
import functools
import heapq
import multiprocessing
import sys
import threading
import time
import types
import unittest
from concurrent.futures import Future, ThreadPoolExecutor
from unittest import mock

import torch

import streamlab
from streamlab._check.instructions import Monitor
from streamlab.check_test import finding, ready

is_done = False
needs_monitoring = unittest.skipUnless(hasattr(sys, "monitoring"), "needs Python 3.12")


def start(*bodies):
    threads = [threading.Thread(target=body) for body in bodies]
    for thread in threads:
        thread.start()
    return threads


# Each of these returns a function that signals, and one that waits for the signal.


def by_global():
    def signal():
        global is_done
        is_done = True

    def wait():
        global is_done
        while not is_done:
            pass
        is_done = False

    return signal, wait


def by_closure():
    count = 0

    def signal():
        nonlocal count
        count += 1

    def wait():
        while True:
            seen = count
            if seen:
                break

    return signal, wait


def by_property():
    class State:
        __slots__ = ("_step",)

        @property
        def step(self):
            return self._step

        def advance(self):
            self._step = 1

    def wait():
        while state.step < 1:
            pass

    state = State()
    state._step = 0
    return state.advance, wait


def by_class_attribute():
    class Flags:
        is_set = False

    def signal():
        Flags.is_set = True

    def wait():
        while not flags.is_set:
            pass

    flags = Flags()
    return signal, wait


def by_slot_of_list():
    state, turn = types.SimpleNamespace(is_full=[False, False]), 3

    def signal():
        state.is_full[turn % 2] = True

    def wait():
        while not state.is_full[1]:
            pass

    return signal, wait


def by_length():
    items = []

    def wait():
        while len(items) < 1:
            pass

    return lambda: items.append(1), wait


def by_key():
    results = {}

    def signal():
        results["a", 1] = 1

    def wait():
        while ("a", 1) not in results:
            pass

    return signal, wait


def by_pop_that_raises():
    items = collections.deque()

    def wait():
        while True:
            try:
                items.popleft()
                break
            except IndexError:
                pass

    return lambda: items.append(None), wait


def by_emptying_a_heap():
    heap = [1]

    def wait():
        while heap:
            pass

    return lambda: heapq.heappop(heap), wait


def by_setattr():
    state = types.SimpleNamespace()

    def wait():
        while not getattr(state, name, False):
            pass

    name = "is_ready"
    return lambda: setattr(state, name, True), wait


def by_callback():
    def wait():
        while not results:
            pass

    results, future = [], Future()
    future.add_done_callback(results.append)
    return lambda: future.set_result(1), wait


def by_pipe():
    one, other = multiprocessing.Pipe()
    return lambda: one.send(1), other.recv


def by_event_of_multiprocessing():
    event = multiprocessing.Event()
    return event.set, event.wait


WAYS = [value for name, value in list(globals().items()) if name.startswith("by_")]


@needs_monitoring
class PlainObjectsTest(unittest.TestCase):
    def hand_over(self, way, delay, signals_early):
        (x, side, _), (signal, wait) = ready(4), way()

        def work():
            if signals_early:
                signal()
            with torch.cuda.stream(side):
                x.add_(1)
            if not signals_early:
                signal()

        (thread,) = start(work)
        time.sleep(delay)
        wait()
        side.synchronize()
        x.sum()
        thread.join()

    def test_a_signal_orders_only_the_work_before_it(self):
        for way in WAYS:
            for delay in 0, 0.05:
                with self.subTest(way.__name__, delay=delay):
                    with finding(self):
                        self.hand_over(way, delay, signals_early=False)
                    with finding(self, "race"):
                        self.hand_over(way, delay, signals_early=True)

    def test_a_download_must_end_before_it_is_handed_over(self):
        def work():
            for _ in range(50):
                host = torch.ones(4, device="cuda").to("cpu", non_blocking=True)
                if waits:
                    torch.cuda.current_stream().synchronize()
                items.append(host)

        for waits, kinds in (True, []), (False, ["host_race"]):
            with self.subTest(waits), finding(self, *kinds):
                items = collections.deque()
                (thread,) = start(work)
                for _ in range(50):
                    while not items:
                        pass
                    items.popleft().sum()
                thread.join()

    def test_the_latest_tensor_may_be_read_with_no_flag(self):
        def publish():
            with torch.cuda.stream(side):
                made = torch.ones(4, device="cuda")
            side.synchronize()
            state.latest = made

        with finding(self):
            x, side, _ = ready(4)
            state = types.SimpleNamespace(latest=x)
            (thread,) = start(publish)
            time.sleep(0.1)
            state.latest.sum().item()
            thread.join()

    def test_what_threads_share_by_the_way_hides_no_race(self):
        def work(rank):
            def is_first():
                return turn == 0

            time.sleep(0.1 * rank)
            turn, parts = 0, []
            time.sleep(0.05)
            if is_first() and not state.stop and steps[rank] == 0 and not parts:
                f"{state.count} of {len(log)}: {log}"
                with torch.cuda.stream(streams[rank]):
                    state.x += 1
                streams[rank].synchronize()
            turn += 1
            parts.append(state.x)
            state.x, state.stop = state.x, False
            state.count += 1
            steps[rank] += 1
            log.append(rank)

        with finding(self, "race"):
            x, *streams = ready(4)
            state = types.SimpleNamespace(x=x, count=0, stop=False)
            log, steps = [], [0, 0]
            for thread in start(lambda: work(0), lambda: work(1)):
                thread.join()

    def test_a_list_inherits_no_order_from_a_dead_one(self):
        def work(rank):
            time.sleep(0.1 * rank)
            texts = [str(i).split() for i in range(100)]
            for words in texts:
                assert words
            with torch.cuda.stream(streams[rank]):
                x.add_(1)
            streams[rank].synchronize()
            while texts:
                words = texts.pop()
                words.append("more")

        with finding(self, "race"):
            x, *streams = ready(4)
            for thread in start(lambda: work(0), lambda: work(1)):
                thread.join()


class ThreadsTest(unittest.TestCase):
    def test_a_python_that_cannot_watch_flags_gives_no_verdict_on_them(self):
        with (
            mock.patch.object(Monitor, "add", return_value=False),
            self.assertRaisesRegex(streamlab.CheckError, "no faults.*can't tell.*3.12"),
            streamlab.check(),
        ):
            PlainObjectsTest().hand_over(by_closure, 0, signals_early=False)

    @needs_monitoring
    def test_a_wait_may_precede_the_work_of_a_thread_that_is_not_joined(self):
        def work():
            with torch.cuda.stream(side):
                x.add_(1)

        for joins, kinds in (True, []), (False, ["race"]):
            with finding(self, *kinds):
                x, side, _ = ready(4)
                (thread,) = start(work)
                time.sleep(0.1)
                if joins:
                    thread.join()
                side.synchronize()
                x.sum()
                thread.join()

    @needs_monitoring
    def test_a_lock_that_is_older_than_the_check_orders_its_holders(self):
        def by_hand(lock):
            stack = contextlib.ExitStack()
            lock.acquire()
            stack.callback(lock.release)
            return stack

        def add_twice(hold, locks):
            x, *streams = ready(4)

            def work(lock, stream):
                with hold(lock), torch.cuda.stream(stream):
                    x.add_(1)
                    stream.synchronize()

            bodies = (functools.partial(work, *pair) for pair in zip(locks, streams))
            for thread in start(*bodies):
                thread.join()

        for make in threading.Lock, threading.RLock:
            one, other, acquire = make(), make(), vars(type(make()))["acquire"]
            for hold in (lambda lock: lock), by_hand:
                with finding(self):
                    add_twice(hold, [one, one])
                with finding(self, "race"):
                    add_twice(hold, [one, other])
            self.assertIs(vars(type(one))["acquire"], acquire)

    def test_backward_has_the_streams_of_forward_passes_in_other_threads(self):
        def forward(stream):
            with torch.cuda.stream(stream):
                y = torch.ones(4, device="cuda", requires_grad=True) * 2
                y.register_hook(lambda _: seen.append(torch.cuda.current_stream()))
                loss = y.sum()
            stream.synchronize()
            return loss

        with finding(self):
            seen, streams, losses = [], ready(1)[1:], []
            for stream in streams:
                with ThreadPoolExecutor(1) as pool:
                    losses.append(pool.submit(forward, stream).result())
            sum(losses).backward()
            self.assertCountEqual(seen, streams)
