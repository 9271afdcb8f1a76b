"""What a reader finds on a version's card and in its report, against what the jobs did."""

import html
import re
import warnings
from pathlib import Path

import mlflow
import numpy as np
import pytest
from mlflow.models import Model, infer_signature

import ipr_mlflow
from ipr_mlflow import ReliabilityRegressor
from ipr_mlflow.tracking import cautions, runs
from ipr_mlflow.tracking.card import Card
from ipr_mlflow.tracking.flavor import saving_options
from tests.samples import flats, line

X, Y = line(600)
TIME = np.arange(150) // 50


def quick(**settings):
    return ReliabilityRegressor("lr", "constant", cv=2, random_state=0, **settings)


def card_of(store, version):
    return html.unescape(store.get_model_version("m", version).description)


def report_of(run_id):
    return mlflow.artifacts.load_text(f"runs:/{run_id}/report.html")


def test_warnings_and_the_version_reach_every_page(cli, store):
    X.assign(tax=Y / 5, y=Y).to_csv("rows.csv", index=False)
    options = ["--outcome", "lr", "--reliability", "constant", "--trials", 0, "--register", "m"]
    result = cli("train", "rows.csv", "--target", "y", *options, "--json")
    run = store.get_run(run_id := result["run_id"])
    described = html.unescape(run.data.tags[runs.DESCRIPTION])
    card, report = card_of(store, "1"), report_of(run_id)
    for page in (described, card, html.unescape(report)):
        assert re.search(r"Warning: [^\n]*tax", page)
    assert "tax" in mlflow.artifacts.load_text(f"runs:/{run_id}/warnings.txt")
    assert "version 1 of m" in report
    assert f"`report.html`, an artifact of run {run_id}" in card

    [said] = [line for line in result["summary"] if line.startswith("Report: ")]
    assert Path(said.removeprefix("Report: ")).read_text("utf-8") == report
    assert f"[{said}](#/experiments/0/runs/{run_id}/artifacts/report.html)" in described


def test_a_card_leads_with_the_latest_verdict_and_says_why_it_was_promoted(store):
    def banners(version="1"):
        found = store.get_model_version("m", version)
        logged = store.get_logged_model(found.source.removeprefix("models:/"))
        cards = [found.description, logged.tags[runs.DESCRIPTION]]
        ours, theirs = (re.findall(r"(?m)^> .*", html.unescape(card)) for card in cards)
        assert ours == theirs
        assert cards[0].startswith("> ")
        return ours

    options = {"n_trials": 0, "register": "m", "promote": True}
    trained = ipr_mlflow.train(quick(), X, Y, **options)
    [promoted] = banners()
    assert promoted.startswith("> **Promoted to @champion")
    assert trained.reasons[0] in promoted
    assert promoted.endswith(f"(#/experiments/0/runs/{trained.run_id})")

    later, target = line(300, seed=1)
    for shift in (0, 2):
        result = ipr_mlflow.evaluate("models:/m@champion", later, target + shift, source="may.csv")
    check, still_promoted = banners()
    assert "on 300 rows of may." in check
    assert result.summary[1][:60] in check
    assert (result.run_id in check, still_promoted) == (True, promoted)
    with pytest.warns(UserWarning, match="flatter"):
        ipr_mlflow.evaluate("models:/m/1", X, Y)
    assert banners()[0] == check

    refused = ipr_mlflow.train(quick(outcome_params={"alpha": 1e9}), later, target, **options)
    assert banners("2")[0].startswith("> **Refused as @champion")
    assert refused.summary[0] in html.unescape(report_of(refused.run_id))


