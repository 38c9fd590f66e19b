"""A Call is a function with its arguments, ready for trial calls."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch

from .._errors import NotRepeatable
from .._flatten import Outcome, Own, flatten, flatten_outcome, take_apart
from .._forms import FOREIGN, REGISTERED
from .._structure import Node
from .._tensors import Layout, is_plain, strided_copy
from .objects import Pinned
from .reach import Reach
from .values import are_equal


class Call:
    """A Call calls a function with the same arguments each time.

    Each call gets new containers and objects, so that none sees what another did to them,
    and the caller's own stay as they are.

    Attributes:
        tensors: The tensors among the arguments that `is_input` accepts, in order and
            with any repeats. The others count as the function's own.
        variation: What a call did to the arguments that a graph couldn't, if anything.
        last_objects: The class of each object that the last call was given, by its id.
        pinned: The objects for which no equal one can stand.
    """

    def __init__(
        self,
        fn: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        is_input: Callable[[Any], bool] = torch.is_tensor,
        own: dict[int, type] | None = None,
    ) -> None:
        """`own` is as for `flatten`. A Call adds to it, which may change how the
        arguments are flattened."""
        self._fn, self._arguments = fn, (tuple(args), kwargs)
        self._is_input, self._own = is_input, {} if own is None else own
        self.last_objects: Own = {}
        self._take_arguments_apart()

    def _take_arguments_apart(self) -> None:
        walk = take_apart(self._arguments, self._own)
        self._leaves, self._originals = walk.leaves, walk.nodes
        self._structure, self.variation = walk.structure(), ""
        self._are_inputs = list(map(self._is_input, self._leaves))
        self.tensors = list(itertools.compress(self._leaves, self._are_inputs))
        # These are made once, so that making them is none of the function's operators.
        self._was_read: list[str] = []
        self._opaque = {
            number: _Unreadable(node.header, self._was_read)
            if node.form is FOREIGN
            else node.form.build(None, node.header, ())
            for number, node in enumerate(self._structure.nodes)
            if node.form.is_opaque
        }
        kept = self._structure.kept
        # So that no later call has to find out again that one is too large to copy.
        self._own.update({id(value): type(value) for value in kept})
        forms = {node.form: None for node in self._structure.nodes}
        self.pinned = Pinned(kept, [f.kind for f in forms if f.is_object and f.kind])
        others = [x for x, given in zip(self._leaves, self._are_inputs) if not given]
        # A Reach follows this.
        self.__wrapped__ = functools.partial(self._fn, *others, self.pinned)

    def shared_tensors(self) -> list[torch.Tensor]:
        """Those of the caller's own tensors that the function gets."""
        return self.tensors

    def trial(self) -> contextlib.AbstractContextManager[None]:
        """The context of each call in a rehearsal."""
        return contextlib.nullcontext()

    def note_own(self, reach: Reach) -> None:
        """Notes what the function reaches by itself, which `reach` has found.

        From then on, it gets such an argument itself, and no copy. `reach` is extended
        to what that argument holds.
        """
        while True:
            objects = reach.objects()
            self._own.update(objects)
            if not any(id(node) in objects for node in self._originals):
                return
            if flatten(self._arguments, self._own)[1] == self._structure:
                return
            self._take_arguments_apart()
            reach.add(self.__wrapped__)

    def __call__(self) -> Any:
        """`outcome` takes the result apart."""
        given = iter(self.tensors)
        leaves = [
            next(given) if new else x for x, new in zip(self._leaves, self._are_inputs)
        ]
        self._nodes = self._structure.make_nodes(leaves, self._opaque)
        self._before = list(map(_contents, self._structure.nodes, self._nodes))
        self._properties = list(map(_properties, self.tensors))
        args, kwargs = self._nodes[0]
        try:
            result = call_function(self._fn, args, kwargs)
        except TypeError as error:
            if _Unreadable.__name__ not in str(error):  # An extension names the class.
                raise
            raise NotRepeatable(_reads("an extension's object")) from error
        if self._was_read:  # The function has caught the error.
            raise NotRepeatable(self._was_read[0])
        return result

    def outcome(self, result: Any, own: Own) -> Outcome:
        """Returns all that the last call gave, and notes any variation.

        `own` has the objects that the function could reach when that call began.
        """
        nodes, before, self._nodes, self._before = self._nodes, self._before, [], []
        changed = {}
        self.last_objects = {
            id(value): type(value)
            for node, value in zip(self._structure.nodes, nodes)
            if node.form.is_object and (node.form.new or node.form.is_opaque)
        }
        for number, node in enumerate(self._structure.nodes):
            header, children = _contents(node, nodes[number])
            old_header, old_children = before[number]
            if header == old_header and _are_same(children, old_children):
                continue
            if not node.is_in_object or id(self._originals[number]) in own:
                self.variation = (
                    "The function changes a list or a dict that it is given. Have it "
                    "change a copy."
                )
            elif node.form.new is None:
                self.variation = (
                    f"The function changes a {type(nodes[number]).__name__} that it is "
                    "given. Have it change a copy."
                )
            else:
                changed[number] = node.form
        if self._properties != list(map(_properties, self.tensors)):
            self.variation = self.variation or (
                "The function changes an input's shape, its .data or its attributes. "
                "Have it change a view, such as x.detach()."
            )
        return flatten_outcome(result, own, nodes, changed)


