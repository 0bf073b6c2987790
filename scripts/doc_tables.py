"""Printing a table, and putting it between <!-- name --> and <!-- end --> in a page of the docs."""

import re
from pathlib import Path

DOCS = Path(__file__).parent.parent / "docs"


def figure(value):
    """Three significant digits, and never an exponent for a large number."""
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def with_error(value, error):
    digits = 0 if error >= 5 else 1 if error >= 0.5 else 2 if error >= 0.05 else 3
    return f"{value:,.{digits}f} ± {error:,.{digits}f}"


def markdown(rows):
    """From dicts that share their keys."""
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(map(figure, row.values()) for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def publish(page, name, rows):
    """A table that the page has no place for is only printed."""
    table = rows if isinstance(rows, str) else markdown(rows)
    print(f"\n{name}\n{table}", flush=True)
    if page is not None:
        place = re.compile(f"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        text = (DOCS / page).read_text("utf-8")
        (DOCS / page).write_text(place.sub(lambda m: f"{m[1]}{table}\n{m[2]}", text), "utf-8")
