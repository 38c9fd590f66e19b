"""This module takes nested arguments and results apart, and puts them together again.

A node is a container or an object that is taken apart. The nodes of a value are numbered
in the order in which a walk meets them. Outside any object, whatever isn't a node is a
leaf. Inside one only tensors are, and the rest belongs to the structure:

- A constant is compared by value. So are a NumPy array, and a tensor on the host in a
  value whose other tensors are on a GPU, as a PackedSequence's `batch_sizes` is.
- Of an extension's object only the class is compared, so nothing may look into it.
- Anything else, such as a module or a function, is kept: it stays the very same object.
"""

import operator
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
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
from ._state.values import are_equal, is_a, is_constant, numpy_type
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

# A structure is a flat tuple of tokens, so that it is quick to hash and to compare. Each
# value in it is one of:
#   _LEAF
#   one of _ATOMS, and a value of that class
#   a _Constant or a _Kept
#   _AGAIN, and the number of an earlier node
#   _GIVEN, and the number of a node of the arguments
#   a node's form, its header, its children, and _END
#   _UPDATE, the number of a node of the arguments, and then what it now holds, as a node
_LEAF, _END, _AGAIN, _GIVEN, _UPDATE = range(5)


class _Kept:
    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return type(other) is _Kept and self.value is other.value


class _Constant(_Kept):
    __slots__ = ()

    def __hash__(self) -> int:
        return id(type(self.value))

    def __eq__(self, other: object) -> bool:
        return type(other) is _Constant and are_equal(self.value, other.value)


class Node(NamedTuple):
    """A Node says how to make one node. A place is an index into a list of all values."""

    place: int
    form: Form
    header: Any
    children: list[int]
    is_in_object: bool  # It is an object, or is inside one.


class _Recipe:
    """A structure's tokens, as steps that make its value."""

    def __init__(self, tokens: Sequence[Any], num_leaves: int) -> None:
        self.nodes: list[Node] = []
        self._others: list[Any] = []  # The values after the leaves.
        self._given: list[tuple[int, int]] = []
        self._updated: list[Node] = []
        self._order: list[Node] = []  # Children come first, except in a cycle.
        self._leaves, self._start = iter(range(num_leaves)), num_leaves
        self.root = self._read(iter(tokens), False)[0]
        self._empties = [
            (node.place, node.form.new, node.form.kind)
            for node in self.nodes
            if node.form.new
        ]
        self._steps = [
            (node.place, node.form.build, node.header, _getter(node.children))
            for node in self._order
        ]

    def run(self, leaves: Iterable[Any], given: Sequence[Any] = ()) -> list[Any]:
        """Returns the value at each place."""
        values = [*leaves, *self._others]
        for place, number in self._given:
            values[place] = given[number]
        for place, new, kind in self._empties:
            values[place] = new(kind)
        for node in self._updated:
            node.form.clear(values[node.place])
        for place, build, header, get in self._steps:
            values[place] = build(values[place], header, get(values))
        return values

    def run_with(self, leaves: Iterable[Any], ready: Mapping[int, Any]) -> list[Any]:
        """Like `run`, but the nodes with the numbers in `ready` aren't made anew."""
        values = [*leaves, *self._others]
        for place, new, kind in self._empties:
            values[place] = new(kind)
        places = {self.nodes[number].place: node for number, node in ready.items()}
        for place, node in places.items():
            values[place] = node
        for place, build, header, get in self._steps:
            if place not in places:
                values[place] = build(values[place], header, get(values))
        return values

    def _add(self, value: Any) -> int:
        self._others.append(value)
        return self._start + len(self._others) - 1

    def _read(self, tokens: Iterator[Any], is_in_object: bool) -> list[int]:
        """Returns the places of the values up to the next _END."""
        places = []
        for token in tokens:
            if token is _END:
                break
            if token is _LEAF:
                place = next(self._leaves)
            elif token is _AGAIN:
                place = self.nodes[next(tokens)].place
            elif isinstance(token, type):
                place = self._add(next(tokens))
            elif isinstance(token, _Kept):
                place = self._add(token.value)
            else:
                place = self._add(None)
                if token is _GIVEN or token is _UPDATE:
                    self._given.append((place, next(tokens)))
                if token is not _GIVEN:
                    form = next(tokens) if token is _UPDATE else token
                    is_inside = is_in_object or form.is_object
                    node = Node(place, form, next(tokens), [], is_inside)
                    (self._updated if token is _UPDATE else self.nodes).append(node)
                    node.children.extend(self._read(tokens, is_inside))
                    self._order.append(node)
            places.append(place)
        return places


def _getter(places: list[int]) -> Callable[[list[Any]], Sequence[Any]]:
    if len(places) > 1:
        return operator.itemgetter(*places)
    return operator.itemgetter(slice(places[0], places[0] + 1) if places else slice(0))


