import mlflow
import numpy as np
import pandas as pd
import pytest

import ipr_mlflow
from ipr_mlflow.conformal.metrics import reliability_metrics
from ipr_mlflow.jobs import train as training
from tests.samples import flats

X, Y = flats()


def test_a_run_records_everything_and_its_metrics_are_those_of_unseen_rows(cli, write, store):
    write()
    result = cli(
        "train", "flats.csv", "--target", " Price", "--trials", 2, "--register", "flats", "--json"
    )
    run, model = store.get_run(result["run_id"]), ipr_mlflow.load_model(result["model_uri"])
    unseen = ~model.has_seen(X, Y)
    expected = reliability_metrics(
        Y[unseen], model.answer(X[unseen]).against(Y[unseen], 0.95), 0.95
    )
    assert unseen.sum() == 80
    assert result["metrics"] == pytest.approx(expected | {"confidence_level": 0.95})

    logged = store.get_logged_model(run.outputs.model_outputs[0].model_id)
    assert {metric.key: metric.value for metric in logged.metrics} == result["metrics"]
    assert run.data.params["outcome.max_depth"] == str(model.outcome_params["max_depth"])
    assert {used.dataset.name for used in run.inputs.dataset_inputs} == {"flats"}
    assert len({used.dataset.digest for used in run.inputs.dataset_inputs}) == 2
    assert store.get_metric_history(run.info.run_id, "tuning/outcome_loss")
    [tested_on] = [
        used.dataset for used in run.inputs.dataset_inputs if used.tags[0].value == "testing"
    ]
    assert {metric.dataset_digest for metric in logged.metrics} == {tested_on.digest}
    assert logged.name.startswith("flats-price")
    assert len(mlflow.load_table("tuning_trials.json", [run.info.run_id])) == 4
    assert len(store.list_artifacts(run.info.run_id, "figures")) == 3
    assert "<html" in mlflow.artifacts.load_text(f"{run.info.artifact_uri}/report.html")
    assert len(store.search_runs(["0"])) == 1
    assert store.get_registered_model("flats").aliases == {}


def test_the_run_names_the_options_that_shaped_it_and_the_winning_trials(train, store):
    options = {"by": "heating", "drop": "rooms,lift", "time": "sold", "trials": "3"}
    options |= {"objective": "crps"}
    result = train(*(f"--{name}={value}" for name, value in options.items()), "--json")
    run = store.get_run(result["run_id"]).data
    assert options.items() <= run.params.items()
    assert run.params["tuning.reliability_loss"] == "held-out CRPS"
    trials = mlflow.load_table("tuning_trials.json", [result["run_id"]])
    for winner in trials[trials.best].itertuples():
        assert run.metrics[f"tuning/{winner.stage}_best"] == pytest.approx(winner.loss)
        assert run.metrics[f"tuning/{winner.stage}_best_trial"] == winner.trial
    assert trials.best.sum() == len(store.list_artifacts(result["run_id"], "tuning")) == 2


def test_a_percentage_tolerance_gives_a_review_rule_that_the_run_judges(train, cli):
    rule = ["--tolerance", "10%", "--min-precision", 0.7]
    result = train(*rule, "--json")
    model = ipr_mlflow.load_model(result["model_uri"])
    assert (model.tolerance, model.error_scale) == (0.1, "relative")
    unseen = ~model.has_seen(X, Y)
    outputs = model.predict_reliability(X[unseen])
    within = (Y[unseen] / outputs.prediction - 1).abs() <= 0.1
    assert result["metrics"]["accept_share"] == pytest.approx(outputs.accept.mean())
    assert result["metrics"]["accept_precision"] == pytest.approx(within[outputs.accept].mean())
    assert "review" in " ".join(result["summary"])


def test_the_run_of_a_blend_names_its_members(cli, store):
    options = ["--outcome", "auto", "--reliability", "constant", "--trials", 0, "--cv", 2]
    blend = cli("train", "diabetes", *options, "--json")
    run = store.get_run(blend["run_id"]).data
    shares = [float(share) for name, share in run.params.items() if name.startswith("blend.")]
    assert sum(shares) == pytest.approx(1, abs=0.01)


def test_the_summary_gives_a_verdict_and_the_next_commands(cli):
    out = cli("train", "noisy_middle", "--outcome", "lr", "--trials", 0, "--register", "m")
    assert "The error estimate beats a constant one" in out
    assert "workflowType=machine_learning" in out
    assert "mlflow models serve -m models:/m/1" in out


