"""Shows a recorder the Triton kernels, which bypass PyTorch's dispatcher.

Both hooks are on private methods. If one moves, its kernels go unseen, which the
count of a graph's nodes reveals.
"""

import contextlib
import functools
import sys
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import torch

# Takes a name, a function with its arguments, and the tensors that it writes,
# or None if it may touch anything.
Launch = Callable[[str, Callable[..., Any], Any, Any, list[Any] | None], Any]


def _inductor_hook(run: Any, launch: Launch) -> Callable[..., Any]:
    def on_current_stream(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        return run(
            kernel, *args, stream=torch.cuda.current_stream().cuda_stream, **kwargs
        )

    def hook(kernel: Any, *args: Any, stream: int, **kwargs: Any) -> Any:
        names = getattr(kernel.fn, "arg_names", ())
        mutated = getattr(kernel, "mutated_arg_names", names)
        only_read = {
            place
            for place, name in enumerate(names)
            if name.startswith(("in_ptr", "arg_")) and name not in mutated
        }
        written = [arg for place, arg in enumerate(args) if place not in only_read]
        call = functools.partial(on_current_stream, kernel)
        # A user's kernel inside a compiled function may follow pointers.
        if getattr(kernel, "custom_kernel", True):
            return launch(kernel.fn.__name__, call, args, kwargs, None)
        return launch(kernel.fn.__name__, call, args, kwargs, written)

    return hook


def _jit_hook(run: Any, launch: Launch) -> Callable[..., Any]:
    def hook(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(run, kernel)
        return launch(kernel.__name__, call, args, kwargs, None)

    return hook


@contextlib.contextmanager
def watching_triton(launch: Launch) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for module, name, make_hook in (
            (
                "torch._inductor.runtime.triton_heuristics",
                "CachingAutotuner",
                _inductor_hook,
            ),
            ("triton.runtime.jit", "JITFunction", _jit_hook),
        ):
            # The warm-up has imported what the function needs.
            owner: Any = getattr(sys.modules.get(module), name, None)
            if hasattr(owner, "run"):
                hook = make_hook(owner.run, launch)
                stack.enter_context(mock.patch.object(owner, "run", hook))
        yield
