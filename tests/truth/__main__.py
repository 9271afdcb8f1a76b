"""Print the tables of docs/results/truth.md. Each argument picks the cases whose names hold it."""

import sys

import pandas as pd

from tests.truth.cases import CASES, figures_of


def measured(cases):
    return pd.DataFrame(
        {"table": str(case).replace(f", {case.method}", "").replace(", plain", "")}
        | {"method": case.method, "stage": stage, "answer": answer}
        | {"gap": figure.gap, "limit": figure.limit, "holds": figure.holds}
        for case in cases
        for (stage, answer), figure in figures_of(case).items()
    )


def print_table(table):
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    print(*(f"| {' | '.join(line)} |" for line in lines), "", sep="\n")


def summary(checks):
    return f"{checks.holds.sum()} of {len(checks)}; {checks.gap.abs().max():.3f}"


def report(checks):
    print(f"{checks.holds.sum():,} of {len(checks):,} checks hold.\n")
    for by in ("method", "stage"):
        cells = checks.groupby(["answer", by])[["holds", "gap"]].apply(summary).unstack()
        in_order = cells.reindex(checks.answer.unique(), columns=checks[by].unique())
        print_table(in_order.fillna("").reset_index())
    print_table(checks[~checks.holds].drop(columns="holds").round(3))


if __name__ == "__main__":
    report(measured(case for case in CASES if all(word in str(case) for word in sys.argv[1:])))
