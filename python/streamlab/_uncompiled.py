"""This module keeps torch.compile out of a function that compiled code may call."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch._C._dynamo import eval_frame

Function = TypeVar("Function", bound=Callable[..., Any])


def never_compiled(function: Function) -> Function:
    """Marks a function, so that it and all that it calls run as they were written.

    torch.compiler.disable would take seconds to import Dynamo, and slow each call.
    """
    skip = eval_frame._FrameAction.SKIP
    strategy = eval_frame._FrameExecStrategy(skip, skip)
    eval_frame.set_code_exec_strategy(function.__code__, strategy)
    vars(function)["_torchdynamo_disable"] = True  # Nor may a caller's trace enter it.
    return function
