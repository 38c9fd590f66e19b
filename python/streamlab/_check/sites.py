"""A site is a line of the user's code, with the stream on which it queued work.

This module finds the sites, and what the user's code calls a tensor or a stream there.
"""

import ast
import contextlib
import functools
import inspect
import itertools
import linecache
import re
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import torch

from .._packages import is_installed

_PLUMBING = (
    f"{Path(torch.__file__).parent}/",
    f"{Path(__file__).parent.parent}/",
    "<frozen",
)
_USES_STREAMS = re.compile(r"\.(Stream|stream|wait_stream|wait_event|record_stream)\(")
_MOST_ITEMS = 64  # Of one container, in a search for a name.


class Line(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        path, here = Path(self.file), Path.cwd()
        shown = path.relative_to(here) if path.is_relative_to(here) else path
        return f"{str(shown).rpartition('-packages/')[2]}:{self.line}"

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).strip()

    def statement(self) -> ast.stmt | None:
        """Returns the innermost statement that has this line, if the file can be read."""
        try:
            tree = ast.parse("".join(linecache.getlines(self.file)))
        except (SyntaxError, ValueError):
            return None
        around = [
            node
            for node in ast.walk(tree)
            if isinstance(node, ast.stmt)
            and node.lineno <= self.line <= (node.end_lineno or node.lineno)
        ]
        return max(around, key=lambda node: node.lineno, default=None)

    @property
    def can_be_preceded(self) -> bool:
        """Whether a line before this statement would run each time that it does."""
        return not re.match(r"(elif|else|while|except|case)\b", self.source)


class Site(NamedTuple):
    line: Line  # It is in the user's own files, if any of the callers is.
    inside: Line | None  # The line of a library that uses streams, if it called one.
    stream: int  # The judge's number for the stream.
    is_backward: bool  # Whether autograd ran it, so that `line` calls backward.

    @property
    def innermost(self) -> Line:
        """The statement to change, which is in the code that chose the stream."""
        line = self.inside or self.line
        statement = line.statement()
        return Line(line.file, statement.lineno) if statement else line


class Callers(NamedTuple):
    """The innermost frames of the user's own code, and of any code that uses streams."""

    users: types.FrameType | None
    inner: types.FrameType | None
    is_backward: bool = False


@functools.cache
def owner_of(file: str) -> str:
    """Returns whether a file is the user's, a library's that uses streams, or neither."""
    if file.endswith("_test.py"):
        return "user"
    if file.startswith(_PLUMBING):
        return ""
    if not is_installed(file):
        return "user"
    return "library" if _USES_STREAMS.search("".join(linecache.getlines(file))) else ""


def callers_of(frame: types.FrameType | None) -> Callers:
    inner, is_backward = None, False
    while frame is not None:
        code = frame.f_code
        owner = owner_of(code.co_filename)
        if owner == "user":
            return Callers(frame, inner or frame, is_backward)
        if inner is None:
            is_backward |= code.co_name == "_engine_run_backward"
            inner = frame if owner == "library" else None
        frame = frame.f_back
    return Callers(inner, inner, is_backward)


def _line_of(frame: types.FrameType | None) -> Line:
    if frame is None:
        return Line("<a thread of PyTorch's>", 0)
    return Line(frame.f_code.co_filename, frame.f_lineno)


class Sites:
    """Sites numbers each site as it is first met."""

    def __init__(self) -> None:
        self._numbers: dict[object, int] = {}
        self._sites: dict[int, Site] = {}
        self._count = itertools.count()

    def __getitem__(self, number: int) -> Site:
        return self._sites[number]

    def number(self, callers: Callers, stream: int) -> int:
        users, inner, is_backward = callers
        key = (
            users and (users.f_code.co_filename, users.f_lineno),
            inner and inner is not users and (inner.f_code.co_filename, inner.f_lineno),
            stream,
            is_backward,
        )
        number = self._numbers.get(key)
        if number is None:
            number = next(self._count)
            inside = None if inner is users else _line_of(inner)
            self._sites[number] = Site(_line_of(users), inside, stream, is_backward)
            self._numbers[key] = number
        return number


