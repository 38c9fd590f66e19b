"""This module takes nested arguments and results apart, into leaves and a Structure.

Outside any object, whatever isn't a node is a leaf. Inside one only tensors are, and the
rest belongs to the structure:

- A constant is compared by value. So are a NumPy array, and a tensor on the host in a
  value whose other tensors are on a GPU, as a PackedSequence's `batch_sizes` is.
- Of an extension's object only the class is compared, so nothing may look into it.
- Anything else, such as a module or a function, is kept: it stays the very same object.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch.utils._pytree import SUPPORTED_NODES

from ._forms import (
    ARRAY,
    FOREIGN,
    FORMS,
    HOST_TENSOR,
    REGISTERED,
    Attributes,
    Form,
    is_foreign,
)
from ._state.values import is_a, is_constant, numpy_type
from ._structure import (
    AGAIN,
    END,
    GIVEN,
    LEAF,
    UPDATE,
    Constant,
    Kept,
    Node,
    Structure,
    StructureWithArguments,
)
from ._tensors import is_plain

# The class of each object that a function reaches by itself, by the object's id. No copy
# can stand for such an object, so it is kept. An entry that outlives its object does no
# harm, since any object may be kept. The class `object` stands for any.
Own = Mapping[int, type]

_NONE_OWN: Own = {}
_NONE_GIVEN: Mapping[int, int] = {}
_Tensor, _TUPLE = torch.Tensor, FORMS[tuple]
_get_attribute = object.__getattribute__
# Two values of one of these classes are the same if they are equal.
_ATOMS = frozenset((type(None), bool, int, str, bytes, torch.dtype, torch.device))
# An object that needs more than these is no batch, and is kept.
_MOST_TOKENS = 20_000
_MOST_BYTES = 1 << 20


class _TooLarge(Exception):
    pass


class Walk:
    """A Walk collects the leaves, the nodes and the tokens of a value.

    The card idles during the walk of a call's arguments. So its two loops have shortcuts
    for the commonest nodes, which give the same tokens as their forms would.
    """

    __slots__ = (
        "_given",
        "_has_host_tensors",
        "_host_is_data",
        "_limit",
        "_numbers",
        "_own",
        "leaves",
        "nodes",
        "tokens",
    )

    def __init__(self, own: Own, host_is_data: bool) -> None:
        self.leaves: list[Any] = []
        self.nodes: list[Any] = []
        self.tokens: list[Any] = []
        self._numbers: dict[int, int] = {}  # Of the nodes that may be met again, by id.
        self._own, self._host_is_data = own, host_is_data
        self._has_host_tensors = False
        self._given = _NONE_GIVEN

    def structure(self) -> Structure:
        return Structure(self.tokens, len(self.leaves))

    def _add_outer(self, values: Iterable[Any]) -> None:
        """Adds values that are outside any object."""
        tokens, leaves = self.tokens, self.leaves
        for value in values:
            kind = type(value)
            if kind is _Tensor or kind in _ATOMS:
                leaves.append(value)
                tokens.append(LEAF)
            elif kind is tuple:
                self.nodes.append(value)
                tokens += _TUPLE, None
                if value:
                    self._add_outer(value)
                tokens.append(END)
            elif (form := FORMS[kind]) is None and kind not in SUPPORTED_NODES:
                leaves.append(value)
                tokens.append(LEAF)
            elif form is None or form.is_object:
                self._add_outermost_object(value)
            elif form.new and id(value) in self._numbers:
                tokens += AGAIN, self._numbers[id(value)]
            else:
                if form.new:
                    self._numbers[id(value)] = len(self.nodes)
                self.nodes.append(value)
                header, children = form.parts(value)
                tokens += form, header
                if children:
                    self._add_outer(children)
                tokens.append(END)

    def _add_outermost_object(self, value: Any) -> None:
        mark = self._mark()
        self._limit = len(self.tokens) + _MOST_TOKENS
        try:
            self._add_inner((value,))
        except (_TooLarge, RecursionError):
            self._go_back(mark)
            self.tokens.append(Kept(value))

    def _add_inner(self, values: Iterable[Any]) -> None:
        tokens = self.tokens
        for value in values:
            kind = type(value)
            if kind in _ATOMS:
                tokens.append(kind)
                tokens.append(value)
            elif kind is _Tensor and not (value.is_cpu and self._host_is_data):
                self.leaves.append(value)
                tokens.append(LEAF)
            elif (
                type(form := FORMS[kind]) is Attributes
                and (key := id(value)) not in self._numbers
                and key not in self._own
                and key not in self._given
                and kind not in SUPPORTED_NODES
            ):
                self._numbers[key] = len(self.nodes)
                self.nodes.append(value)
                table = _get_attribute(value, "__dict__")
                tokens.append(form)
                tokens.append(tuple(table))
                self._add_inner(table.values())
                tokens.append(END)
                if len(tokens) > self._limit:
                    raise _TooLarge
            else:
                self._add_other(value, form)

    def _add_other(self, value: Any, form: Form | None) -> None:
        key = id(value)
        if key in self._numbers:
            self.tokens += AGAIN, self._numbers[key]
        elif form is None:
            self._add_formless(value)
        elif form.is_object and self._own.get(key) in (form.kind, object):
            self.tokens.append(Kept(value))
        elif form.kind in SUPPORTED_NODES and form.is_object:
            self._add_registered(value, form)
        else:
            self._add_node(value, form)

    def _add_node(
        self, value: Any, form: Form, add: Callable[[Any], None] | None = None
    ) -> None:
        # Whether two tuples are one is no matter, and no cycle has only such nodes.
        if form.new or form.is_opaque:
            self._numbers[id(value)] = len(self.nodes)
        self.nodes.append(value)
        header, children = form.parts(value)
        tokens = self.tokens
        if len(tokens) + len(children) > self._limit:
            raise _TooLarge
        tokens += form, header
        (add or self._add_inner)(children)
        tokens.append(END)

    def _add_registered(self, value: Any, form: Form) -> None:
        """A class's registered functions may drop attributes, so they come second."""
        mark = self._mark()
        self._add_node(value, form)
        if not is_a(value, dict) and self._has_unknowns(self.tokens[mark[0] :]):
            self._go_back(mark)
            self._add_node(value, REGISTERED)

    def _has_unknowns(self, tokens: list[Any]) -> bool:
        return any(
            token is FOREIGN
            or (type(token) is Kept and not self._is_lasting(token.value))
            for token in tokens
        )

    def _is_lasting(self, value: Any) -> bool:
        return self._is_own(value) or is_a(value, type)

    def _is_own(self, value: Any) -> bool:
        return self._own.get(id(value)) is type(value)

    def _add_formless(self, value: Any) -> None:
        kind = type(value)
        if kind is float or is_constant(value):
            self.tokens.append(Constant(value))
        elif issubclass(kind, _Tensor):
            if kind is _Tensor and _is_host_data(value):
                self._has_host_tensors = True
                self._add_array(value, HOST_TENSOR)
            else:
                self.leaves.append(value)
                self.tokens.append(LEAF)
        elif self._is_own(value):
            self.tokens.append(Kept(value))
        elif kind in SUPPORTED_NODES:
            self._add_node(value, REGISTERED)
        elif kind is numpy_type("ndarray") and not value.dtype.hasobject:
            self._add_array(value, ARRAY)
        else:
            self._add_unknown(value)

    def _add_array(self, value: Any, form: Form) -> None:
        if value.nbytes > _MOST_BYTES:
            raise _TooLarge
        self._add_node(value, form)

    def _add_unknown(self, value: Any) -> None:
        if is_foreign(type(value)):
            self._add_node(value, FOREIGN)
        else:
            self.tokens.append(Kept(value))

    def _mark(self) -> tuple[int, int, int]:
        return len(self.tokens), len(self.leaves), len(self.nodes)

    def _go_back(self, mark: tuple[int, int, int]) -> None:
        tokens, leaves, nodes = mark
        self._numbers = {k: n for k, n in self._numbers.items() if n < nodes}
        del self.tokens[tokens:], self.leaves[leaves:], self.nodes[nodes:]


