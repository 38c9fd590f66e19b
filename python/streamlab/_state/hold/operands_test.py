import argparse
import asyncio.base_events
import dis
import inspect
import sys
import tarfile
import types
import unittest

from streamlab._monitoring import claim_tool
from streamlab._state.hold.operands import (
    CAN_READ_OPERANDS,
    instructions_with_tops,
    objects_in,
)


def all_code_in(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from all_code_in(constant)


@unittest.skipUnless(CAN_READ_OPERANDS, "needs Python 3.12 to 3.14")
class OperandsTest(unittest.TestCase):
    def test_the_stack_stays_within_what_the_compiler_reserved(self):
        for module in argparse, asyncio.base_events, tarfile:
            for code in all_code_in(compile(inspect.getsource(module), "", "exec")):
                tops = [top for _, top in instructions_with_tops(code)]
                self.assertLessEqual(max(tops) - min(tops), code.co_stacksize, code)
                for step, top in instructions_with_tops(code):
                    if step.opname == "RETURN_VALUE":
                        self.assertEqual(top, min(tops) + 1, code)

    def test_an_asynchronous_loop_in_a_handler_has_the_handlers_depth(self):
        async def retry(first, items):
            try:
                first()
            except OSError:
                async for _ in items:
                    first.inside  # noqa: B018
                first.after  # noqa: B018

        tops = {x.argval: top for x, top in instructions_with_tops(retry.__code__)}
        self.assertEqual(tops["inside"], tops["after"] + 1)

    def test_it_finds_the_owner_of_each_attribute_wherever_that_is_read(self):
        many = "; ".join(f"a.name{number}" for number in range(300))
        source = f"""
def generate(a, cell):
    for _ in range(2):
        try:
            with contextlib.suppress(KeyError):
                yield [a.in_loop for _ in "ab" if (lambda: cell)], a.after_loop
                raise KeyError(a.argument)
            yield from (1, a.in_tuple)
            raise ValueError
        except* ValueError:
            dict(b=1 or 2, c=a.keyword)
        finally:
            {many}
"""

        class Anything:
            def __getattr__(self, name):
                asked.append(name)

        def before(code, offset):
            if code is generate.__code__ and offset in loads:
                name, top = loads[offset]
                if objects_in(sys._getframe(1), range(top - 1, top)) == [anything]:
                    found.append(name)

        variables, asked, found, anything = {}, [], [], Anything()
        exec(f"import contextlib\n{source}", variables)  # noqa: S102
        generate = variables["generate"]
        loads = {
            step.offset: (step.argval, top)
            for step, top in instructions_with_tops(generate.__code__)
            if step.opcode == dis.opmap["LOAD_ATTR"]
        }
        tool = claim_tool({"INSTRUCTION": before})
        self.addCleanup(tool.free)
        tool.start(only_where_watched=True)
        tool.watch(generate.__code__)
        list(generate(anything, None))
        self.assertEqual(len(asked), 2 * 306)
        self.assertEqual(found, asked)
