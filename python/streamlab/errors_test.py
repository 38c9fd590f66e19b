import unittest
from unittest import mock

import torch
import torch.nn.functional as F

from streamlab._errors import capture_error

COPY = "Cannot copy between CPU and CUDA tensors during CUDA graph capture"


class CaptureErrorTest(unittest.TestCase):
    def explain(self, operator, fn):
        """Returns the message for `fn`, whose operator copies to the host."""
        with mock.patch.object(torch, operator, side_effect=RuntimeError(COPY)):
            try:
                fn(torch.eye(2))
            except RuntimeError as error:
                return str(capture_error(error))
        self.fail("The function did not call the operator.")

    def test_a_copy_inside_grouped_mm_gets_that_operators_cure(self):
        message = self.explain("_grouped_mm", lambda x: F.grouped_mm(x, x))
        self.assertRegex(message, r"errors_test.py:\d+ `.*Use bfloat16")

    def test_a_copy_inside_another_operator_gets_the_general_cure(self):
        message = self.explain("relu", lambda x: F.relu(x))
        self.assertRegex(message, r"errors_test.py:\d+ `.*pageable memory")
