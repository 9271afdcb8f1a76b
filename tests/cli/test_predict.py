import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from tests.samples import OUTPUTS, assert_same, flats, line


@pytest.fixture
def model(store):
    fitted = ipr_mlflow.ReliabilityRegressor("lr", "lr").fit(*flats())
    ipr_mlflow.save_model(fitted, "model")
    return fitted


def test_rows_pass_through_as_typed_with_the_numbers_of_python(cli, write, model):
    table = write(n_rows=50, seed=1, change=lambda t: t.dropna().assign(ref="007", note="=1+1"))
    cli(
        "predict",
        "model",
        "flats.csv",
        "-o",
        "out.csv",
        "--confidence-level",
        0.8,
        "--tolerance",
        9,
    )
    given, written = (pd.read_csv(f, dtype=str, na_filter=False) for f in ("flats.csv", "out.csv"))
    pd.testing.assert_frame_equal(written[list(given)], given)
    assert_same(
        pd.read_csv("out.csv")[[*OUTPUTS, "p_within"]], model.predict_reliability(table, 0.8, 9)
    )


def test_unfamiliar_rows_are_counted_and_the_first_explained(cli, model, monkeypatch):
    monkeypatch.setattr("ipr_mlflow.data.table.BLOCK_ROWS", 4)
    X, _ = flats()
    rows = X[~model.predict_reliability(X).unfamiliar].dropna().head(10).reset_index(drop=True)
    rows.to_csv("usual.csv", index=False)
    assert "unfamiliar" not in cli("predict", "model", "usual.csv", "-o", "out.csv")

    rows.assign(area=rows.area.mask(rows.index.isin([5, 9]), 1e6)).to_csv("odd.csv", index=False)
    said = cli("predict", "model", "odd.csv", "-o", "out.csv")
    assert "2 row(s) are unlike the training data" in said
    assert "row 7: area = 1000000 is above the training range" in said
    assert pd.read_csv("out.csv").unfamiliar.sum() == 2


def test_options_may_name_columns_and_give_the_numbers_of_python(cli, write, model):
    table = write(n_rows=20, seed=1, change=lambda t: t.assign(asking=3.5 * t.area).dropna())
    words = "--quantiles 0.5,0.975 --above asking --tolerance 10% --corrected --reasons 2"
    cli("predict", "model", "flats.csv", "-o", "out.csv", *words.split())
    expected = model.predict_reliability(
        table,
        tolerance=0.1 * model.predict(table),
        quantiles=[0.5, 0.975],
        above=table.asking,
        corrected=True,
        reasons=2,
    )
    written = pd.read_csv("out.csv", keep_default_na=False)[list(expected)]
    assert_same(written.iloc[:, :-2], expected.iloc[:, :-2])
    assert written.iloc[:, -2:].to_numpy().tolist() == expected.iloc[:, -2:].to_numpy().tolist()
    assert "no column 'limit'" in cli(
        "predict", "model", "flats.csv", "-o", "out.csv", "--tolerance", "limit", status=2
    )


@pytest.mark.parametrize("by", ["rooms", "agent"])
def test_totals_are_written_in_place_of_rows(cli, write, model, by):
    table = write(n_rows=60, seed=1, change=lambda t: t.assign(agent=["007", "008"] * 30))
    words = ["predict", "model", "flats.csv", "-o", "out.csv", "--total-by", by]
    expected = model.predict_total(table, by, 0.8)
    assert f"Wrote {len(expected)} total(s)" in cli(*words, "--confidence-level", 0.8)
    written = pd.read_csv("out.csv", dtype={by: str})
    assert written.pop(by).tolist() == expected.index.astype(str).tolist()
    assert_same(written, expected)
    assert "Leave one of them out" in cli(*words, "--corrected", status=2)


def test_a_total_for_each_pair_of_values(cli, write, model):
    table = write(n_rows=60, seed=1, change=lambda t: t.assign(agent=["007", "b", None] * 20))
    totals = model.predict_total(table, ["agent", "rooms"])
    assert totals.index.names == ["agent", "rooms"]
    pair = table.groupby(["agent", "rooms"], dropna=False).ngroup()
    assert_same(
        totals.reset_index(drop=True), model.predict_total(table, pair).reset_index(drop=True)
    )

    cli("predict", "model", "flats.csv", "-o", "out.csv", "--total-by", "agent,rooms")
    written = pd.read_csv("out.csv", dtype={"agent": str})
    assert written.iloc[0, :2].tolist() == list(totals.index[0])
    assert_same(written.iloc[:, 2:], totals.reset_index(drop=True))


