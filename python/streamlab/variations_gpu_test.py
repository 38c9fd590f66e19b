"""A function that differs from call to call runs itself."""

import contextlib
import io
import itertools
import logging
import random
import time

import numpy as np
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import streamlab
from streamlab.twins_gpu_test import OnGpu, Twins, program


class Variations(Twins):
    def test_python_that_differs_from_call_to_call_runs_itself(self):
        def scheduler_inside():
            made = self.trainer(self.adamw)
            step = made.fn
            scheduler = torch.optim.lr_scheduler.LambdaLR(
                made.optimizer, lambda i: (i + 1) / 100
            )
            made.fn = lambda x: (step(x), scheduler.step())[0]
            return made

        def warm_up():
            class Average:
                count, value = 0, torch.zeros(4, 8, device=self.device)

                def update(self, x):
                    self.count += 1
                    self.value.lerp_(x, max(0.01, 1 / self.count))

            average = Average()
            return program(average.update, lambda: (average.count, average.value))

        def appends():
            seen = []
            return program(lambda x: seen.append(x.sum()), lambda: seen)

        def adds_to_a_set():
            seen = set()
            return program(lambda x: seen.add(len(seen)), lambda: sorted(seen))

        def counts_in_a_viewed_buffer():
            view = memoryview(buffer := bytearray(1))

            def fn(x):
                buffer[0] += 1

            return program(fn, view.tolist)

        def replaces_data():
            weight = nn.Parameter(torch.ones(4, 8, device=self.device))

            def fn(x):
                weight.data = weight.data + x

            return program(fn, lambda: weight)

        def grows():
            state = {"all": torch.ones(1, 8, device=self.device)}

            def fn(x):
                state["all"] = torch.cat([state["all"], x])

            return program(fn, lambda: state)

        def counts_rarely():
            steps = itertools.count(1)
            return program(lambda x: x * (next(steps) % 7 == 0))

        def imports(x):
            import numpy

            return x * numpy.random.beta(1, 1)

        for make, words in [
            (scheduler_inside, "Step the scheduler outside"),
            (warm_up, r"`self.count` goes from 1 to 2"),
            (appends, r"`seen\[\d\]` is added"),
            (adds_to_a_set, r"`seen\[\d\]` is added"),
            (counts_in_a_viewed_buffer, r"`buffer\[0\]` goes from 1 to 2"),
            (replaces_data, r"`weight.data` is replaced.* in place"),
            (grows, r"`state\['all'\]` is replaced.* in place"),
            (counts_rarely, "takes the next item of `steps`"),
            (lambda: program(lambda x: x * random.random()), r"random\.random.* draws"),
            (lambda: program(lambda x: x * (random.random() < 1e-9)), "draws a random"),
            (lambda: program(lambda x: x * np.random.rand()), "is drawn from"),
            (lambda: program(imports), "is drawn from"),
        ]:
            with self.subTest(words):
                self.assertEqual(self.graph_calls(self.run_twins(make)), 0)
                self.assert_warned_once(words)

    def test_a_generator_that_the_function_makes_and_seeds_is_no_variation(self):
        fast = self.run_twins(lambda: program(lambda x: x * random.Random(1).random()))
        self.assertEqual(self.graph_calls(fast), 8)

    def test_effects_outside_python_happen_at_every_call(self):
        logger = logging.getLogger("calls_test")
        for fn, words in [
            (lambda x: print("step"), r"`.*print.*` prints"),
            (lambda x: logger.warning("step"), "logs a message"),
            (lambda x: x * (time.time() < 0), "reads the clock"),
        ]:
            with contextlib.redirect_stdout(io.StringIO()), self.assertLogs(logger):
                logger.warning("start")
                self.parallelize(fn, self.rand())
            self.assert_warned_once(words)

    def test_a_change_to_an_argument_reaches_the_caller(self):
        def fn(batch):
            return batch["x"] + batch.pop("labels")

        fast = self.parallelize(fn, {"x": self.rand(), "labels": self.rand()})
        batch = {"x": self.rand(), "labels": self.rand()}
        fast(batch)
        self.assertEqual(list(batch), ["x"])
        self.assert_warned_once("a list or a dict that it is given")

    def test_a_variation_in_training_leaves_evaluation_on_a_graph(self):
        class Skipping(nn.Module):
            def forward(self, x):
                return x if self.training and random.random() < 0.5 else x * 2

        module = Skipping()
        fast = self.parallelize(module, self.rand())
        module.eval()
        fast(self.rand())
        self.assertEqual(self.graph_calls(fast), 1)


class VariationsGpuTest(Variations, OnGpu):
    def test_work_on_the_host_that_varies_runs_itself(self):
        def counts():
            count = torch.zeros(())
            return program(lambda x: x * count.add_(1), lambda: count)

        for make, words in [
            (counts, "changes a tensor on the host"),
            (
                lambda: program(lambda x: x * (2 if torch.rand([]) < 0.01 else 3)),
                "draws",
            ),
        ]:
            self.run_twins(make)
            self.assert_warned_once(words)

    def test_a_graph_that_differs_from_the_function_is_not_used(self):
        def fn(x):
            return x * (1.001 if torch.cuda.is_current_stream_capturing() else 1)

        self.run_twins(lambda: program(fn))
        self.assert_warned_once("Even a plain CUDA graph")

    def test_a_function_may_rewind_or_seed_the_generator(self):
        def forks(x):
            with torch.random.fork_rng([0]):
                return x + torch.rand_like(x)

        def seeds(x):
            torch.cuda.manual_seed(1)
            return x + torch.rand_like(x)

        def recomputes():
            made = self.trainer()
            model = made.model
            made.fn = lambda x: (
                checkpoint(model, x, use_reentrant=False).sum().backward()
            )
            return made

        for make in lambda: program(forks), lambda: program(seeds), recomputes:
            with contextlib.suppress(streamlab.CaptureError):
                self.run_twins(make)
