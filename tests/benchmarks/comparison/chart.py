"""The ratios as an SVG of bars, with a panel for each machine.

It has no background, and only middle tones, so that it reads on light and dark pages alike.
"""

import math
import textwrap
from collections.abc import Iterator
from xml.etree.ElementTree import Element, indent, tostring

from .results import Machine
from .rows import Row, rows_of

GREY, BLUE, ORANGE = "#757e89", "#3585dd", "#dd6b20"
LABELS, PANEL, BARS, TOP, LINE = 126, 420, 232, 70, 20  # pixels
LEAST, MOST = 0.25, 50  # the ends of the axis
FASTER, SLOWER, OPEN = {"fill": BLUE}, {"fill": ORANGE}, {"fill": "none", "stroke": BLUE}


def shape(tag: str, **attributes: object) -> Element:
    return Element(
        tag,
        {
            key.replace("_", "-"): f"{value:.1f}" if isinstance(value, float) else str(value)
            for key, value in attributes.items()
        },
    )


def text(content: str, x: float, y: float, **style: object) -> Element:
    element = shape("text", x=x, y=y + 4, **style)
    element.text = content
    return element


def bar(start: float, end: float, y: float, paint: dict[str, str]) -> Element:
    return shape("rect", x=min(start, end), y=y - 5, width=abs(end - start), height=10, **paint)


def panel(name: str, rows: list[Row], left: int) -> Iterator[Element]:
    def place(ratio: float) -> float:
        return left + LABELS + BARS * math.log(min(max(ratio, LEAST), MOST) / LEAST, MOST / LEAST)

    for above, part in enumerate(reversed(textwrap.wrap(name, 34, max_lines=2))):
        yield text(part, place(1), TOP - 22 - 14 * above, font_weight=600)
    height = LINE * len(rows)
    for ratio in (0.5, 1, 2, 5, 10, 20):
        opacity = "1" if ratio == 1 else "0.25"
        yield shape(
            "rect", x=place(ratio) - 0.5, y=TOP - 10, width=1, height=height, opacity=opacity
        )
        yield text(f"{ratio}x", place(ratio), TOP + height, text_anchor="middle")
    for line, row in enumerate(rows):
        ratio, y = row.ratio, TOP + LINE * line
        assert ratio
        paint = SLOWER if ratio < 1 else OPEN if row.lacks_leader else FASTER
        yield text(row.workload.name, left + LABELS - 6, y, text_anchor="end")
        yield bar(place(1), place(ratio), y, paint)
        yield text(f"{ratio:.{2 if ratio < 10 else 1}f}x", place(max(ratio, 1)) + 6, y)


def legend(y: int) -> Iterator[Element]:
    keys = (
        (4, FASTER, "Tenon is faster"),
        (124, SLOWER, "A peer is faster"),
        (244, OPEN, "A leading peer is not timed"),
    )
    for x, paint, name in keys:
        yield from (bar(x, x + 14, y, paint), text(name, x + 20, y))


def svg(machines: list[Machine]) -> str:
    panels = {m.name: rows for m in machines if (rows := [row for row in rows_of(m) if row.ratio])}
    lines = max(map(len, panels.values()), default=0)
    width, height = PANEL * max(len(panels), 1), TOP + LINE * lines + 40
    root = shape("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    root.attrib |= {"width": str(width), "height": str(height), "fill": GREY}
    root.attrib |= {"font-family": "system-ui, sans-serif", "font-size": "12"}
    root.append(text("The fastest peer's time over Tenon's", 4, 12, font_size=14, font_weight=600))
    for index, (name, rows) in enumerate(panels.items()):
        root.extend(list(panel(name, rows, PANEL * index)))
    root.extend(list(legend(height - 12)))
    indent(root)
    return tostring(root, encoding="unicode") + "\n"
