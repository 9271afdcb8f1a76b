"""MLflow's own `uc:` client, against a mock of open-source Unity Catalog on loopback."""

import json
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from tempfile import mkdtemp
from threading import Thread
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from mlflow.exceptions import MlflowException

import ipr_mlflow
from ipr_mlflow import InputError, ReliabilityRegressor
from ipr_mlflow.tracking import uris
from tests.samples import line

NAME = "unity.default.prices"
X, Y = line(300)


class Catalog(BaseHTTPRequestHandler):
    """The server has `models`, each a list of versions, and a `folder` for their files."""

    def respond(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        address = urlsplit(self.path)
        path = address.path.partition("unity-catalog/models")[2]
        status, answer = self.route(path, body | parse_qs(address.query))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    do_GET = do_POST = do_PATCH = do_DELETE = respond

    def route(self, path, body):
        models = self.server.models
        if (self.command, path) == ("GET", ""):
            return 200, {}
        if path == "":
            if (name := "{catalog_name}.{schema_name}.{name}".format(**body)) in models:
                return 409, {"error_code": "ALREADY_EXISTS", "message": name}
            models[name] = []
            return 200, body
        if path == "/versions":
            return self.add_version(body)
        name, listed, number = re.match(r"/([^/]+)(/versions(?:/(\d+))?)?", path).groups()
        if name not in models:
            return 404, {"error_code": "NOT_FOUND", "message": f"No model {name}"}
        if self.command == "DELETE":
            del models[name]
            return 200, {}
        if number:
            (version := models[name][int(number) - 1]).update(body if "comment" in body else {})
            return 200, version
        if listed:  # in pages of two
            start = int(body.get("page_token", [0])[0])
            token = {"next_page_token": str(start + 2)} if models[name][start + 2 :] else {}
            return 200, {"model_versions": models[name][start : start + 2]} | token
        return 200, dict(zip(["catalog_name", "schema_name", "name"], name.split("."), strict=True))

    def add_version(self, body):
        if body["model_name"] == "full":
            return 400, {"error_code": "INVALID_ARGUMENT", "message": "No more versions."}
        versions = self.server.models["{catalog_name}.{schema_name}.{model_name}".format(**body)]
        place = f"file://{mkdtemp(dir=self.server.folder)}"
        new = {"version": len(versions) + 1, "status": "READY", "storage_location": place}
        versions.append(body | new)
        return 200, versions[-1]

    def log_message(self, *_):
        pass


@pytest.fixture
def models(store, tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Catalog) as server:
        server.models, server.folder = {}, tmp_path
        Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_REGISTRY_URI", f"uc:http://127.0.0.1:{server.server_port}")
        yield server.models
        server.shutdown()


def train(**options):
    model = ReliabilityRegressor("lr", "constant", cv=2, random_state=0)
    return ipr_mlflow.train(model, X[:150], Y[:150], n_trials=0, **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"register": "prices"}, "catalog.schema.model"),
        ({"register": "unity.default.my prices"}, "without spaces"),
        ({"register": NAME, "promote": True}, "has no aliases"),
    ],
)
def test_what_it_lacks_is_refused_before_any_fit(models, store, monkeypatch, options, cause):
    monkeypatch.setattr(ReliabilityRegressor, "fit", None)
    with pytest.raises(InputError, match=cause):
        train(**options)
    assert not models
    assert not store.search_runs(["0"])


def test_versions_are_registered_updated_and_found_as_latest_without_tags(models, store):
    assert train(register=NAME).version == "1"
    with pytest.warns(UserWarning, match="It has no tags"):
        result = ipr_mlflow.update(
            f"models:/{NAME}@latest", X[150:], Y[150:], time=np.arange(150) // 50, prune=1
        )
    assert result.model_uri == f"models:/{NAME}/2"
    assert store.get_run(result.run_id).data.params["model_uri"] == f"models:/{NAME}/1"
    assert f"Updated from models&#58;/{NAME}/1" in models[NAME][1]["comment"]
    assert ipr_mlflow.load_model(f"models:/{NAME}/latest").has_seen(X, Y)[150:].all()
    with pytest.raises(InputError, match="has no aliases"):
        ipr_mlflow.promote(NAME, "latest", X, Y)


def test_latest_is_on_any_page_and_never_a_failed_upload(models):
    statuses = {1: "READY", 10: "READY", 2: "READY", 11: "PENDING_REGISTRATION", 12: "READY"}
    models[NAME] = [{"version": number, "status": status} for number, status in statuses.items()]
    assert uris.latest_version(NAME) == "12"
    models[NAME].pop()
    assert uris.latest_version(NAME) == "10"


def test_a_failed_registration_leaves_no_name_behind(models):
    with pytest.raises(MlflowException, match="No more versions"):
        train(register="unity.default.full")
    assert not models
