"""What all verbs share."""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from numpy.linalg import LinAlgError

import ipr_mlflow
from ipr_mlflow.cli import main
from ipr_mlflow.cli.parser import VERBS, parse


def test_help_imports_no_library():
    script = "from ipr_mlflow.cli.parser import parse; import sys; parse(['train']);"
    script += "print(*{'numpy', 'pandas', 'sklearn', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script]).split() == []


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([verb, "--help"])
    assert "--json" in capsys.readouterr().out


def test_the_help_of_train_opens_with_the_few_options_that_most_need(capsys):
    with pytest.raises(SystemExit):
        main(["train", "--help"])
    opening = capsys.readouterr().out.partition("what the table cannot tell")[0]
    assert {*re.findall(r"--[a-z-]+", opening)} == {
        "--target",
        "--drop",
        "--confidence-level",
        "--register",
    }


@pytest.mark.parametrize("option", ["--prediction-column", "--group", "--test"])
def test_a_second_column_or_file_does_not_replace_the_first_in_silence(option, capsys):
    with pytest.raises(SystemExit, match="2"):
        parse(["train", option, "a", option, "b"])
    assert "got 'a' and 'b'" in capsys.readouterr().err


@pytest.mark.parametrize(
    "bug", [LinAlgError("Singular matrix"), ValueError("shapes"), ImportError("cannot import name")]
)
def test_a_bug_is_status_3_with_its_traceback(bug, store, monkeypatch, capsys):
    def fit(*_, **__):
        raise bug

    monkeypatch.setattr(ipr_mlflow.ReliabilityRegressor, "fit", fit)
    assert main(["train", "diabetes", "--trials", "0"]) == 3
    assert "Traceback" in capsys.readouterr().err


@pytest.mark.parametrize("verb", [["evaluate"], ["attach"], ["predict", "-o", "out.csv"]])
def test_an_unknown_model_is_a_mistake(cli, verb):
    for uri in ["models:/none/1", "models:/none@x", "models:/m-1", "models:/", "runs:/1/m", "x"]:
        cli(*verb, uri, "diabetes", status=2)


def test_the_clones_of_mlflow_run_share_their_state(tmp_path, monkeypatch):
    def state(folder):
        Path(folder, ".git").mkdir()
        with monkeypatch.context() as patch:
            patch.chdir(folder)
            return parse(["train"]).state.resolve()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("MLFLOW_RUN_ID", "1")
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        assert state(first) == state(second) == tmp_path / "cache/ipr-mlflow/.ipr"
    assert state(tmp_path) == tmp_path / ".ipr"
