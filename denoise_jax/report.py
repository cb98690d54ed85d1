"""An evaluation's result as a terminal table, a CSV file and an HTML page."""

import base64
import csv
import io
from pathlib import Path
from typing import Any

import jinja2

from denoise_core.data.images import centre, encode_png
from denoise_core.evaluation.scoring import SIDES, Triple

Result = dict[str, Any]
PICTURE_SIDE = 512


def figure(value: float, name: str) -> str:
    """A score, to the digits that papers give."""
    return f"{value:.2f}" if name in ("psnr", "fid") else f"{value:.4f}"


def table(result: Result) -> str:
    """The means, and the protocol."""
    lines = [" " * 8 + "".join(f"{name.upper():>9}" for name in result["noisy"])]
    for side in SIDES:
        lines.append(f"{side:8}" + "".join(f"{figure(v, k):>9}" for k, v in result[side].items()))
    protocol = ", ".join(f"{k} {v}" for k, v in result["protocol"].items() if v is not None)
    return "\n".join([*lines, "", protocol])


def spreadsheet(result: Result) -> bytes:
    """A row for each image, with the protocol in each."""
    rows = [
        {"name": image["name"]}
        | {f"{side}_{name}": value for side in SIDES for name, value in image[side].items()}
        | {"model": result["model"], **result["protocol"]}
        for image in result["images"]
    ]
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([list(rows[0]), *(map(_inert, row.values()) for row in rows)])
    return text.getvalue().encode("utf-8-sig", "replace")  # The mark tells Excel the encoding.


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, quoted or not."""
    formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if formula else cell


class Page:
    """One self-contained page, with the centre of each image at full resolution."""

    def __init__(self) -> None:
        self.pictures: list[dict[str, str]] = []

    def add(self, triple: Triple) -> None:
        """Keeps the next image."""
        files = {k: encode_png(centre(v, PICTURE_SIDE)) for k, v in triple._asdict().items()}
        self.pictures.append({k: base64.b64encode(v).decode() for k, v in files.items()})

    def render(self, result: Result) -> bytes:
        """The page's file."""
        source = Path(__file__).with_name("report.html").read_text("utf-8")
        template = jinja2.Template(source, autoescape=True)
        page = template.render(**result, pictures=self.pictures, figure=figure, sides=SIDES)
        return page.encode("utf-8", "replace")
