"""A model's life on real shared stores: PostgreSQL, MySQL, and a server with accounts."""

import warnings

import mlflow
import numpy as np
import pytest
from mlflow.server import get_app_client

import ipr_mlflow
from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.tracking.pruning import prune
from ipr_mlflow.tracking.runs import open_store
from tests.samples import line
from tests.tracking import stores

pytestmark = pytest.mark.slow

X, Y = line(400)
Y = Y.rename("Größe 📏")
TIME = np.arange(400) // 100


def train(name, columns=("a", "b"), **options):
    """Without the column a, the model is much worse."""
    model = ReliabilityRegressor("lr", "constant", cv=2, random_state=0)
    test = line(400, seed=9)
    return ipr_mlflow.train(
        model, X[list(columns)], Y, test=test, n_trials=0, register=name, **options
    )


@pytest.fixture
def track(monkeypatch, tmp_path):
    def track(uri):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
        mlflow.set_tracking_uri(uri)
        return mlflow.MlflowClient()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
    yield track
    mlflow.set_tracking_uri(None)


@pytest.mark.parametrize("database", [stores.postgresql, stores.mysql])
def test_every_job_on_a_database_server(database, track):
    with database() as uri:
        client = track(uri)
        mlflow.set_experiment(experiment_id="0")

        def champion():
            return str(client.get_model_version_by_alias("it's", "champion").version)

        assert train("it's", promote=True).promoted
        worse = train("it's", ["c"], promote=True, alias="Champion")
        # To MySQL that is the same alias, so the gate applies. To PostgreSQL it is a new one.
        assert (worse.promoted, champion()) == (database is stores.postgresql, "1")
        card = client.get_model_version("it's", "2").description
        assert card.startswith("> **Refused") == (database is stores.mysql)
        assert Y.name in card

        spelled = "CHAMPION" if database is stores.mysql else "champion"
        at_alias = f"models:/it's@{spelled}"
        assert ipr_mlflow.monitor(at_alias, *line(400, 1), time=TIME).metrics["alarm"] == 0
        assert ipr_mlflow.update(at_alias, *line(400, 1), time=TIME, promote=True).promoted
        assert champion() == "3"
        result = ipr_mlflow.evaluate("models:/it's@latest", *line(400, 2), recalibrate=True)
        assert client.get_run(result.run_id).data.params["model_version"] == "3"
        assert ipr_mlflow.promote("it's", "latest", *line(400, 3)).version == champion() == "4"
        ipr_mlflow.promote("it's", "previous", force=True, alias=spelled)
        assert champion() == "3"


def test_accounts_with_few_rights(track, monkeypatch, tmp_path, empty_database):
    def become(user):
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", user)
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", password)
        if user != "admin":
            open_store(f"of {user}")

    with stores.with_accounts(tmp_path, empty_database) as (address, password):
        client, accounts = track(address), get_app_client("basic-auth", address)
        become("admin")
        for user in ("owner", "operator"):
            accounts.create_user(user, password)

        become("owner")
        first = train("prices", promote=True)
        assert first.promoted
        assert f"Report: {address}/#/experiments/1/runs/{first.run_id}/" in " ".join(first.summary)
        train("prices", ["c"])

        become("operator")
        with pytest.raises(InputError, match="may not read models:/prices@champion"):
            ipr_mlflow.evaluate("models:/prices@champion", *line(400, 1))
        with pytest.raises(InputError, match="may not add a version to prices"):
            train("prices", promote=True)
        become("admin")
        assert len(client.search_model_versions("name = 'prices'")) == 2
        accounts.grant_user_permission("operator", "experiment", "1", "READ")
        accounts.grant_user_permission("operator", "registered_model", "prices", "EDIT")

        become("operator")
        uri, fresh = "models:/prices@champion", line(400, 1)
        jobs = {
            "evaluate": lambda: ipr_mlflow.evaluate(uri, *fresh),
            "monitor": lambda: ipr_mlflow.monitor(uri, *fresh, time=TIME),
            "promote": lambda: ipr_mlflow.promote("prices", "latest", *fresh),
            "update": lambda: ipr_mlflow.update(uri, *fresh, time=TIME, promote=True),
        }
        for name, job in jobs.items():
            with warnings.catch_warnings(record=True) as warned:
                warnings.simplefilter("always", UserWarning)
                result = job()
            [said] = [str(each.message) for each in warned if each.category is UserWarning]
            assert "may not edit the model's experiment" in said, name
            assert client.get_run(result.run_id).data.metrics.items() >= result.metrics.items()
        assert client.get_model_version("prices", "2").description.startswith("> **Refused")
        assert client.get_model_version_by_alias("prices", "champion").version == "3"

        ipr_mlflow.update(uri, *line(400, 2), time=TIME + 100)
        ipr_mlflow.update(uri, *line(400, 3), time=TIME + 200)
        with pytest.warns(UserWarning, match="stopped after 0"):
            assert prune("prices", 1) == []
        become("admin")
        accounts.revoke_user_permission("operator", "registered_model", "prices")
        accounts.grant_user_permission("operator", "registered_model", "prices", "MANAGE")
        become("operator")
        assert prune("prices", 1, delete_files=True) == ["4"]

        mlflow.set_experiment(experiment_id="1")
        with pytest.raises(InputError, match="may not add runs"):
            jobs["monitor"]()
