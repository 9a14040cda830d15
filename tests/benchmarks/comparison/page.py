"""Putting the tables and the chart into a page of the docs."""

from pathlib import Path

from .chart import svg
from .results import Result, merge, read, write
from .tables import markdown
from .workloads import FOLDER

BEGIN, END = "<!-- compare.py writes from here -->", "<!-- to here -->"
PUBLISHED = FOLDER / "results.jsonl"


def kept_parts(page: Path) -> tuple[str, str]:
    before, _, rest = page.read_text("utf-8").partition(BEGIN)
    _, end, after = rest.partition(END)
    if not end:
        raise ValueError(f"{page} needs the line {BEGIN}, and later {END}")
    return before, after


def redraw(page: Path, results: list[Result]) -> None:
    """Adds the results to the published ones, and draws the page from them all."""
    before, after = kept_parts(page)
    machines = merge(read([PUBLISHED]) + results)
    write(PUBLISHED, machines)
    chart = page.with_suffix(".svg")
    chart.write_text(svg(machines), "utf-8")
    picture = f"![The fastest peer's time over Tenon's, as in the tables below]({chart.name})"
    page.write_text(
        f"{before}{BEGIN}\n\n{picture}\n\n{markdown(machines)}\n\n{END}{after}", "utf-8"
    )
