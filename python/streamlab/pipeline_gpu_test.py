import os
import random
import signal
import threading
import time
import unittest

import torch

import streamlab

DTYPES = [
    torch.uint8,
    torch.int16,
    torch.bfloat16,
    torch.float32,
    torch.int64,
    torch.complex128,
]
SMALL = {"device_bytes": 1 << 16, "pinned_bytes": 1 << 13, "host_threads": 2}


def random_view(rng, flat, shape):
    """Dense in some order, or strided, and anywhere in `flat`."""
    order = rng.sample(range(len(shape)), len(shape))
    step = rng.choice([1, 1, 2])
    count = torch.Size(shape).numel() * step
    start = rng.randrange(len(flat) - count)
    packed = flat[start : start + count : step].view([shape[i] for i in order])
    return packed.permute([order.index(i) for i in range(len(shape))])


class Results:
    """What must hold on any device."""

    def host(self, tensor, pinned):
        return tensor

    def test_any_views_in_any_order_give_what_one_by_one_would(self):
        for seed in range(24):
            rng = random.Random(seed)
            elementwise, in_place = seed % 2 == 0, seed % 4 < 2
            start = torch.arange(60_000).remainder(7).to(DTYPES[seed // 4])
            flat, expected = self.host(start.clone(), seed % 3 == 0), start.clone()
            tensors, outputs = [], []

            def work(x, elementwise=elementwise):
                return x.add_(3) if elementwise or not x.dim() else x.flip(0) + 1

            for _ in range(12):
                most = 30 if elementwise else 12
                shape = [rng.randrange(most) for _ in range(rng.randrange(4))]
                seeds = [rng.random()] * 2 if in_place else [rng.random(), rng.random()]
                ours, theirs = (
                    [random_view(random.Random(s), memory, shape) for s in seeds]
                    for memory in (flat, expected)
                )
                tensors.append(ours[0])
                outputs.append(ours[1])
                theirs[1].copy_(work(theirs[0].clone()))
            given = None if in_place else outputs
            streamlab.pipeline(work, tensors, given, elementwise=elementwise, **SMALL)
            self.assertTrue(torch.equal(flat, expected), seed)

    def test_outputs_may_have_another_shape_and_dtype(self):
        tensors = [torch.randint(9, (5, 7), dtype=torch.uint8) for _ in range(3)]
        before = [tensor.clone() for tensor in tensors]
        sums = [torch.empty(5, dtype=torch.int64) for _ in tensors]
        returned = streamlab.pipeline(lambda x: x.add_(1).sum(1), iter(tensors), sums)
        for tensor, old, total, result in zip(tensors, before, sums, returned):
            self.assertIs(result, total)
            self.assertTrue(torch.equal(tensor, old))
            self.assertTrue(torch.equal(total, old.sum(1) + 7))

    def test_an_elementwise_tensor_may_outgrow_the_budget_and_widen(self):
        tensor = torch.randint(256, (100_001,), dtype=torch.uint8)
        output = torch.empty(100_001, dtype=torch.float64)
        streamlab.pipeline(lambda x: x / 2, tensor, output, elementwise=True, **SMALL)
        self.assertTrue(torch.equal(output, tensor.double() / 2))

    def test_an_argument_with_new_data_is_the_result(self):
        def work(x):
            x.data = x * 2

        for elementwise in False, True:
            output = torch.zeros(3)
            streamlab.pipeline(work, torch.ones(3), output, elementwise=elementwise)
            self.assertEqual(output.tolist(), [2] * 3)
            streamlab.pipeline(work, output, elementwise=elementwise)
            self.assertEqual(output.tolist(), [4] * 3)

    def test_a_returned_view_is_the_result_only_if_it_fits(self):
        square, bits = torch.arange(9.0).view(3, 3), torch.zeros(4)
        streamlab.pipeline(torch.t, square)
        self.assertEqual(square[0].tolist(), [0, 3, 6])
        streamlab.pipeline(torch.Tensor.t_, square)
        self.assertEqual(square[0].tolist(), [0, 1, 2])
        streamlab.pipeline(lambda x: x.view(torch.int32).add_(1), bits)
        self.assertEqual(bits.view(torch.int32).tolist(), [1] * 4)

    def test_a_result_is_never_ignored(self):
        tensor, output = torch.tensor([[3.0, 1, 2]]), torch.zeros(1, 3)
        for work, words in [
            (torch.sort, "returns a sort"),
            (lambda x: (x.neg_(), x + 1), "returns a tuple"),
            (lambda x: (x.neg_() * 2).cpu().numpy(), "returns a ndarray"),
            (lambda x: x.sum().item(), "returns a float"),
            (lambda x: x[:, :2], r"shape \(1, 2\)"),
            (torch.t, r"shape \(3, 1\)"),
        ]:
            for mode in torch.no_grad, torch.inference_mode:
                with mode(), self.assertRaisesRegex((TypeError, ValueError), words):
                    streamlab.pipeline(work, tensor, output)
                self.assertFalse(output.any())
        with torch.inference_mode():
            for work in lambda x: x[:, :2].add_(1), lambda x: x.add_(1).numel():
                streamlab.pipeline(work, tensor)
        self.assertEqual(tensor.tolist(), [[5, 3, 3]])

    def test_a_generator_may_refill_its_buffer_only_if_there_are_outputs(self):
        def refilling():
            buffer = torch.empty(2)
            return (buffer.fill_(i) for i in range(3))

        outputs = torch.zeros(3, 2)
        streamlab.pipeline(lambda x: x + 1, refilling(), list(outputs))
        self.assertEqual(outputs[:, 0].tolist(), [1, 2, 3])
        for arguments in [refilling()], [list(outputs), refilling()]:
            with self.assertRaisesRegex(ValueError, "refills one buffer"):
                streamlab.pipeline(torch.neg, *arguments)
        streamlab.pipeline(torch.neg, (column for column in outputs.t()))
        self.assertEqual(outputs[0].tolist(), [-1, -1])
        for count, words in (2, "more tensors than the 2"), (4, "3 tensors, and 4"):
            with self.assertRaisesRegex(ValueError, words):
                streamlab.pipeline(torch.neg, refilling(), list(torch.zeros(count, 2)))

    def test_conjugate_and_expanded_inputs_give_their_values(self):
        inputs = [torch.tensor([1 + 2j]).conj(), torch.tensor([3j]).expand(4)]
        outputs = [
            torch.empty(1, dtype=torch.cfloat),
            torch.empty(4, dtype=torch.cfloat),
        ]
        streamlab.pipeline(lambda x: None, inputs, outputs)
        self.assertEqual([o.tolist() for o in outputs], [[1 - 2j], [3j] * 4])

    def test_the_work_has_the_callers_thread_and_modes(self):
        seen = []

        def work(x):
            seen.append((threading.current_thread(), torch.is_inference_mode_enabled()))
            x.add_(1)

        with torch.inference_mode():
            (tensor,) = streamlab.pipeline(work, [torch.zeros(3)])
        streamlab.pipeline(work, [tensor.clone()])
        this = threading.current_thread()
        self.assertEqual(seen, [(this, True), (this, False)])

    def test_an_exception_arrives_as_itself_with_the_earlier_tensors_done(self):
        tensors, error = [torch.full((99,), i) for i in range(20)], KeyError("mine")

        def work(x):
            if x[0] == 7:
                raise error
            x.neg_()

        with self.assertRaises(KeyError) as caught:
            streamlab.pipeline(work, tensors)
        self.assertIs(caught.exception, error)
        firsts = [int(tensor[0]) for tensor in tensors]
        self.assertEqual(firsts, [-i if i < 7 else i for i in range(20)])

    def test_misuse_is_named_and_changes_nothing(self):
        one = torch.ones(2, dtype=torch.int32)
        for words, work, arguments, options in [
            ("is a str", torch.neg, [[one, "x"]], {}),
            ("is on meta", torch.neg, [[one, one.to("meta")]], {}),
            ("sparse", torch.neg, [[one, one.to_sparse()]], {}),
            ("2 tensors, and 1 outputs", torch.neg, [[one, one], [one]], {}),
            (
                "its output \\(3,\\)",
                torch.neg,
                [one, torch.ones(3)],
                {"elementwise": True},
            ),
            ("device_bytes is 5,", torch.neg, [one], {"device_bytes": 5}),
            ("result is torch.int64 of shape \\(\\)", torch.sum, [one], {}),
            ("result is torch.float32", lambda x: x / 2, [one], {}),
        ]:
            with self.assertRaisesRegex((TypeError, ValueError), words):
                streamlab.pipeline(work, *arguments, **options)
            self.assertEqual(one.tolist(), [1, 1])


class Budgets:
    def test_only_elementwise_work_gets_pieces(self):
        tensors, shapes = [torch.zeros(3), torch.zeros(200, 100)], []
        with self.assertRaisesRegex(ValueError, "tensors.1. needs 80000 .* is 65536"):
            streamlab.pipeline(lambda x: x.add_(1), tensors, **SMALL)
        self.assertFalse(tensors[0].any())
        streamlab.pipeline(lambda x: shapes.append(x.shape), tensors)
        self.assertEqual(shapes, [(3,), (200, 100)])


@unittest.skipUnless(torch.cuda.is_available(), "needs a GPU")
class PipelineGpuTest(Results, Budgets, unittest.TestCase):
    def host(self, tensor, pinned):
        return tensor.pin_memory() if pinned else tensor

    def test_results_are_right_with_each_stage_delayed_in_turn(self):
        # Other copies hold up a copy engine, since the prefetcher's streams are its own.
        far = torch.empty(1 << 26, dtype=torch.uint8, device="cuda")
        near, side = (
            torch.empty(1 << 26, dtype=torch.uint8).pin_memory(),
            torch.cuda.Stream(),
        )
        for stage in "upload", "work", "download":
            for pinned in False, True:

                def work(x, stage=stage):
                    if stage == "work":
                        torch.cuda._sleep(1_000_000)
                    else:
                        to, source = (far, near) if stage == "upload" else (near, far)
                        with torch.cuda.stream(side):
                            to.copy_(source, non_blocking=True)
                    x.mul_(3).add_(1)

                tags = torch.arange(3_000_000, dtype=torch.int32)
                tensors = self.host(tags.clone(), pinned).split(700_001)
                with torch.cuda.stream(torch.cuda.Stream()):
                    streamlab.pipeline(
                        work, tensors, elementwise=True, device_bytes=2 << 20
                    )
                self.assertTrue(torch.equal(torch.cat(tensors), tags * 3 + 1), stage)
        side.synchronize()

    def test_pieces_depend_on_the_memory_and_the_device_budget(self):
        for pinned, budget, pieces in [
            (False, 128, [8] * 3),
            (True, 128, [16, 8]),
            (True, 24, [6] * 4),
        ]:
            seen = []
            streamlab.pipeline(
                lambda x, seen=seen: seen.append(x.nbytes >> 20),
                torch.zeros(24 << 20, dtype=torch.uint8, pin_memory=pinned),
                elementwise=True,
                device_bytes=budget << 20,
            )
            self.assertEqual(seen, pieces)

    def test_it_follows_what_is_queued_on_the_current_stream(self):
        tensor, weight = torch.zeros(10).pin_memory(), torch.zeros(10, device="cuda")
        streamlab.pipeline(torch.neg, torch.zeros(1))
        torch.cuda._sleep(100_000_000)
        tensor.copy_(weight.fill_(2), non_blocking=True)
        streamlab.pipeline(lambda x: x * weight, tensor)
        self.assertEqual(tensor.tolist(), [4] * 10)

    def test_memory_stops_growing_and_is_given_back(self):
        streamlab.empty_cache()
        tensors, weight = [torch.ones(64, 64)] * 9, torch.eye(64, device="cuda")
        weight @ weight
        before, taken = torch.cuda.memory_allocated(), set()
        for _ in range(30):
            streamlab.pipeline(lambda x: x @ weight, tensors, device_bytes=1 << 20)
            taken.add(
                (torch.cuda.memory_reserved(), len(os.listdir("/proc/self/task")))
            )
        self.assertEqual(len(taken), 1)
        self.assertEqual(torch.cuda.memory_allocated(), before + (1 << 20))
        streamlab.empty_cache()
        self.assertEqual(torch.cuda.memory_allocated(), before)

    def test_ctrl_c_ends_it_before_the_rest_is_done(self):
        tensors = [torch.zeros(1 << 20) for _ in range(40)]

        def work(x):
            torch.cuda._sleep(100_000_000)
            x.add_(1)

        streamlab.pipeline(work, torch.zeros(1), device_bytes=8 << 20)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        with self.assertRaises(KeyboardInterrupt):
            streamlab.pipeline(work, tensors, device_bytes=8 << 20)
            time.sleep(5)
        done = [int(tensor.min()) for tensor in tensors]
        self.assertEqual(done, [int(tensor.max()) for tensor in tensors])
        self.assertEqual(done, sorted(done, reverse=True))
        self.assertEqual((done[0], done[-1]), (1, 0))
