"""This module has `streamlab.check()`, which checks the body of a `with` statement."""

import contextlib
from collections.abc import Iterator

from .report import Report
from .session import Session


class CheckError(AssertionError):
    """The code in a `with streamlab.check()` block has faults, or can't be judged."""


@contextlib.contextmanager
def check() -> Iterator[Report]:
    """Checks the block's use of streams, and raises CheckError on leaving if it has faults.

    Where there is no GPU, the CPU stands in for one inside the block. The report that it
    gives is complete once the block has ended.
    """
    outer = Session.current
    if outer is not None:  # The block adds its faults to the enclosing check's.
        report, known = Report(outer.watcher.report.on_stand_in), outer.watcher.report
        count, operators = len(known.faults), known.operators
        yield report
        report.faults = known.faults[count:]
        report.undecided = known.undecided
        report.operators = known.operators - operators
    else:
        session = Session()
        try:
            session.start()
            report = session.watcher.report
            yield report
            session.report()
        finally:
            session.stop()
    if report.has_faults or report.undecided:
        raise CheckError("\n\n".join([report.summary(), *map(str, report.faults)]))