def test_files_are_read_by_the_models_own_rules(cli, write, train):
    def with_loads(cells):
        return lambda table: table.assign(load=cells[: len(table)])

    cells = [f"{n} kg" if n % 20 else f"{n} lb" for n in range(400)]
    write("mixed.csv", change=with_loads(cells))
    train("--register", "flats", data="mixed.csv")
    write(n_rows=3, change=with_loads(["5 lb", "6 lb", "7 lb"]))
    said = cli("predict", "models:/flats/1", "flats.csv", "-o", "out.csv")
    assert "Wrote 3 row(s)" in said


def test_totals_say_when_rows_are_unfamiliar(cli, write, model):
    write(n_rows=20, seed=1, change=lambda table: table.assign(area=table.area * 1000))
    said = cli("predict", "model", "flats.csv", "-o", "out.csv", "--total-by", "rooms")
    assert "row(s) are unlike the training data" in said
    assert "above the training range" in said


def test_a_clash_names_prefix_and_leaves_an_earlier_file_whole(cli, write, model):
    write(change=lambda table: table.assign(lower=1))
    Path("out.csv").write_text("earlier")
    assert "--prefix" in cli("predict", "model", "flats.csv", "-o", "out.csv", status=2)
    assert Path("out.csv").read_text() == "earlier"
    cli("predict", "model", "flats.csv", "-o", "out.csv", "--prefix", "ipr_")
    assert {"lower", "ipr_lower"} <= set(pd.read_csv("out.csv"))


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.xlsx"])
def test_zero_rows_give_zero_rows(cli, write, model, output):
    write(change=lambda table: table.head(0))
    assert "Wrote 0 row(s)" in cli("predict", "model", "flats.csv", "-o", output)


def test_a_missing_column_or_model_is_named(cli, write, model):
    write(change=lambda table: table.drop(columns="area"))
    assert "no column 'area'" in cli("predict", "model", "flats.csv", "-o", "out.csv", status=2)
    assert "nowhere" in cli("predict", "nowhere", "flats.csv", "-o", "out.csv", status=2)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_memory_stays_flat_from_100_000_rows_to_a_million(store):
    ipr_mlflow.save_model(ipr_mlflow.ReliabilityRegressor("lr").fit(*line()), "model")
    script = (
        "from ipr_mlflow.cli import main;"
        "assert not main('predict model in.csv -o out.csv'.split());"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peaks = []
    for n_rows in (100_000, 1_000_000):
        line(n_rows)[0].to_csv("in.csv", index=False)
        peaks.append(int(subprocess.check_output([sys.executable, "-c", script]).split()[-1]))
        assert np.isfinite(pd.read_csv("out.csv").upper).sum() == n_rows
    print(peaks)
    assert peaks[1] < 1.15 * peaks[0]


def test_a_column_of_tolerances_may_mix_percentages_and_amounts(cli, write, model):
    table = write(n_rows=20, change=lambda t: t.assign(Limit=["2%", "9"] * 10))
    cli("predict", "model", "flats.csv", "-o", "out.csv", "--tolerance", "limit")
    share, amount = (model.predict_reliability(table, tolerance=t).p_within for t in ("2%", 9))
    expected = share.where(table.Limit == "2%", amount)
    np.testing.assert_allclose(pd.read_csv("out.csv").p_within, expected)
    np.testing.assert_allclose(
        model.predict_reliability(table, tolerance=table.Limit).p_within, expected
    )


@pytest.mark.parametrize("option", ["--above", "--tolerance"])
def test_a_gap_is_named_by_its_row_in_the_file(cli, write, model, option):
    write(n_rows=4, change=lambda t: t.assign(limit=[1, 2, None, 4]))
    said = cli("predict", "model", "flats.csv", "-o", "out.csv", option, "limit", status=2)
    assert "missing in row 4" in said


def test_totals_never_replace_the_rows(cli, write, model):
    write(n_rows=20)
    said = cli("predict", "model", "flats.csv", "-o", "./flats.csv", "--total-by", "zone", status=2)
    assert "would replace" in said
    assert len(pd.read_csv("flats.csv")) == 20
