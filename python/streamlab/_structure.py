"""A Structure describes a nested value without its leaves, and puts it together again.

A node is a container or an object that is taken apart. The nodes of a value are numbered
in the order in which a walk meets them. _flatten.py makes the structures.
"""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from ._forms import Form
from ._state.values import are_equal

# A structure is a flat tuple of tokens, so that it is quick to hash and to compare. Each
# value in it is one of:
#   LEAF
#   a class, and a value of it that is the same as any equal one
#   a Constant or a Kept
#   AGAIN, and the number of an earlier node
#   GIVEN, and the number of a node of the arguments
#   a node's form, its header, its children, and END
#   UPDATE, the number of a node of the arguments, and then what it now holds, as a node
LEAF, END, AGAIN, GIVEN, UPDATE = range(5)


class Kept:
    """The token of an object that stays the very same one."""

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return type(other) is Kept and self.value is other.value


class Constant(Kept):
    """The token of a constant, which is compared by value."""

    __slots__ = ()

    def __hash__(self) -> int:
        return id(type(self.value))

    def __eq__(self, other: object) -> bool:
        return type(other) is Constant and are_equal(self.value, other.value)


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
        """Returns the places of the values up to the next END."""
        places = []
        for token in tokens:
            if token is END:
                break
            if token is LEAF:
                place = next(self._leaves)
            elif token is AGAIN:
                place = self.nodes[next(tokens)].place
            elif isinstance(token, type):
                place = self._add(next(tokens))
            elif isinstance(token, Kept):
                place = self._add(token.value)
            else:
                place = self._add(None)
                if token is GIVEN or token is UPDATE:
                    self._given.append((place, next(tokens)))
                if token is not GIVEN:
                    form = next(tokens) if token is UPDATE else token
                    is_inside = is_in_object or form.is_object
                    node = Node(place, form, next(tokens), [], is_inside)
                    (self._updated if token is UPDATE else self.nodes).append(node)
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
        return [token.value for token in self._tokens if type(token) is Kept]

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


class StructureWithArguments(Structure):
    """The structure of a result that holds an argument's node, or comes with a change to one."""

    __slots__ = ()

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        return Unfinished(self._get_recipe(), list(leaves))


class Unfinished:
    """A call's result, which can't be put together without that call's arguments."""

    def __init__(self, recipe: _Recipe, leaves: list[Any]) -> None:
        self._recipe, self._leaves = recipe, leaves

    def finish(self, nodes: Sequence[Any]) -> Any:
        """Changes the arguments' nodes as the function would have, and returns its result."""
        return self._recipe.run(self._leaves, nodes)[self._recipe.root]