@pytest.mark.parametrize(
    ("settings", "tolerance"),
    [
        ({}, ["none", "that of y"]),
        ({"tolerance": 0.1, "error_scale": "relative"}, ["0.1", "share of the prediction"]),
    ],
)
def test_a_card_gives_each_params_type_default_and_unit(settings, tolerance):
    model = quick(confidence_level=0.8, **settings).fit(X, Y.rename("y") + 50)
    lines = Card(model).markdown("models:/m/1").replace("&emsp;", "").splitlines()
    cells = [line.strip("| ").split(" | ") for line in lines if line.startswith("|")]
    rows = {name: [cell.partition(":")[0] for cell in rest[:3]] for name, *rest in cells}
    assert rows["confidence_level"] == ["number", "0.8", "share"]
    assert rows["tolerance"] == ["number", *tolerance]
    assert rows["quantiles"] == ["list of numbers", "none", "shares"]
    assert rows["reasons"] == ["whole number", "0", "columns"]


def test_the_users_signature_and_example_survive_and_latest_is_recorded_as_a_number(store):
    model, example = quick().fit(X[:150], Y[:150]), X.head(2).round(2)
    signature = infer_signature(X, model.predict_reliability(X), {"confidence_level": 0.7})
    given = {"signature": signature, "input_example": (example, {"confidence_level": 0.6})}
    ipr_mlflow.log_model(model, registered_model_name="m", **given)

    ipr_mlflow.update("models:/m@latest", X[150:300], Y[150:300], time=TIME, source="march.csv")
    result = ipr_mlflow.evaluate("models:/m/Latest", X[300:], Y[300:], recalibrate=True)
    for version in ("2", "3"):
        folder = mlflow.artifacts.download_artifacts(f"models:/m/{version}")
        described = Model.load(folder)
        assert described.signature == signature
        assert described.load_input_example(folder).to_dict("list") == example.to_dict("list")
        assert described.load_input_example_params(folder) == {"confidence_level": 0.6}
        assert "| tolerance" not in card_of(store, version)
    assert "from a backtest on the new labels of march." in card_of(store, "2")
    assert store.get_model_version("m", "2").tags["ipr.updated_from"] == "models:/m/1"
    assert store.get_model_version("m", "3").tags["ipr.recalibrated_from"] == "models:/m/2"
    assert store.get_run(result.run_id).data.params["model_uri"] == "models:/m/2"
    assert "version 2 of m" in report_of(result.run_id)


def test_the_made_up_example_fits_the_users_signature(tmp_path):
    table, target = flats(100)
    table = table.astype({"heating": str, "floor": float})
    signature = infer_signature(table)
    ipr_mlflow.save_model(quick().fit(table, target), tmp_path / "typed", signature=signature)
    served = mlflow.pyfunc.load_model(str(tmp_path / "typed"))
    assert np.isfinite(served.predict(served.input_example).upper).all()


@pytest.mark.parametrize("signature", [None, infer_signature(X)])
def test_a_model_that_does_not_say_whose_its_signature_is(tmp_path, signature):
    ipr_mlflow.save_model(quick().fit(X, Y), folder := tmp_path / "model", signature=signature)
    described = Model.load(str(folder))
    del described.flavors["ipr"]["users_signature"]
    described.save(str(folder / "MLmodel"))
    assert saving_options(str(folder))["signature"] == signature


@pytest.mark.parametrize(
    ("warning", "logged"),
    [
        ("Column 'it' mixes '5 kg' with \"O'Hara\", so", "Column 'it' mixes '…' with '…', so"),
        ("Columns 'a' and 'b' give the target away", "Columns 'a' and 'b' give the target away"),
    ],
)
def test_a_logged_warning_quotes_no_cell(warning, logged):
    assert cautions.without_cells(warning) == logged


@pytest.mark.parametrize(("action", "n_shown"), [("ignore", 0), ("always", 1)])
def test_a_warning_is_kept_once_and_shown_as_the_caller_wants(action, n_shown):
    with warnings.catch_warnings(record=True) as shown:
        warnings.filterwarnings(action, module=re.escape(__name__))
        with cautions.collecting():
            for _ in range(2):
                with cautions.collecting():
                    warnings.warn("Mind this.", stacklevel=1)
            assert cautions.lines() == ["Warning: Mind this."]
    assert len(shown) == n_shown
    assert not cautions.so_far()
