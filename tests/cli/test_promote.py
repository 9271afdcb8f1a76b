"""Forcing an alias, and rolling it back."""

import pytest

import ipr_mlflow
from tests.samples import flats
from tests.test_projects import ROOT, mlflow_run


@pytest.fixture
def champion(store):
    """Registers three versions, of which the last is poor. Tells which has an alias."""
    X, y = flats(300)
    model = ipr_mlflow.ReliabilityRegressor("lr", "constant", cv=3, random_state=0)
    good, poor = (ipr_mlflow.log_model(model.fit(rows, y)) for rows in (X, X[["heating"]]))
    store.create_registered_model("flats")
    for logged in (good, good, poor):
        store.create_model_version("flats", logged.model_uri)
    return lambda alias="champion": int(store.get_registered_model("flats").aliases[alias])


def test_force_overrules_the_gate_and_previous_undoes_it(champion, cli, write, store):
    write("fresh.csv", seed=1)
    assert "--force" in cli("promote", "flats", 1, status=2)
    cli("promote", "flats", 1, "--time", "sold", "fresh.csv")
    assert "Give a version's number" in cli("promote", "flats", "previous", "--force", status=2)

    forced = cli("promote", "flats", 3, "fresh.csv", "--force", "--json")
    tags = store.get_model_version("flats", "3").tags
    assert (champion(), forced["promoted"], tags["ipr.promotion"]) == (3, True, "forced")
    assert tags["ipr.promotion.reasons"].startswith("The gate would have refused it.")

    back = cli("promote", "flats", "previous", "--force", "--json")
    run = store.get_run(back["run_id"])
    assert (champion(), run.info.run_name) == (1, "forced: promote flats 1")
    assert run.data.tags["ipr.promotion.holder"] == "3"
    assert "worse" in cli("promote", "flats", "previous", "fresh.csv", status=1)
    cli("promote", "flats", 99, "--force", status=2)
    assert champion() == 1


def test_each_alias_has_its_own_previous_even_after_a_move_by_hand(champion, store):
    def force(version, alias="champion"):
        return int(ipr_mlflow.promote("flats", version, alias=alias, force=True).version)

    for version, alias in [(1, "champion"), (3, "canary"), (2, "champion"), (2, "canary")]:
        force(version, alias)
    force(2)  # which moves nothing
    assert (force("previous", "canary"), force("previous"), force("previous")) == (3, 1, 2)
    store.set_registered_model_alias("flats", "champion", "3")
    assert force("previous") == 2


def test_a_promotion_by_a_release_that_noted_no_move_can_be_undone(champion, store):
    store.set_registered_model_alias("flats", "champion", "3")
    assert ipr_mlflow.promote("flats", 1, *flats(300, 1)).promoted
    store.delete_registered_model_tag("flats", "ipr_last_move_champion")
    assert ipr_mlflow.promote("flats", "previous", force=True).version == "3"
    assert "champion's" not in " ".join(ipr_mlflow.promote("flats", 3, *flats(300, 1)).reasons)


@pytest.mark.slow
def test_mlflow_run_rolls_back_without_data(champion):
    for version in (1, 2):
        ipr_mlflow.promote("flats", version, force=True)
    mlflow_run(ROOT, "-e", "promote", name="flats", version="previous", force="true")
    assert champion() == 1