def test_test_rows_never_reach_tuning(train, monkeypatch):
    tuned_on, tune = [], training.tune_with_history
    monkeypatch.setattr(
        training,
        "tune_with_history",
        lambda model, X, y, **o: tuned_on.extend(y) or tune(model, X, y, **o),
    )
    model = ipr_mlflow.load_model(train("--trials", 1, "--json")["model_uri"])
    np.testing.assert_allclose(sorted(tuned_on), sorted(Y[model.has_seen(X, Y)]))


def test_options_reach_the_estimator_however_they_are_spelled(train, store):
    options = "--confidence_level 0.8 --error-scale relative --log_target true --refit false --cv 3"
    options += " --bounds -5,None --calibrate-by HEATING --seed 7 --drop rooms,lift --run-name mine"
    result = train(
        *options.split(), "--outcome-params", '{"alpha": 2}', "--experiment", "e", "--json"
    )
    model, run = ipr_mlflow.load_model(result["model_uri"]), store.get_run(result["run_id"])
    assert model.get_params() == {
        **{"outcome": "lr", "reliability": "lr", "outcome_params": {"alpha": 2}},
        **{"reliability_params": None, "confidence_level": 0.8, "error_scale": "relative"},
        **{"log_target": True, "bounds": (-5, None), "calibrate_by": "heating", "cv": 3},
        **{"n_jobs": None, "random_state": 7, "tolerance": None, "min_precision": None},
        "timeline": None,
    }
    assert not {"rooms", "lift"} & set(model.feature_names_in_)
    assert (run.info.run_name, store.get_experiment(run.info.experiment_id).name) == ("mine", "e")


def test_time_tests_on_the_latest_rows_and_group_on_whole_groups(train):
    by_time, by_group = (
        ipr_mlflow.load_model(train(*options, "--json")["model_uri"])
        for options in (["--time", "sold", "--no-refit"], ["--group", "rooms", "--keep", "rooms"])
    )
    seen = by_time.has_seen(X, Y)
    assert X.sold[seen].max() < X.sold[~seen].min()
    assert "sold" in by_time.feature_names_in_
    seen = by_group.has_seen(X, Y)
    assert not set(X.rooms[seen]) & set(X.rooms[~seen])
    assert "rooms" in by_group.feature_names_in_


def test_a_time_column_that_cannot_be_ordered_is_not_silently_sorted_as_text(train, write):
    write(
        change=lambda table: table.assign(
            day=table.sold.dt.strftime("0%w/%m/%Y").str.replace("00/", "07/")
        )
    )
    assert "--date-order" in train("--time", "day", "--drop", "day", status=2)
    assert "alphabetically" in train("--time", "heating", "--drop", "day")


def test_a_test_file_and_a_refit(train, write, store):
    test = write("test.csv", 100, seed=1)
    tested, refitted = (train("--test", "test.csv", *more, "--json") for more in ([], ["--refit"]))
    assert tested["metrics"] == refitted["metrics"]
    for result, seen in [(tested, False), (refitted, True)]:
        model = ipr_mlflow.load_model(result["model_uri"])
        assert model.has_seen(X, Y).all()
        assert (model.has_seen(test, test.price) == seen).all()
        assert store.get_run(result["run_id"]).data.params["refit"] == str(seen)


def test_rows_with_a_time_are_all_learned_unless_the_tested_model_is_asked_for(train):
    default, tested = (train("--time", "sold", *more, "--json") for more in ([], ["--no-refit"]))
    assert default["metrics"] == tested["metrics"]
    assert ipr_mlflow.load_model(default["model_uri"]).has_seen(X, Y).all()
    assert ipr_mlflow.load_model(tested["model_uri"]).has_seen(X, Y).mean() == pytest.approx(
        0.8, abs=0.01
    )


def test_a_dropped_id_that_other_columns_give_away_is_held_out_whole(cli, store):
    random, patient = np.random.default_rng(0), np.arange(60).repeat(10)
    age, level = random.uniform(20, 80, 60), random.normal(0, 10, 60)
    table = pd.DataFrame({"patient": patient, "age": age[patient], "x": random.random(600)})
    table["ward"] = random.integers(40, size=600)
    table["y"] = level[patient] + table.x + random.normal(size=600)
    table.to_csv("visits.csv", index=False)
    quick = ["--outcome", "rt", "--reliability", "constant", "--trials", 0, "--json"]
    result = cli("train", "visits.csv", "--target", "y", "--drop", "ward,patient", *quick)
    seen = ipr_mlflow.load_model(result["model_uri"]).has_seen(table, table.y)
    assert not set(patient[seen]) & set(patient[~seen])
    assert result["metrics"]["outcome_mae"] > 5  # a known patient's is about 1
    assert store.get_run(result["run_id"]).data.params["group"] == "patient"


