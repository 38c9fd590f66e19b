"""This module keeps torch.compile from compiling a hook that runs inside compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch._dynamo.eval_frame import skip_code

Result = TypeVar("Result")


def call_uncompiled(function: Callable[..., Result], *args: Any) -> Result:
    """Calls it with torch.compile off. The caller's own code needs `skip_code`."""
    callback = torch._C._dynamo.eval_frame.set_eval_frame(None)
    try:
        return function(*args)
    finally:
        torch._C._dynamo.eval_frame.set_eval_frame(callback)


skip_code(call_uncompiled.__code__)
