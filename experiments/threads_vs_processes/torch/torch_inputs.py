"""Ways to give each instance of a user's job inputs of its own.

A job's inputs mean something, so a variation may break it. They are tried in order,
from the one that is least likely to.
"""

import random
import re
from collections.abc import Callable
from typing import Any

import torch

# A graph can't see Python's numbers and texts change, so arrays are tried first.
VARIATIONS = ("arrays", "floats", "arrays_boldly", "numbers", "letters")


def pinned_like(model: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    return x.pin_memory() if model.layout == torch.strided and model.is_pinned() else x


def _lowered(x: torch.Tensor, chance: torch.Tensor) -> torch.Tensor:
    """Returns whole numbers that still serve as indices, lengths or offsets.

    A value above 1 is drawn from between 1 and itself. Rows that rise still do, and
    keep their ends.
    """
    wide = x.long()
    drawn = torch.where(wide > 1, 1 + (chance * wide).long().minimum(wide - 1), wide)
    if x.dim() > 0 and (wide.diff() >= 0).all() and wide.diff().any():
        drawn = drawn.sort().values
        drawn[..., 0], drawn[..., -1] = wide[..., 0], wide[..., -1]
        drawn = drawn.cummax(-1).values
    return drawn


def _varied_tensor(x: torch.Tensor, variation: str, number: int) -> torch.Tensor:
    is_float = x.is_floating_point() or x.is_complex()
    is_dense = x.layout == torch.strided and not (x.is_nested or x.is_quantized)
    if not is_float and (variation == "floats" or not is_dense):
        return x
    values = x.detach()
    if is_float and (variation != "arrays_boldly" or not is_dense):
        wide = values if x.element_size() > 1 else values.float()
        varied = (wide * (8 / (9 + number))).to(x.dtype)
    else:
        generator = torch.Generator().manual_seed(number)
        chance = torch.rand(x.shape, generator=generator).to(x.device)
        if variation != "arrays_boldly":
            drawn = _lowered(values, chance)
        elif is_float:
            wide = values if x.element_size() > 1 else values.float()
            drawn = torch.where(wide == 0, chance, wide * chance)
        else:  # From 0 up to the value, or up to 1.
            most = values.long().clamp(min=1)
            drawn = (chance * (most + 1)).long().minimum(most)
        varied = torch.empty_like(values).copy_(drawn)
    return pinned_like(x, varied).requires_grad_(x.requires_grad)


def _varied_text(text: str, variation: str, number: int) -> str:
    if variation == "letters":
        return re.sub(
            r"[^\W\d_](?=[\W\d_]*$)", chr(ord("a") + number % 26), text, count=1
        )
    chance = random.Random(number)
    return re.sub("[2-9]", lambda digit: str(chance.randint(1, int(digit[0]))), text)


def varier(variation: str, number: int) -> Callable[[Any], Any]:
    """Returns the function that varies one input for the instance with that number."""

    def vary(x: Any) -> Any:
        if variation in ("numbers", "letters"):
            if type(x) is str:
                return _varied_text(x, variation, number)
            if type(x) is bytes:
                return vary(x.decode("latin-1")).encode("latin-1")
            if variation == "numbers" and type(x) in (int, float):
                return x + 1 + number
        elif variation != "none":
            if isinstance(x, torch.Tensor):
                return _varied_tensor(x, variation, number)
            if type(x).__name__ == "ndarray" and x.dtype.kind in "biufc":
                return vary(torch.tensor(x.copy())).numpy()
        return x

    return vary
