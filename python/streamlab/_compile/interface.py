"""An Interface says what the arguments and the results of one of Inductor's graphs are for."""

import operator
from dataclasses import dataclass
from typing import Any

import torch

# Attention returns these for its backward pass, and leaves them unset with no dropout.
_SEEDS = ("philox_seed", "philox_offset", "rng_state", "unused", "debug_attn_mask")
_READS_SEEDS_ON_HOST = (
    "_scaled_dot_product_efficient_attention_backward",
    "_efficient_attention_backward",
)


@dataclass(frozen=True)
class Interface:
    """An Interface has what a piece must know about its graph.

    Attributes:
        name: Which pass of which function it is, for its report.
        weights: The places of the arguments that are expected to stay where they are,
            as parameters and buffers do.
        written: The places of the arguments that it changes.
        returned: How many of its first results reach the caller, if the rest are only
            saved for the backward pass. Otherwise it is None.
        unset_results: The places of the results that may hold any values.
        host_seeds: The places of the arguments that must be on the device under capture,
            and on the host otherwise.
    """

    name: str
    written: tuple[int, ...]
    weights: tuple[int, ...] = ()
    returned: int | None = None
    unset_results: frozenset[int] = frozenset()
    host_seeds: tuple[int, ...] = ()


def describe(
    module: torch.fx.GraphModule, function: str, options: dict[str, Any]
) -> Interface:
    """`options` are those that Inductor gives its inner compiler."""
    arguments = module.graph.find_nodes(op="placeholder")
    written = tuple(i for i, node in enumerate(arguments) if _is_written(node))
    if options.get("is_backward"):
        seeds = tuple(i for i, node in enumerate(arguments) if _is_host_seed(node))
        return Interface(f"the backward pass of {function}", written, host_seeds=seeds)
    weights = tuple(options.get("static_input_idxs", ()))
    if options.get("is_inference"):
        return Interface(f"the inference pass of {function}", written, weights)
    metadata = torch._guards.TracingContext.get().fw_metadata
    returned = metadata.num_forward + len(metadata.tokens)
    results = module.graph.find_nodes(op="output")[0].args[0]
    unset = frozenset(i for i, node in enumerate(results) if _is_seed(node))
    return Interface(
        f"the forward pass of {function}", written, weights, returned, unset
    )


def _is_written(argument: torch.fx.Node) -> bool:
    """The graph is functional, apart from the copies into its arguments at its end."""
    copy = torch.ops.aten.copy_.default
    return any(x.target is copy and x.args[0] is argument for x in argument.users)


def _is_seed(node: Any) -> bool:
    if getattr(node, "target", None) is not operator.getitem:
        return False
    source, index = node.args
    schema = getattr(source.target, "_schema", None)
    return bool(
        schema and "attention" in schema.name and schema.returns[index].name in _SEEDS
    )


def _is_host_seed(argument: torch.fx.Node) -> bool:
    for user in argument.users:
        if getattr(user.target, "_opname", "") in _READS_SEEDS_ON_HOST:
            names = (parameter.name for parameter in user.target._schema.arguments)
            given = {**dict(zip(names, user.args)), **user.kwargs}
            if given.get("dropout_p") and any(given.get(x) is argument for x in _SEEDS):
                return True
    return False
