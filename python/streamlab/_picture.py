"""This module draws a plan, with a column for each stream and a line for each wait."""

import html
from collections.abc import Sequence

from ._program.planner import StreamPlan

_COLUMN, _ROW, _BOX_WIDTH, _BOX_HEIGHT = 170, 34, 150, 20
_LABEL_LETTERS = 22


def draw(names: Sequence[str], plan: StreamPlan) -> str:
    """Returns the plan as SVG.

    `names` is by task. Boxes are numbered as Plan.operators is.
    """
    named = (task for task, name in enumerate(names) if name)
    numbers = {task: number for number, task in enumerate(named)}
    centres: list[tuple[int, int]] = []  # By step.
    last: dict[int, int] = {}  # Each stream's last step.
    lines, boxes = [], []
    for index, step in enumerate(plan.steps):
        sources = step.waits + ([last[step.stream]] if step.stream in last else [])
        x = step.stream * _COLUMN + _COLUMN // 2
        y = max((centres[source][1] for source in sources), default=_ROW // 2) + _ROW
        centres.append((x, y))
        last[step.stream] = index
        for source in sources:
            from_x, from_y = centres[source]
            colour = "#999" if from_x == x else "#d55e00"
            lines.append(
                f'<path d="M{from_x} {from_y + _BOX_HEIGHT // 2}'
                f'L{x} {y - _BOX_HEIGHT // 2}" stroke="{colour}"/>'
            )
        name = names[step.task]
        short = name.removeprefix("aten.").removesuffix(".default")
        label = f"{numbers[step.task]} {short}" if name else "allocation"
        boxes.append(
            f"<g><title>{html.escape(name)}</title>"
            f'<rect x="{x - _BOX_WIDTH // 2}" y="{y - _BOX_HEIGHT // 2}" rx="3" '
            f'width="{_BOX_WIDTH}" height="{_BOX_HEIGHT}" fill="#dcecf7"/>'
            f'<text x="{x}" y="{y + 4}">{html.escape(label[:_LABEL_LETTERS])}</text></g>'
        )
    headings = [
        f'<text x="{stream * _COLUMN + _COLUMN // 2}" y="20">stream {stream}</text>'
        for stream in range(plan.streams)
    ]
    width = max(1, plan.streams) * _COLUMN
    height = max((y for _, y in centres), default=0) + _ROW
    return "\n".join(
        [
            (
                f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" '
                f'height="{height}" font-family="sans-serif" font-size="11" '
                'text-anchor="middle"><rect width="100%" height="100%" fill="#fff"/>'
            ),
            *headings,
            *lines,
            *boxes,
            "</svg>\n",
        ]
    )