def _members(name: str, value: object) -> Iterator[tuple[str, object]]:
    members: Iterator[tuple[str, object]]
    if type(value) in (list, tuple):
        members = ((f"{name}[{i}]", item) for i, item in enumerate(value))  # type: ignore[arg-type,var-annotated]
    elif type(value) is dict:
        members = ((f"{name}[{key!r}]", item) for key, item in list(value.items()))
    elif issubclass(type(value), torch.Tensor):
        members = iter([(f"{name}.grad", value.grad)] if value.is_leaf else [])  # type: ignore[attr-defined]
    elif issubclass(type(value), (type, types.ModuleType)):
        members = iter(())
    else:
        # A lazy object might do anything when it is asked for an attribute.
        attributes = {}
        if type(value).__dictoffset__:
            with contextlib.suppress(AttributeError, TypeError):
                attributes = dict(object.__getattribute__(value, "__dict__"))
        for kind in "_modules", "_parameters", "_buffers":
            attributes.update(attributes.pop(kind, {}))
        members = ((f"{name}.{key}", item) for key, item in attributes.items())
    return itertools.islice(members, _MOST_ITEMS)


def name_in(frame: types.FrameType | None, is_it: Callable[[object], bool]) -> str:
    """Returns an expression for a value at that frame's line, or else nothing.

    A variable that the line mentions comes first, and then a shorter expression.
    """
    if frame is None:
        return ""
    mentioned = set(re.findall(r"\w+", _line_of(frame).source))
    variables = _variables(frame)
    for is_mentioned in True, False:
        level = [item for item in variables if (item[0] in mentioned) == is_mentioned]
        for _ in range(3):
            found = [name for name, value in level if is_it(value)]
            if found:
                return max(found, key=lambda n: set(re.findall(r"\w+", n)) <= mentioned)
            level = [
                member
                for name, value in level
                if not name.startswith("__")
                for member in _members(name, value)
            ]
    return ""


def loop_over(frame: types.FrameType | None, name: str) -> str:
    """Returns a `for` clause that gives `name` to all of its fellows, or else nothing.

    The line uses one tensor of a container, and so is likely to use them all. If `name`
    is an element, the clause calls each of them `each`.
    """
    statement = _line_of(frame).statement()
    if frame is None or statement is None or not name:
        return ""
    root = re.split(r"\W", name)[0]
    for node in ast.walk(statement):
        if isinstance(node, ast.comprehension):
            target = ast.unparse(node.target)
            if root in re.findall(r"\w+", target):
                return f"for {target} in {ast.unparse(node.iter)}: "
    if not (element := re.fullmatch(r"(.+)\[[^\[]+\]", name)):
        return ""
    container = _value_of(frame, element[1])
    is_dict = isinstance(container, dict)
    fellows = container.values() if isinstance(container, dict) else container
    if not all(isinstance(x, torch.Tensor) and x.is_cuda for x in fellows):
        return ""
    return f"for each in {element[1]}{'.values()' if is_dict else ''}: "


def _value_of(frame: types.FrameType, name: str) -> Any:
    """Returns what an expression from `name_in` stands for."""
    level = _variables(frame)
    while level:
        if found := [value for known, value in level if known == name]:
            return found[0]
        level = [
            member
            for known, value in level
            if name.startswith(known)
            for member in _members(known, value)
        ]
    return [None]


def _variables(frame: types.FrameType) -> list[tuple[str, object]]:
    variables = frame.f_globals | dict(frame.f_locals)
    # Python 3.12 and earlier keep a copy of a function's locals, which would keep its
    # tensors alive. Only a debugger or a tracer writes that copy back to the frame.
    is_function = frame.f_code.co_flags & inspect.CO_OPTIMIZED
    if type(frame.f_locals) is dict and is_function and frame.f_trace is None:
        frame.f_locals.clear()
    return [item for item in variables.items() if item[0].isidentifier()]