def _is_host_data(tensor: torch.Tensor) -> bool:
    return is_plain(tensor) and not (
        tensor.requires_grad or tensor.is_conj() or tensor.is_neg() or vars(tensor)
    )


class _ResultWalk(Walk):
    """A walk of a result, whose leaves are all tensors and constants."""

    __slots__ = ("uses_arguments",)

    def __init__(self, own: Own, given: Sequence[Any]) -> None:
        super().__init__(own, host_is_data=True)
        # Python shares one empty tuple between the arguments and everything else.
        self._given = {
            id(x): n for n, x in enumerate(given) if type(x) is not tuple or x
        }
        self._limit, self.uses_arguments = 1 << 62, False

    def _add_outer(self, values: Iterable[Any]) -> None:
        for value in values:
            form, key = FORMS[type(value)], id(value)
            if is_constant(value):
                self.leaves.append(value)
                self.tokens.append(LEAF)
            elif (
                form is None
                or form.is_object
                or any(
                    key in known for known in (self._numbers, self._given, self._own)
                )
            ):
                self._add_inner((value,))
            else:
                self._add_node(value, form, self._add_outer)

    def add_update(self, number: int, value: Any, form: Form) -> None:
        header, children = form.parts(value)
        self.tokens += UPDATE, number, form, header
        self._add_inner(children)
        self.tokens.append(END)
        self.uses_arguments = True

    def _add_other(self, value: Any, form: Form | None) -> None:
        if id(value) in self._given:
            self.tokens += GIVEN, self._given[id(value)]
            self.uses_arguments = True
        elif is_a(value, _Tensor):
            self.leaves.append(value)
            self.tokens.append(LEAF)
        elif form and form.new and self._is_own(value):
            self.tokens.append(Kept(value))
        else:
            super()._add_other(value, form)

    def _add_array(self, value: Any, form: Form) -> None:
        base = value
        while type(base) is type(value) and base.base is not None:
            base = base.base
        if type(base) is type(value):
            self._add_node(value, form)
        else:  # Its memory may be a tensor's.
            self._add_unknown(value)

    def _add_unknown(self, value: Any) -> None:
        self.tokens.append(Kept(value))


