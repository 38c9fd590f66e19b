"""Draws the figures that the analysis described, as SVG and PDF.

It reads their descriptions, which figure.h documents, as JSON from stdin. It prints
a line for each file: its name, and its bytes in Base64. It writes no file.
"""

import base64
import io
import json
import math
import re
import sys
import textwrap
from collections.abc import Callable
from typing import TypedDict

import matplotlib

# The modules below would make a folder for their caches, which a killed process
# leaves behind. They do without one that they can't write in.
matplotlib.get_cachedir = matplotlib.get_configdir = lambda: "/dev/null"

from matplotlib import colors, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

WIDTH_INCHES = 7.0  # The text width of a two-column paper.
COLUMN_INCHES = 3.33
MAX_LABELLED_CELLS_PER_SIDE = 10
DASHES = (0, (4, 2))
MARKER_POINTS = 4.5
LABEL_POINTS = 6.5
# Where a point's label may start, in points to its right and above it.
LABEL_OFFSETS = [
    (right, up) for up in (0, 4, -4, 9, -9, 14, -14, 20, -20, 28) for right in (5, -5)
]


class Scale(TypedDict):
    label: str
    log: bool
    ticks: list[tuple[float, str]]
    range: tuple[float, float] | None


class Mark(TypedDict):
    x: float
    y: float
    interval: tuple[float, float] | None
    value: float
    text: str
    joined: bool


class Series(TypedDict):
    name: str
    colour: str
    marker: str
    floor: bool
    marks: list[Mark]


class Panel(TypedDict):
    kind: str
    title: str
    note: str
    level: Mark | None
    x: Scale
    y: Scale
    colour: Scale
    ratio: bool
    inches: float
    series: list[Series]


class Description(TypedDict):
    stem: str
    columns: int
    narrow: bool
    heading: str
    panels: list[Panel]


def set_style() -> None:
    matplotlib.rcdefaults()
    matplotlib.rcParams.update(
        {
            "axes.axisbelow": True,
            "axes.linewidth": 0.6,
            "axes.spines.right": False,
            "axes.spines.top": False,
            "axes.titlesize": 8,
            "font.sans-serif": ["DejaVu Sans"],  # It ships with matplotlib.
            "font.size": 8,
            "grid.color": "#e6e6e6",
            "grid.linewidth": 0.5,
            "legend.frameon": False,
            "pdf.fonttype": 42,  # Publishers refuse Type 3 fonts.
            "svg.fonttype": "none",
            "svg.hashsalt": "streamlab",
            "text.parse_math": False,
            "xtick.labelsize": 7,
            "ytick.labelsize": 7,
        }
    )


def plain(name: str, width: int = 56) -> str:
    """A name that is legal in XML, with its middle cut out if it is too long."""
    name = "".join(c if c.isprintable() else " " for c in name)
    half = (width - 1) // 2
    return name if len(name) <= width else f"{name[:half]}…{name[-half:]}"


def legend_label(series: Series) -> str:
    """The space keeps a name that starts with "_", which a legend would hide."""
    return " " + plain(series["name"]) if series["name"] else ""


def tick_text(value: float, _position: int | None = None) -> str:
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e7 else f"{value:.4g}"


def set_ticks(axis: Axis, scale: Scale) -> None:
    axis.set_label_text(plain(scale["label"]))
    axis.set_minor_formatter(ticker.NullFormatter())
    if scale["ticks"]:
        labels = [plain(label) for _, label in scale["ticks"]]
        axis.set_ticks([place for place, _ in scale["ticks"]], labels)
        axis.set_minor_locator(ticker.NullLocator())
        return
    axis.set_major_formatter(ticker.FuncFormatter(tick_text))
    ends = scale["range"]
    if scale["log"] and ends and ends[1] < 200 * ends[0]:
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))


def limits(scale: Scale) -> tuple[float, float]:
    """The range with a margin. A linear scale includes zero."""
    low, high = scale["range"] or (0, 1)
    if scale["log"]:
        return low / 1.4, high * 1.4
    return min(0, low * 1.08), max(0, high * 1.08) or 1


