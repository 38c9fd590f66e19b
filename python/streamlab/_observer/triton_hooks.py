"""These hooks show an observer the Triton kernels, which bypass PyTorch's dispatcher.

Both hooks are on private methods. If one moves, its kernels go unseen, which the
count of a graph's nodes reveals.
"""

import contextlib
import functools
import importlib
import importlib.util
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from unittest import mock

import torch

# A Launch takes a name, a function with its arguments, and the tensors that it writes,
# or None if it may touch anything.
Launch = Callable[[str, Callable[..., Any], Any, Any, list[Any] | None], Any]

# The operands of Inductor's templates for products and convolutions, and for attention.
_PRODUCT_OPERANDS = {"arg_A", "arg_B", "arg_X", "arg_W"}
_ATTENTION_OPERANDS = {"arg_Q", "arg_K", "arg_V"}


def read_only_arguments(names: Sequence[str], mutated: Sequence[str]) -> set[int]:
    """Returns the places of the arguments that one of Inductor's kernels can't write.

    A template may write arguments that aren't listed as mutated. FlexAttention's do so
    to their statistics, and to an `in_ptr` that holds the gradient of a bias.
    """
    is_simple = {name for name in names if name.startswith("arg_")} <= _PRODUCT_OPERANDS
    operands = _PRODUCT_OPERANDS | _ATTENTION_OPERANDS
    return {
        place
        for place, name in enumerate(names)
        if (name in operands or (is_simple and name.startswith("in_ptr")))
        and name not in mutated
    }


def _inductor_hook(run: Any, launch: Launch) -> Callable[..., Any]:
    def on_current_stream(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        return run(
            kernel, *args, stream=torch.cuda.current_stream().cuda_stream, **kwargs
        )

    def hook(kernel: Any, *args: Any, stream: int, **kwargs: Any) -> Any:
        call = functools.partial(on_current_stream, kernel)
        # A user's kernel inside a compiled function may follow pointers.
        if getattr(kernel, "custom_kernel", True):
            return launch(kernel.fn.__name__, call, args, kwargs, None)
        names = kernel.fn.arg_names
        mutated = getattr(kernel, "mutated_arg_names", names)
        only_read = read_only_arguments(names, mutated)
        written = [arg for place, arg in enumerate(args) if place not in only_read]
        return launch(kernel.fn.__name__, call, args, kwargs, written)

    return hook


def _jit_hook(run: Any, launch: Launch) -> Callable[..., Any]:
    def hook(kernel: Any, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(run, kernel)
        return launch(kernel.__name__, call, args, kwargs, None)

    return hook


def _on_this_thread(hook: Callable[..., Any], run: Any) -> Callable[..., Any]:
    thread = threading.get_ident()

    def choose(*args: Any, **kwargs: Any) -> Any:
        return (hook if threading.get_ident() == thread else run)(*args, **kwargs)

    return choose


@contextlib.contextmanager
def watching_triton(launch: Launch, all_threads: bool = False) -> Iterator[None]:
    """Passes this thread's kernels, or every thread's, to `launch`, which runs them."""
    hooks = (
        (
            "torch._inductor.runtime.triton_heuristics",
            "CachingAutotuner",
            _inductor_hook,
        ),
        ("triton.runtime.jit", "JITFunction", _jit_hook),
    )
    with contextlib.ExitStack() as stack:
        for module, name, make_hook in (
            hooks if importlib.util.find_spec("triton") else ()
        ):
            owner: Any = getattr(importlib.import_module(module), name, None)
            if hasattr(owner, "run"):
                hook = make_hook(owner.run, launch)
                hook = hook if all_threads else _on_this_thread(hook, owner.run)
                stack.enter_context(mock.patch.object(owner, "run", hook))
        yield