class _Unreadable:
    """Takes the place of an extension's object in an argument, and raises if it is used.

    A graph serves calls that have other such objects, so it mustn't depend on this one.
    """

    def __init__(self, kind: type, was_read: list[str]) -> None:
        object.__setattr__(self, "state", (f"the {kind.__name__}", was_read))

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        name, was_read = object.__getattribute__(self, "state")
        was_read.append(_reads(name))
        raise NotRepeatable(was_read[-1])


# Python looks these up on the class. Any that is missing raises a TypeError that names it.
for _name in (
    *("getattribute", "setattr", "delattr", "bool", "eq", "ne", "hash", "repr"),
    *("len", "iter", "contains", "getitem", "setitem", "index", "float"),
):
    setattr(_Unreadable, f"__{_name}__", _Unreadable.refuse)


def _reads(name: str) -> str:
    return (
        f"The function uses {name} inside an argument, which can't be compared between "
        "calls. Pass what it needs from that as a tensor or a plain value."
    )


def _contents(node: Node, value: Any) -> tuple[Any, tuple[Any, ...]]:
    """What the function could change about one node of its arguments."""
    form = node.form
    if form is REGISTERED:  # Its functions may make new containers each time.
        header, children = form.parts(value)
        leaves, structure = flatten(children)
        return (header, structure), tuple(leaves)
    if not (form.new or form.is_object):
        return None, ()
    header, children = form.parts(value)
    return header, tuple(children)


def _are_same(new: tuple[Any, ...], old: tuple[Any, ...]) -> bool:
    return len(new) == len(old) and all(map(are_equal, new, old))


class CopiedCall(Call):
    """Works on its own copies of the tensors, as a graph must.

    Each trial call gets new ones, so that it shows if the function keeps an input.
    """

    def shared_tensors(self) -> list[torch.Tensor]:
        return []

    def trial(self) -> contextlib.AbstractContextManager[None]:
        self.tensors = private_copies(self.tensors)
        return super().trial()


def call_function(fn: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """Calls the user's function.

    Errors look for this frame, which is the last before the user's code.
    """
    # A cast that the caller's autocast has cached would be fixed in a graph.
    torch.clear_autocast_cache()
    try:
        return fn(*args, **kwargs)
    finally:
        torch.clear_autocast_cache()


def private_copies(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Returns a copy of each tensor.

    They have the same strides, and a tensor that is given twice is copied once.
    """
    copies = {}
    with torch.inference_mode(False), torch.no_grad():
        for key, tensor in {id(tensor): tensor for tensor in tensors}.items():
            if not is_plain(tensor) or tensor.is_conj() or tensor.is_neg():
                raise NotRepeatable(
                    "An input is a sparse, nested, conjugated or wrapped tensor. Pass "
                    "ordinary tensors."
                )
            copies[key] = strided_copy(tensor).requires_grad_(tensor.requires_grad)
    return [copies[id(tensor)] for tensor in tensors]


def is_only_values(tensor: torch.Tensor) -> bool:
    """Whether a copy can stand for it: it has no gradient, hook or attribute."""
    return not (
        isinstance(tensor, torch.nn.Parameter)
        or ((tensor.is_leaf or tensor.retains_grad) and tensor.grad is not None)
        or tensor._backward_hooks
        or _attributes(tensor)
    )


def _attributes(tensor: torch.Tensor) -> list[str]:
    return [name for name in vars(tensor) if "_dynamo" not in name]


def _properties(tensor: torch.Tensor) -> tuple[Any, ...]:
    # Writing into an input may make it part of autograd's graph, which is no matter.
    return (
        Layout.of(tensor),
        tensor.requires_grad and tensor.is_leaf,
        _attributes(tensor),
    )