def slant_crowded_ticks(axes: Axes, scale: Scale, room: int) -> None:
    """Slants the x labels if they need more than `room` characters."""
    labels = [label for _, label in scale["ticks"]]
    if sum(len(label) + 1 for label in labels) > room:
        for text in axes.get_xticklabels():
            text.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")


def draw_lines(axes: Axes, panel: Panel, columns: int) -> None:
    axes.set_xscale("log" if panel["x"]["log"] else "linear")
    axes.set_yscale("log" if panel["y"]["log"] else "linear")
    for series in panel["series"]:
        marks = series["marks"]
        points = []
        for mark in marks:
            points += [] if mark["joined"] else [(math.nan, math.nan)]
            points.append((mark["x"], mark["y"]))
        (line,) = axes.plot(
            *zip(*points, strict=True),
            color=series["colour"],
            label=legend_label(series),
        )
        if series["floor"]:
            line.set(linestyle=DASHES, linewidth=0.9, zorder=1.9)
            apart = len(marks) == 1 or len(points) > len(marks)
            line.set(marker="_" if apart else "none", markersize=12)
            continue
        # Hollow markers let variants that coincide show through each other.
        line.set(linewidth=1.1, marker=series["marker"], markerfacecolor="none")
        size = MARKER_POINTS if len(marks) <= 30 else 2
        line.set(markersize=size, markeredgewidth=0.9)
        whiskers = [(m["x"], *m["interval"]) for m in marks if m["interval"]]
        if whiskers:
            x, low, high = zip(*whiskers, strict=True)
            axes.vlines(x, low, high, color=series["colour"], linewidth=0.9)
    axes.set_ylim(limits(panel["y"]))
    if panel["ratio"]:
        axes.axhline(1, color="#999999", linewidth=0.6, zorder=1)
        if not panel["y"]["log"] and (ends := panel["y"]["range"]):
            axes.set_ylim(min(ends[0], 1) - 0.1, 1.05 * max(ends[1], 1.05))
    axes.grid(True)
    set_ticks(axes.xaxis, panel["x"])
    set_ticks(axes.yaxis, panel["y"])
    slant_crowded_ticks(axes, panel["x"], 90 // columns)


def draw_marks(axes: Axes, panel: Panel, columns: int) -> None:
    draw_lines(axes, panel, columns)
    for line in axes.get_lines():
        line.set_linestyle("none")
    axes.set_xlim(limits(panel["x"]))


def draw_points(axes: Axes, panel: Panel, columns: int) -> None:
    """Draws a panel whose labels `label_points` adds, once its size is known."""
    draw_marks(axes, panel, columns)
    if not panel["x"]["log"] and (ends := panel["x"]["range"]):
        # The points spread over the panel, and leave room for their labels.
        margin = 0.3 * (ends[1] - ends[0]) or 1
        axes.set_xlim(ends[0] - margin, ends[1] + margin)
    if level := panel["level"]:
        axes.axhline(level["y"], color="black", linewidth=0.8, linestyle=":")
        axes.annotate(
            plain(level["text"]),
            xy=(0, level["y"]),
            xycoords=("axes fraction", "data"),
            xytext=(3, -2),
            textcoords="offset points",
            fontsize=LABEL_POINTS,
            va="top",
        )


def label_points(axes: Axes, panel: Panel) -> None:
    """Writes each mark's text at the nearest place where it covers nothing."""
    marks = [
        (mark, series["colour"])
        for series in panel["series"]
        for mark in series["marks"]
    ]
    pixels = axes.figure.dpi / 72
    taken = [text.get_window_extent() for text in axes.texts]
    if level := panel["level"]:
        line = [(x, level["y"]) for x in axes.get_xlim()]
        taken.append(Bbox(axes.transData.transform(line)).padded(pixels))
    for mark, _ in marks:
        ends = [(mark["x"], y) for y in mark["interval"] or (mark["y"], mark["y"])]
        taken.append(Bbox(axes.transData.transform(ends)).padded(2.5 * pixels))
    for mark, colour in marks:
        if not mark["text"]:
            continue
        label = axes.annotate(
            plain(mark["text"]),
            xy=(mark["x"], mark["y"]),
            xytext=(0, 0),
            textcoords="offset points",
            fontsize=LABEL_POINTS,
            color=colour,
            va="center",
        )
        # If no place is free, the label goes to the nearest.
        for right, up in (*LABEL_OFFSETS, LABEL_OFFSETS[0]):
            label.set(position=(right, up), ha="left" if right > 0 else "right")
            box = label.get_window_extent()
            is_inside = axes.bbox.containsx(box.x0) and axes.bbox.containsx(box.x1)
            if is_inside and not box.count_overlaps(taken):
                break
        taken.append(box)
        if abs(up) > LABEL_POINTS:
            axes.annotate(
                "",
                xy=label.xy,
                xytext=(right, up),
                textcoords="offset points",
                arrowprops={
                    "arrowstyle": "-",
                    "color": colour,
                    "lw": 0.4,
                    "shrinkA": 0,
                },
            )


def draw_scatter(axes: Axes, panel: Panel, columns: int) -> None:
    draw_marks(axes, panel, columns)
    ends = limits(panel["x"]), limits(panel["y"])
    axes.plot(*ends, color="#999999", linewidth=0.6, zorder=1)


def list_rows_downwards(axes: Axes, panel: Panel) -> None:
    set_ticks(axes.xaxis, panel["x"])
    set_ticks(axes.yaxis, panel["y"])
    axes.set_ylim((panel["y"]["range"] or (0, 0))[1] + 0.6, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.grid(True, axis="x")


def label_bars(axes: Axes, panel: Panel, longest: float) -> None:
    """Writes each bar's number after its whisker, and after a line that is near."""
    floors = {
        mark["y"]: mark["x"]
        for series in panel["series"]
        for mark in series["marks"]
        if series["floor"]
    }
    for series in panel["series"]:
        for mark in series["marks"]:
            if not mark["text"]:
                continue
            end = max(mark["x"], *(mark["interval"] or (0,)))
            line = floors.get(mark["y"], 1 if panel["ratio"] else end)
            if not panel["x"]["log"] and end < line < end + 0.15 * longest:
                end = line
            axes.annotate(
                mark["text"],
                xy=(end, mark["y"]),
                xytext=(4, 0),
                textcoords="offset points",
                fontsize=6,
                va="center_baseline",
            )


def draw_bars(axes: Axes, panel: Panel, columns: int) -> None:
    axes.set_xscale("log" if panel["x"]["log"] else "linear")
    for series in panel["series"]:
        x = [mark["x"] for mark in series["marks"]]
        y = [mark["y"] for mark in series["marks"]]
        colour = series["colour"]
        if series["floor"]:
            tops, bottoms = [at - 0.5 for at in y], [at + 0.5 for at in y]
            floor = axes.vlines(x, tops, bottoms, color="#444444")
            floor.set_label(legend_label(series))
            floor.set(linestyle=(0, (2, 1)), linewidth=1.1, zorder=3)
            continue
        # On a logarithmic scale a bar's length would mean nothing.
        if not panel["x"]["log"]:
            axes.barh(y, x, height=0.7, color=colour, alpha=0.35, linewidth=0)
        (marks,) = axes.plot(
            x, y, color=colour, marker=series["marker"], markersize=3.5
        )
        marks.set(linestyle="none", label=legend_label(series))
        for mark in series["marks"]:
            if mark["interval"]:
                axes.plot(mark["interval"], [mark["y"]] * 2, "|-", color=colour, lw=0.9)
    if panel["ratio"]:
        axes.axvline(1, color="#999999", linewidth=0.6, zorder=1)
    low, high = limits(panel["x"])
    # The longest bar needs room for its number.
    room = (
        high * (high / low) ** 0.1 if panel["x"]["log"] else high + 0.1 * (high - low)
    )
    axes.set_xlim(low, room)
    if columns > 1 and not panel["x"]["log"]:
        axes.locator_params(axis="x", nbins=4)
    label_bars(axes, panel, room)
    list_rows_downwards(axes, panel)


def draw_timeline(axes: Axes, panel: Panel, _columns: int) -> None:
    for series in panel["series"]:
        for lane in sorted({mark["y"] for mark in series["marks"]}):
            spans = [
                (mark["interval"][0], mark["interval"][1] - mark["interval"][0])
                for mark in series["marks"]
                if mark["y"] == lane and mark["interval"]
            ]
            # The outline keeps the shortest spans visible, and neighbours apart.
            red, green, blue = colors.to_rgb(series["colour"])
            axes.broken_barh(
                spans,
                (lane - 0.38, 0.76),
                facecolor=series["colour"],
                edgecolor=(0.6 * red, 0.6 * green, 0.6 * blue),
                linewidth=0.25,
                label=legend_label(series),
            )
    axes.set_xlim(0, 1.01 * (panel["x"]["range"] or (0, 1))[1])
    list_rows_downwards(axes, panel)


def heat_colours(panel: Panel) -> tuple[colors.Colormap, colors.Normalize]:
    low, high = panel["colour"]["range"] or (0, 1)
    if panel["ratio"]:
        reach = max(high, 1 / max(low, 1e-9), 1.1)
        return matplotlib.colormaps["PuOr"], colors.LogNorm(1 / reach, reach)
    norm = colors.LogNorm if panel["colour"]["log"] else colors.Normalize
    return matplotlib.colormaps["cividis"], norm(low, high)


def draw_heat(axes: Axes, panel: Panel, columns: int) -> None:
    width, height = len(panel["x"]["ticks"]), len(panel["y"]["ticks"])
    cells = panel["series"][0]["marks"]
    grid = [[math.nan] * width for _ in range(height)]
    for cell in cells:
        grid[int(cell["y"])][int(cell["x"])] = cell["value"]
    shades, norm = heat_colours(panel)
    x_edges = [column - 0.5 for column in range(width + 1)]
    y_edges = [row - 0.5 for row in range(height + 1)]
    mesh = axes.pcolormesh(x_edges, y_edges, grid, cmap=shades, norm=norm)
    if height <= MAX_LABELLED_CELLS_PER_SIDE and width <= 16 // columns:
        for cell in cells:
            red, green, blue, _ = shades(float(norm(cell["value"])))
            dark = 0.3 * red + 0.6 * green + 0.1 * blue < 0.5
            text = axes.text(cell["x"], cell["y"], cell["text"], ha="center")
            text.set(va="center", fontsize=6, color="white" if dark else "black")
    bar = axes.figure.colorbar(mesh, ax=axes)
    set_ticks(bar.ax.yaxis, panel["colour"])
    if panel["ratio"] and norm.vmax:
        bar.set_ticks(
            [float(f"{norm.vmax**p:.2g}") for p in (-0.9, -0.45, 0, 0.45, 0.9)]
        )
        bar.minorticks_off()
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face")
    set_ticks(axes.xaxis, panel["x"])
    set_ticks(axes.yaxis, panel["y"])
    for axis, count in ((axes.xaxis, width), (axes.yaxis, height)):
        if count > MAX_LABELLED_CELLS_PER_SIDE:
            for label in axis.get_ticklabels()[1::2]:
                label.set_visible(False)
    slant_crowded_ticks(axes, panel["x"], 60 // columns)


PAINTERS: dict[str, Callable[[Axes, Panel, int], None]] = {
    "lines": draw_lines,
    "bars": draw_bars,
    "heat": draw_heat,
    "timeline": draw_timeline,
    "scatter": draw_scatter,
    "points": draw_points,
}


def add_legend(figure: Figure, heading: str) -> None:
    entries: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        entries.update(zip(labels, handles, strict=True))
    heading = textwrap.fill(plain(heading, 240), int(16 * figure.get_figwidth()))
    if heading:
        figure.set_figheight(figure.get_figheight() + 0.15 * len(heading.splitlines()))
    if not entries:
        if heading:
            figure.suptitle(heading, fontsize=8)
    else:
        fitting = max(
            1, int(19 * figure.get_figwidth()) // (max(map(len, entries)) + 6)
        )
        lines = math.ceil(len(entries) / fitting)
        legend = figure.legend(
            entries.values(),
            entries.keys(),
            loc="outside upper center",
            ncols=math.ceil(len(entries) / lines),
            handletextpad=0.3,
            columnspacing=1.2,
            fontsize=7,
            title=heading,
        )
        # A crowded line's markers are too small to tell apart variants of one colour.
        for line in legend.get_lines():
            line.set_markersize(max(line.get_markersize(), MARKER_POINTS))
        figure.set_figheight(figure.get_figheight() + 0.1 + 0.15 * lines)


def freeze_layout(figure: Figure) -> None:
    """Lays the figure out once, and rounds where the panels are.

    The solver's last digits vary from run to run, and SVG ids are hashed from them.
    """
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    for axes in figure.axes:
        box = axes.get_position(original=True).bounds
        # The offset keeps round numbers, which are common, away from a tie.
        left, bottom, width, height = (round(side + 1e-9, 4) for side in box)
        axes.set_position((left, bottom, width, height))


def wrap_title(title: str, width: int) -> str:
    """Breaks lines after commas where it can, so that a card's name stays whole."""
    clauses = re.split("(?<=,) ", title)
    if max(map(len, clauses)) > width:
        return textwrap.fill(title, width)
    lines: list[str] = []
    for clause in clauses:
        if lines and len(lines[-1]) + len(clause) < width:
            lines[-1] += " " + clause
        else:
            lines.append(clause)
    return "\n".join(lines)


def add_note(axes: Axes, note: str, width: int) -> None:
    """Writes `note` under the label of the x axis."""
    axes.annotate(
        textwrap.fill(plain(note, 5 * width), width),
        xy=(0, 0),
        xycoords=("axes fraction", axes.xaxis.label),
        xytext=(0, -3),
        textcoords="offset points",
        fontsize=6.5,
        va="top",
    )


def draw(description: Description) -> Figure:
    panels, columns = description["panels"], description["columns"]
    rows = [panels[at : at + columns] for at in range(0, len(panels), columns)]
    heights = [max(panel["inches"] for panel in row) for row in rows]
    narrow = description["narrow"]
    across = 2 if narrow else columns  # How many such panels span the text.
    size = (COLUMN_INCHES if narrow else WIDTH_INCHES, sum(heights) + 0.65 * len(rows))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.add_gridspec(len(rows), columns, height_ratios=heights)
    drawn = []
    for at, panel in enumerate(panels):
        row, column = divmod(at, columns)
        axes = figure.add_subplot(grid[row, column])
        PAINTERS[panel["kind"]](axes, panel, across)
        drawn.append((axes, panel))
        width = (96 if across == 1 else 72) // across
        if panel["kind"] == "bars" and column and panel["y"] == panels[at - 1]["y"]:
            axes.tick_params(labelleft=False)
            axes.set_ylabel("")
        elif panel["kind"] == "bars" and column:
            # Long names of bars leave a title less room before the figure's edge.
            longest = max((len(name) for _, name in panel["y"]["ticks"]), default=0)
            width = max(width // 2, width - max(0, longest - 22))
        axes.set_title(wrap_title(plain(panel["title"], 220), width), loc="left")
        if panel["note"]:
            add_note(axes, panel["note"], width * 4 // 3)
    add_legend(figure, description["heading"])
    freeze_layout(figure)
    for axes, panel in drawn:
        if panel["kind"] == "points":
            label_points(axes, panel)
    return figure


def main() -> None:
    set_style()
    descriptions: list[Description] = json.load(sys.stdin)
    for description in descriptions:
        figure = draw(description)
        for kind, undated in ("svg", ["Date", "Creator"]), ("pdf", ["CreationDate"]):
            file = io.BytesIO()
            figure.savefig(file, format=kind, metadata=dict.fromkeys(undated))
            encoded = base64.b64encode(file.getvalue()).decode()
            print(f"{description['stem']}.{kind} {encoded}")


if __name__ == "__main__":
    main()
