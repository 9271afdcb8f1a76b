"""The MLflow projects, run by `mlflow run`."""

import re
import subprocess
import tomllib

import pytest
import yaml

from ipr_mlflow.cli.parser import VERBS, parse
from tests.samples import ROOT, flats

HEADLINE = {"reliability_corr", "reliability_rmse", "picp"}


def mlflow_run(project, *options, **parameters):
    pairs = [word for key, value in parameters.items() for word in ("-P", f"{key}={value}")]
    command = ["mlflow", "run", str(project), "--env-manager", "local", *options, *pairs]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def test_a_project_run_is_adopted_and_takes_any_option(store, tmp_path):
    X, y = flats()
    X.join(y.rename("sale price")).to_csv(data := tmp_path / "my flats.csv", index=False)
    options = {"target": "sale price", "outcome": "lr", "confidence_level": "0.90", "refit": "true"}
    mlflow_run(
        ROOT, "--run-name", "mine", data=data, trials=1, state=tmp_path, register="m", **options
    )
    [run] = store.search_runs(["0"])
    assert (run.info.run_name, run.info.status) == ("mine", "FINISHED")
    assert set(run.data.metrics) >= HEADLINE
    assert run.data.metrics["confidence_level"] == 0.9
    assert store.get_model_version("m", "1").run_id == run.info.run_id


@pytest.mark.parametrize(
    "file",
    [ROOT / "MLproject", *sorted(ROOT.glob("projects/*/MLproject"))],
    ids=lambda file: file.parent.name,
)
def test_every_entry_point_is_a_command_that_parses(file):
    project = yaml.safe_load(file.read_text())
    assert (file.parent / project["conda_env"]).is_file()
    for entry in project["entry_points"].values():
        command = re.sub(r"\{\w+\}", "1", entry["command"])
        module, *words = command.split("python -m ")[1].split()
        if module == "ipr_mlflow":
            assert parse(words).verb == words[0]
        else:
            assert ROOT.joinpath(*module.split(".")).with_suffix(".py").is_file()


def test_every_verb_is_an_entry_point():
    assert set(yaml.safe_load((ROOT / "MLproject").read_text())["entry_points"]) == {"main", *VERBS}


@pytest.mark.parametrize(
    ("file", "extra"), [("conda.yaml", None), ("projects/conda-networks.yaml", "networks")]
)
def test_conda_lists_the_packages_dependencies(file, extra):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    expected = project["dependencies"] + project["optional-dependencies"].get(extra, [])
    assert yaml.safe_load((ROOT / file).read_text())["dependencies"][-1]["pip"] == expected


@pytest.mark.slow
def test_the_production_story(store, shared_data, monkeypatch):
    monkeypatch.setenv("IPR_DATA_DIR", str(shared_data))
    out = mlflow_run(ROOT / "projects/production")
    runs = {run.info.run_name: run.data.metrics for run in store.search_runs(["0"])}
    assert str(store.get_registered_model("bike").aliases["champion"]) == "5"
    assert runs["evaluate"]["picp"] == pytest.approx(0.9, abs=0.04)
    assert runs["monitor"]["estimated_mae"] == pytest.approx(
        runs["evaluate"]["outcome_mae"], rel=0.2
    )
    assert (runs["monitor"]["alarm"], runs["an alarm"]["alarm"]) == (0, 1)
    assert runs["update"]["picp_without_update"] < 0.7
    assert runs["update again"]["picp"] == pytest.approx(0.9, abs=0.05)
    assert "{'predictions': [{'prediction':" in out


@pytest.mark.slow
def test_ames(store, shared_data, tmp_path):
    options = {"target": "SalePrice", "drop": "Order,PID", "register": "ames", "state": tmp_path}
    assert "beats a constant one" in mlflow_run(ROOT, data=shared_data / "ames.csv.gz", **options)
    assert store.get_model_version("ames", "1").status == "READY"


@pytest.mark.slow
def test_the_opening_figure(store):
    pytest.importorskip("torch")
    mlflow_run(ROOT / "projects/opening_figure", rows=500)
    [run] = store.search_runs(["0"])
    assert set(run.data.metrics) >= HEADLINE
    assert store.list_artifacts(run.info.run_id, "figures")


@pytest.mark.slow
def test_the_papers_study_cut_short(store, shared_data, tmp_path, monkeypatch):
    monkeypatch.setenv("IPR_DATA_DIR", str(shared_data))
    options = {
        "data": "ise,housing",
        "outcomes": "lr",
        "repeats": 2,
        "trials": 0,
        "state": tmp_path,
    }
    mlflow_run(ROOT / "projects/paper_quick", **options)
    assert [run.info.status for run in store.search_runs(["0"])] == (1 + 2 * 22) * ["FINISHED"]
