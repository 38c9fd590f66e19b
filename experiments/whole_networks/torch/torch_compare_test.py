import math
import unittest
from unittest import mock

import streamlab_peer as peer
import torch
import torch_models
from torch import nn
from torch_compare import distance, verify

CPU = torch.device("cpu")


class DistanceTest(unittest.TestCase):
    def test_it_is_a_share_of_the_norm_or_of_the_whole_numbers(self):
        self.assertEqual(distance(torch.tensor([3.0, 5]), torch.tensor([3.0, 4])), 0.2)
        self.assertEqual(distance(torch.tensor([3, 5]), torch.tensor([3, 4])), 0.5)

    def test_a_fill_hides_no_error_and_a_new_nan_is_wrong(self):
        for fill in (-math.inf, math.nan, torch.finfo(torch.float32).min):
            right = torch.tensor([fill, 2])
            self.assertEqual(distance(torch.tensor([fill, 3]), right), 0.5)
        self.assertEqual(distance(torch.tensor([math.nan]), torch.ones(1)), math.inf)


class VerifyTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)

    def assert_wrong(self, fn, job):
        self.assertRaises(peer.WrongResult, verify, fn, job, is_compiled=True)

    def test_inference_must_read_its_input(self):
        job = torch_models.inference("dilated", 1, CPU)
        self.assertEqual(verify(job.eager(), job, False)[0], 0)
        self.assert_wrong(lambda x: job.eager()(*job.inputs), job)
        self.assert_wrong(lambda x: 0 * job.eager()(x), job)

    def test_a_training_step_must_read_its_input_and_move_the_weights(self):
        job = torch_models.training("small_cnns", 1, CPU)
        step = job.eager()
        self.assertEqual(verify(step, job, False)[0], 0)
        self.assert_wrong(lambda x, labels: step(*job.inputs), job)

        def without_update(*inputs):
            with mock.patch("torch.optim.SGD.step"):
                return step(*inputs)

        self.assert_wrong(without_update, job)

    def test_a_large_last_gradient_hides_neither_the_input_nor_an_error(self):
        network = nn.Sequential(
            *(nn.Conv2d(3, 512, 3), nn.BatchNorm2d(512), nn.ReLU()),
            *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)),
        )
        models = {
            "wide": lambda n: torch_models.Model(network, torch.randn(n, 3, 8, 8))
        }
        for batch in 2, 4, 8:
            with mock.patch.dict(torch_models.MODELS, models):
                job = torch_models.training("wide", batch, CPU)
            step = job.eager()
            self.assertEqual(verify(step, job, False)[0], 0)

            def without_early_gradients(*inputs, step=step):
                losses = step(*inputs)
                for weight in network[:-1].parameters():
                    weight.grad.zero_()
                return losses

            self.assert_wrong(without_early_gradients, job)

    def test_a_users_job_may_be_random_or_keep_state(self):
        calls = torch.zeros(())
        for fn in (torch.nn.Dropout(), lambda x: x + calls.add_(0.01)):
            job = torch_models.users_job(fn, (torch.randn(64),))
            self.assertIn("on two inputs", verify(fn, job, False)[1])
            self.assert_wrong(lambda x, fn=fn, job=job: fn(*job.inputs), job)

    def test_it_says_when_it_could_not_vary_the_result(self):
        job = torch_models.users_job(torch.neg, (torch.arange(4),))
        self.assertIn("don't tell", verify(torch.neg, job, False)[1])
        self.assert_wrong(torch.abs, job)