class Outcome(NamedTuple):
    """What a call returned, and what it stored in its arguments.

    The structure's `unflatten` gives an Unfinished if it needs the arguments.
    """

    leaves: list[Any]
    structure: Structure
    num_returned: int  # The leaves after these were only stored in arguments.


def take_apart(value: Any, own: Own = _NONE_OWN) -> Walk:
    walk = Walk(own, True)
    walk._add_outer((value,))
    if walk._has_host_tensors and all(
        x.is_cpu for x in walk.leaves if is_a(x, _Tensor)
    ):
        walk = Walk(own, False)
        walk._add_outer((value,))
    return walk


def flatten(value: Any, own: Own = _NONE_OWN) -> tuple[list[Any], Structure]:
    walk = take_apart(value, own)
    return walk.leaves, Structure(walk.tokens, len(walk.leaves))


def flatten_outcome(
    result: Any, own: Own, given: Sequence[Any], changed: Mapping[int, Form]
) -> Outcome:
    """`given` has the arguments' nodes, and `changed` the numbers of those that changed."""
    walk = _ResultWalk(own, given)
    walk._add_outer((result,))
    num_returned = len(walk.leaves)
    for number, form in changed.items():
        walk.add_update(number, given[number], form)
    kind = StructureWithArguments if walk.uses_arguments else Structure
    return Outcome(walk.leaves, kind(walk.tokens, len(walk.leaves)), num_returned)


def leaves_of(value: Any) -> list[Any]:
    return take_apart(value).leaves


def map_nested(function: Callable[[Any], Any], value: Any, spared: Any = None) -> Any:
    """Returns a value like this one, with the function's result for each leaf.

    A node is copied only if a leaf under it changes, and never if it is also in `spared`.
    """
    walk = take_apart(value)
    leaves = list(map(function, walk.leaves))
    structure = walk.structure()
    if not walk.nodes:
        return structure.unflatten(leaves)
    changed = {i for i, leaf in enumerate(leaves) if leaf is not walk.leaves[i]}
    fixed = set(map(id, take_apart(spared).nodes))
    ready = dict(enumerate(walk.nodes))
    while copied := _above(changed, structure.nodes, ready, fixed):
        for number in copied:
            changed.add(structure.nodes[number].place)
            del ready[number]
    return structure.make_nodes(leaves, ready)[0]


def _above(
    places: set[int], nodes: list[Node], among: dict[int, Any], fixed: Collection[int]
) -> list[int]:
    """The numbers of the nodes that have a child at one of the places."""
    return [
        number
        for number, node in among.items()
        if id(node) not in fixed and not places.isdisjoint(nodes[number].children)
    ]
