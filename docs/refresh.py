"""Rewrite the reference's tables from the package's own, and the README's table and picture."""

import io
import re
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.conformal.metrics import METRICS
from ipr_mlflow.decisions.outputs import OUTPUTS, REQUEST_OPTIONS
from ipr_mlflow.evaluation.report.figures import BLUE, INK, ORANGE, tidy

DOCS = Path(__file__).parent
BLOCKS = ("python", "text")  # an example, and what it prints
TABLES = {
    "| column | added by | meaning |": [(x.name, x.when, x.meaning) for x in OUTPUTS.values()],
    "| option | type | meaning |": [
        (x.name, f"list of {x.type}" if x.many else x.type, x.meaning)
        for x in REQUEST_OPTIONS.values()
    ],
    "| metric | better | meaning |": [(x.name, x.better, x.meaning) for x in METRICS.values()],
}


def with_tables(page: str) -> str:
    """The page, with new lines in the first table under each of those heads."""
    for head, lines in TABLES.items():
        table = re.search(rf"{re.escape(head)}\n(\|.*\n)*", page)
        assert table, head
        cells = (f"| `{name}` | {middle or ''} | {meaning} |\n" for name, middle, meaning in lines)
        page = page.replace(table[0], "".join([f"{head}\n| --- | --- | --- |\n", *cells]), 1)
    return page


def run_example(page: str) -> tuple[str, dict[str, Any]]:
    """The page with what its example now prints, and the example's variables."""
    code, shown = (re.findall(rf"```{kind}\n(.*?)```", page, re.S)[0] for kind in BLOCKS)
    variables: dict[str, Any] = {}
    with redirect_stdout(io.StringIO()) as printed:
        exec(code, variables)
    return page.replace(shown, printed.getvalue(), 1), variables


def intervals_figure(model: ReliabilityRegressor, X: pd.DataFrame, y: pd.Series) -> Figure:
    """The model's intervals for 100 new rows."""
    rows = model.predict_reliability(X, confidence_level=0.9).assign(target=y)
    rows = rows.sort_values("expected_error", ignore_index=True)
    off = rows[["lower", "upper", "target"]].sub(rows["prediction"], axis=0)
    held = off["target"].between(off["lower"], off["upper"])

    figure = Figure(figsize=(8, 3), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.vlines(
        off.index, off["lower"], off["upper"], BLUE, alpha=0.35, lw=3.5, label="90% interval"
    )
    axes.plot(off["target"][held], ".", color=INK, label=f"True value inside it ({held.sum()})")
    axes.plot(off["target"][~held], "x", color=ORANGE, ms=5, label=f"Outside it ({(~held).sum()})")
    axes.set_xticks([6, 93], ["most reliable", "least reliable"])
    axes.set(xlim=(-1, 100), xlabel="100 new rows", ylabel="Distance from the prediction")
    tidy(axes)
    axes.grid(False, axis="x")
    return figure


if __name__ == "__main__":
    reference = DOCS / "reference.md"
    reference.write_text(with_tables(reference.read_text("utf-8")), "utf-8")
    readme = DOCS.parent / "README.md"
    page, example = run_example(readme.read_text("utf-8"))
    readme.write_text(page, "utf-8")
    figure = intervals_figure(example["model"], example["X"][-100:], example["y"][-100:])
    figure.savefig(DOCS / "images" / "intervals.png")
