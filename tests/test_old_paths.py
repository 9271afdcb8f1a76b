"""The module paths of the first release keep importing."""

from importlib import import_module
from importlib.util import find_spec

import pytest

RELEASED = {
    "cli": "inputs options parser verbs",
    "core": "calibration digest familiarity features folds inputs metrics rows schema seen values",
    "data": "built_in cells columns dates delimited files loading names numbers options parquet "
    "suspicious synthetic table uci workbook writing",
    "learners": "opinions opinions.forest opinions.linear opinions.network opinions.splines",
    "networks": "adam committee delta estimator levenberg losses perceptrons pool sampling scaling "
    "settings",
    "reliability": "auto auto.forest auto.head auto.smoothers auto.solvers auto.trainer "
    "auto.format_1 auto.witness base heuristics learned refits scores",
    "report": "comparison coverage figures opening_figure page wording",
    "studies": "assessment binning compare coverage coverage_scores coverage_sets drivers formats "
    "gate labelled memorised monitoring opening_figure periods protocol resampling review scoring "
    "segments tables training",
    "tracking": "attaching children comparing coverage evaluating evaluator flavor monitoring "
    "promoting records registry requirements runs serving source storage training",
    "tuning": "objectives search spaces stages",
}


@pytest.mark.parametrize("package", RELEASED)
def test_every_module_imports(package):
    if package in ("networks", "studies", "tracking") and not find_spec("torch"):
        pytest.skip("some of these modules need torch")
    for name in ["", *RELEASED[package].split()]:
        assert import_module(f"ipr_mlflow.{package}.{name}".rstrip(".")).__spec__


def test_an_old_path_gives_the_very_objects():
    from ipr_mlflow.studies import gate
    from ipr_mlflow.tracking.training import train

    assert gate is import_module("ipr_mlflow.promotion.gate")
    assert train is import_module("ipr_mlflow").train