class Structure:
    """All of a value but its leaves. It can be hashed and compared."""

    __slots__ = ("_recipe", "_tokens", "num_leaves")

    def __init__(self, tokens: list[Any], num_leaves: int) -> None:
        self._tokens, self.num_leaves = tuple(tokens), num_leaves
        self._recipe: _Recipe | None = None

    def __hash__(self) -> int:
        return hash(self._tokens)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._tokens == other._tokens

    @property
    def nodes(self) -> list[Node]:
        return self._get_recipe().nodes

    @property
    def kept(self) -> list[Any]:
        """The objects that every value with this structure shares."""
        return [token.value for token in self._tokens if type(token) is _Kept]

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        """Returns a value with these leaves, and with new nodes."""
        recipe = self._recipe or self._get_recipe()
        if not recipe.nodes and self.num_leaves:
            return next(iter(leaves))
        return recipe.run(leaves)[recipe.root]

    def make_nodes(self, leaves: Iterable[Any], ready: Mapping[int, Any]) -> list[Any]:
        """Returns the nodes of such a value. Those in `ready` are used as they are."""
        values = self._get_recipe().run_with(leaves, ready)
        return [values[node.place] for node in self.nodes]

    def _get_recipe(self) -> _Recipe:
        if self._recipe is None:
            self._recipe = _Recipe(self._tokens, self.num_leaves)
        return self._recipe


class _OfArguments(Structure):
    """The structure of a result that holds an argument's node, or comes with a change to one."""

    __slots__ = ()

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return Unfinished(self._get_recipe(), list(leaves))


class Unfinished:
    """A call's result, which can't be put together without that call's arguments."""

    def __init__(self, recipe: _Recipe, leaves: list[Any]) -> None:
        self._recipe, self._leaves = recipe, leaves

    def finish(self, arguments: Any, own: Own) -> Any:
        """Changes the arguments as the function would have, and returns its result."""
        nodes = take_apart(arguments, own).nodes
        return self._recipe.run(self._leaves, nodes)[self._recipe.root]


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
                tokens.append(_LEAF)
            elif kind is tuple:
                self.nodes.append(value)
                tokens += _TUPLE, None
                if value:
                    self._add_outer(value)
                tokens.append(_END)
            elif (form := FORMS[kind]) is None and kind not in SUPPORTED_NODES:
                leaves.append(value)
                tokens.append(_LEAF)
            elif form is None or form.is_object:
                self._add_outermost_object(value)
            elif form.new and id(value) in self._numbers:
                tokens += _AGAIN, self._numbers[id(value)]
            else:
                if form.new:
                    self._numbers[id(value)] = len(self.nodes)
                self.nodes.append(value)
                header, children = form.parts(value)
                tokens += form, header
                if children:
                    self._add_outer(children)
                tokens.append(_END)

    def _add_outermost_object(self, value: Any) -> None:
        mark = self._mark()
        self._limit = len(self.tokens) + _MOST_TOKENS
        try:
            self._add_inner((value,))
        except (_TooLarge, RecursionError):
            self._go_back(mark)
            self.tokens.append(_Kept(value))

    def _add_inner(self, values: Iterable[Any]) -> None:
        tokens = self.tokens
        for value in values:
            kind = type(value)
            if kind in _ATOMS:
                tokens.append(kind)
                tokens.append(value)
            elif kind is _Tensor and not (value.is_cpu and self._host_is_data):
                self.leaves.append(value)
                tokens.append(_LEAF)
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
                tokens.append(_END)
                if len(tokens) > self._limit:
                    raise _TooLarge
            else:
                self._add_other(value, form)

    def _add_other(self, value: Any, form: Form | None) -> None:
        key = id(value)
        if key in self._numbers:
            self.tokens += _AGAIN, self._numbers[key]
        elif form is None:
            self._add_formless(value)
        elif form.is_object and self._own.get(key) in (form.kind, object):
            self.tokens.append(_Kept(value))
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
        tokens.append(_END)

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
            or (type(token) is _Kept and not self._is_lasting(token.value))
            for token in tokens
        )

    def _is_lasting(self, value: Any) -> bool:
        return self._is_own(value) or is_a(value, type)

    def _is_own(self, value: Any) -> bool:
        return self._own.get(id(value)) is type(value)

    def _add_formless(self, value: Any) -> None:
        kind = type(value)
        if kind is float or is_constant(value):
            self.tokens.append(_Constant(value))
        elif issubclass(kind, _Tensor):
            if kind is _Tensor and _is_host_data(value):
                self._has_host_tensors = True
                self._add_array(value, HOST_TENSOR)
            else:
                self.leaves.append(value)
                self.tokens.append(_LEAF)
        elif self._is_own(value):
            self.tokens.append(_Kept(value))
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
            self.tokens.append(_Kept(value))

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
                self.tokens.append(_LEAF)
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
        self.tokens += _UPDATE, number, form, header
        self._add_inner(children)
        self.tokens.append(_END)
        self.uses_arguments = True

    def _add_other(self, value: Any, form: Form | None) -> None:
        if id(value) in self._given:
            self.tokens += _GIVEN, self._given[id(value)]
            self.uses_arguments = True
        elif is_a(value, _Tensor):
            self.leaves.append(value)
            self.tokens.append(_LEAF)
        elif form and form.new and self._is_own(value):
            self.tokens.append(_Kept(value))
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
        self.tokens.append(_Kept(value))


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
    kind = _OfArguments if walk.uses_arguments else Structure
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
