"""`backend` compiles each of Dynamo's graphs with Inductor, and makes pieces of the result."""

import itertools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._functorch.config
import torch.compiler.config
from torch._inductor import list_mode_options
from torch._inductor.compile_fx import compile_fx, compile_fx_inner
from torch._inductor.utils import get_donated_idxs

from .._report import Report
from .interface import describe
from .piece import Piece

_INDUCTOR_OPTIONS = {
    "allow_buffer_reuse": False,  # A buffer that is used twice would order its users.
    "triton.cudagraphs": False,
}

_pieces = weakref.WeakValueDictionary[int, Piece]()
_numbers = itertools.count()


def backend(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    mode: str | None = None,
    options: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """This is what `torch.compile(model, backend="streamlab")` calls for each graph.

    `mode` and `options` are Inductor's. A mode's own CUDA graphs are left out.
    """
    given = {name.replace("-", "_"): value for name, value in (options or {}).items()}
    patches = {
        **(list_mode_options(mode) if mode else {}),
        **given,
        **_INDUCTOR_OPTIONS,
    }
    # Dynamo calls one of PyTorch's own modules through a wrapper, whose name says nothing.
    traced = torch._guards.TracingContext.get().traced_code
    code = next((x for x in traced if "_dynamo" not in x.co_filename), traced[0])
    function = f"{code.co_name} ({code.co_filename}:{code.co_firstlineno})"
    forward: Piece | None = None

    def compile_piece(module: torch.fx.GraphModule, inputs: Any, **kwargs: Any) -> Any:
        nonlocal forward
        interface = describe(module, function, kwargs)  # Compiling changes the module.
        # Inductor's cache doesn't tell code that overwrites the saved activations from
        # code that keeps them, which a second backward pass needs.
        tag = f"{torch.compiler.config.cache_key_tag} {get_donated_idxs()}"
        with torch.compiler.config.patch(cache_key_tag=tag):
            compiled = compile_fx_inner(module, inputs, **kwargs)
        if hasattr(compiled, "current_callable"):  # One with no operators has none.
            is_backward = kwargs.get("is_backward")
            piece = Piece(
                compiled.current_callable, interface, forward if is_backward else None
            )
            compiled.current_callable = _pieces[next(_numbers)] = piece
            forward = forward if is_backward else piece
        return compiled

    # That cache would skip `compile_piece`. Inductor's own cache still serves it.
    with torch._functorch.config.patch(
        enable_autograd_cache=False, enable_remote_autograd_cache=False
    ):
        compiled: Callable[..., Any] = compile_fx(
            graph, example_inputs, compile_piece, patches
        )
    return compiled


def reports() -> list[Report]:
    """Returns the report of each piece that the backend has compiled, from the first.

    Each is of the piece's latest call. `torch.compiler.reset()` discards the pieces.
    """
    return [piece.report() for piece in list(_pieces.values())]
