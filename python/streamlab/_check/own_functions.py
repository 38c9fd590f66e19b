"""Under a check, streamlab's own functions do their jobs in the plainest way.

Their streams and waits are made out of PyTorch's sight, and are proved elsewhere. What
the check is for is the user's code inside and around them.
"""

import functools
from collections.abc import Iterator
from typing import Any

import torch

from .. import _parallelize, _pipeline, _prefetch
from .._patches import Patches
from .._report import Report
from .._transfer.batch import replace_leaves
from .._transfer.options import Options


def run_plainly(patches: Patches) -> None:
    def set_up(fast: Any, fn: Any, *_: Any, **__: Any) -> None:
        fast.__wrapped__ = fn
        fast.report = Report.of_plain_calls("streamlab check must see each operator.")

    def call(fast: Any, /, *args: Any, **kwargs: Any) -> Any:
        return fast.__wrapped__(*args, **kwargs)

    def batches(original: Any, options: Options, *args: Any) -> Iterator[Any]:
        def move(value: Any) -> Any:
            can_move = callable(getattr(type(value), "to", None))
            return value.to(options.device) if can_move else value

        return map(functools.partial(replace_leaves, move), original(options, *args))

    def apply(original: Any, work: Any, x: torch.Tensor, *args: Any) -> Any:
        return original(work, x.cuda(), *args)

    patches.set(_parallelize, "GpuBackend", lambda *_: None)
    patches.set(_parallelize.Parallelized, "__init__", set_up)
    patches.set(_parallelize.Parallelized, "__call__", call)
    patches.set(Options, "on_gpu", False)
    patches.wrap(_prefetch, "_batches", batches)
    patches.wrap(_pipeline, "_apply", apply)