def test_runs_show_which_share_their_test_rows(train, store):
    results = [train(*more, "--json") for more in ([], ["--drop", "lift"], ["--seed", 1])]
    first, same, other = (store.get_run(r["run_id"]).data.tags["ipr.test_rows"] for r in results)
    assert first == same != other


def test_a_log_shows_each_stage(train):
    said = train("--trials", 1, "--refit")
    stages = ["Tuning", "Fitting on 320 rows", "Testing on 80 rows", "Fitting on 400 rows"]
    assert [line for line in said.splitlines() if line in stages] == stages


@pytest.mark.parametrize(("given", "kept"), [(None, False), ("weekly-prices-3", True)])
def test_a_run_of_mlflow_run_is_named_unless_the_user_named_it(
    train, store, monkeypatch, given, kept
):
    run_id = store.create_run("0", run_name=given).info.run_id
    monkeypatch.setenv("MLFLOW_RUN_ID", run_id)
    train()
    assert store.get_run(run_id).info.run_name == (given if kept else "flats price lr lr")


def test_like_reuses_settings_and_columns_without_tuning(train, cli, store):
    first = train("--trials", 3, "--drop", "rooms", "--confidence-level", 0.8, "--json")
    second = cli("train", "flats.csv", "--like", first["model_uri"], "--json")
    assert second["metrics"] == pytest.approx(first["metrics"])
    assert "tuning/outcome_loss" not in store.get_run(second["run_id"]).data.metrics


def test_logged_predictions_become_an_input(cli, write):
    table = write(change=lambda table: table.assign(guess=110 + 3 * table.area))
    options = ["--target", "price", "--prediction-column", "guess", "--trials", 0, "--json"]
    served = mlflow.pyfunc.load_model(cli("train", "flats.csv", *options)["model_uri"])
    np.testing.assert_array_equal(served.predict(table).prediction, table.guess)


def test_unlabelled_rows_ids_and_giveaways_are_reported(train, write):
    write(change=lambda t: t.assign(id=t.index, tax=t.price / 5, price=t.price.mask(t.index < 3)))
    out = train()
    assert "Left out 3 row(s)" in out
    assert "'id'" in out
    assert "'tax'" in out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--outcome", "xbg"], "one of"),
        (["--confidence-level", 95], "write 0.95"),
        (["--confidence-level", 0.999], "at least 1999 training rows"),
        (["--outcome-params", '{"alpha": -1}'], "alpha"),
        (["--outcome-params", '{"tol": "x"}', "--trials", 2], "tol"),
        (["--objective", "picp"], "one of"),
        (["--tolerance", "5%", "--error-scale", "absolute"], "relative to the prediction"),
        (["--min-precision", 0.9], "tolerance"),
        (["--group", "nobody"], "no column 'nobody'"),
        (["--test", "absent.csv"], "absent.csv"),
        (["--test-share", 20], "between 0 and 1"),
        (["--promote"], "needs register"),
        (["--register", "a/b"], "name must not"),
        (["--like", "models:/nobody/1"], "nobody"),
        (["--outcome-data", "flats.csv"], "frozen"),
    ],
)
def test_a_mistake_is_status_2_with_its_cause(train, store, options, message):
    assert message in train(*options, status=2)
    assert not store.search_registered_models()


def test_a_misspelled_target_gets_a_suggestion(cli, write):
    write()
    assert "Did you mean 'price'" in cli("train", "flats.csv", "--target", "prise", status=2)


def test_a_run_that_fails_late_is_marked_failed_and_registers_nothing(train, store, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(mlflow, "log_figure", full_disk)
    train("--register", "flats", status=2)
    assert [run.info.status for run in store.search_runs(["0"])] == ["FAILED"]
    assert not store.search_registered_models()


def test_train_in_python_takes_any_index(store):
    model = ipr_mlflow.ReliabilityRegressor("lr", "constant", random_state=0)
    plain = ipr_mlflow.train(model, X, Y, n_trials=0, by=X.heating)
    odd = ipr_mlflow.train(model, X.set_axis([1] * 400), pd.Series(list(Y), X.area), n_trials=0)
    assert plain.metrics == odd.metrics


def test_messages_number_rows_as_the_file_does(train, write):
    write("typo.csv", change=lambda t: t.assign(price=t.price.mask(t.index == 50, 1e9)))
    assert "in row 52 " in train(data="typo.csv")
    write("gap.csv", change=lambda t: t.assign(sold=t.sold.mask(t.index == 50)))
    assert "time is missing in row 52" in train("--time", "sold", data="gap.csv", status=2)
