"""Search all that the jobs store for cells that only a few rows have."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest


def staff(seed):
    """Each cell that starts with `zq` is in under 5 rows."""
    random, n_rows = np.random.default_rng(seed), 300
    table = pd.DataFrame(
        {
            "email": [f"zq{seed}x{row}@example.org" for row in range(n_rows)],
            "team": random.choice(["sales", "support"], n_rows).astype(object),
            "office": [f"zqoffice{seed}x{row // 3}" for row in range(n_rows)],
            "shift": [f"{hours}:30:00" for hours in random.integers(1, 9, n_rows)],
            "age": random.integers(18, 70, n_rows),
            "day": np.arange(n_rows) // 30 + 10 * seed,
        }
    )
    table.loc[::75, "team"], table.loc[7, "shift"] = "zqboard", "zqunknown"
    salary = 500 * table.age + random.normal(0, 3000, n_rows)
    return table.assign(salary=salary.round())


def files_with(*words):
    found = set()
    for path in filter(Path.is_file, [*Path("mlruns").rglob("*"), *Path().glob("mlflow.db*")]):
        content = path.read_bytes()
        if path.suffix == ".npz":
            with zipfile.ZipFile(io.BytesIO(content)) as arrays:
                content = b"".join(map(arrays.read, arrays.namelist()))
        spellings = [word.encode(coding) for word in words for coding in ("utf-8", "utf-32-le")]
        found |= {path.name for spelling in spellings if spelling in content}
    return found


@pytest.mark.parametrize("show_rows", [False, True])
def test_the_store_has_no_rare_label_unless_it_is_asked_for(cli, show_rows):
    staff(0).to_csv("staff.csv", index=False)
    staff(1).to_csv("later.csv", index=False)
    rare = ["zq0x", "zq1x", "zqoffice", "zqboard", "zqunknown"]
    options = ["--outcome", "lr", "--reliability", "lr", "--trials", 0, "--register", "m"]
    options += ["--by", "office", "--show-rows", str(show_rows)]
    said = cli("train", "staff.csv", "--target", "salary", *options)
    assert "'zqunknown' is no duration" in said
    if show_rows:
        assert {"report.html", "warnings.txt"} <= files_with(*rare)
        return
    cli("evaluate", "models:/m/1", "staff.csv", "--by", "team")
    cli("monitor", "models:/m/1", "staff.csv", "--time", "day", "--by", "office")
    cli("evaluate", "models:/m/1", "later.csv", "--by", "office")
    cli("update", "models:/m/1", "later.csv", "--time", "day", "--id", "email")
    assert files_with(*rare) == set()
