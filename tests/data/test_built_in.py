import threading
import zipfile
from datetime import datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from io import BytesIO

import numpy as np
import pandas as pd
import pytest

from ipr_mlflow.data import (
    PAPER_SETS,
    friedman,
    friedman_mean,
    friedman_std,
    load_dataset,
    noisy_middle,
    noisy_middle_std,
    read_batches,
)
from ipr_mlflow.data.datasets import uci


def test_noisy_middle_has_the_stated_noise():
    X, y = noisy_middle(40_000)
    noise, middle = y - 2.5 * X["x"], X["x"].abs() <= 0.5
    assert (noise[middle].std(), noise[~middle].std()) == pytest.approx((10, 2), rel=0.03)
    assert middle.mean() == pytest.approx(0.25, abs=0.01)
    assert noisy_middle_std([-2, -0.5, 0.5, 0.51]).tolist() == [2, 10, 10, 2]


def test_friedman_has_the_stated_mean_and_noise():
    point = [[1, 0.5, 0, 0.5, 0.5]]
    assert (*friedman_mean(point), *friedman_std(point)) == pytest.approx((22.5, 1.05))
    X, y = friedman(40_000)
    assert np.quantile(friedman_std(X), [1 / 3, 2 / 3]) == pytest.approx([0.225, 0.732], abs=0.015)
    assert ((y - friedman_mean(X)) / friedman_std(X)).std() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("noisy_middle", (2000, 1)), ("friedman", (2000, 5)), ("diabetes", (442, 10))],
)
def test_bundled_sets_load_and_stream_alike(name, shape):
    data = load_dataset(name)
    assert (data.source, data.X.shape) == (name, shape)
    [(rows, X)] = read_batches(name, dict.fromkeys(data.X, "number"))
    pd.testing.assert_frame_equal(X, data.X)
    pd.testing.assert_series_equal(rows[data.y.name], data.y)


def test_a_built_in_takes_another_target_and_more_drops():
    data = load_dataset("friedman", "x1", drop=["y"])
    assert (data.y.name, list(data.X)) == ("x1", ["x2", "x3", "x4", "x5"])


@pytest.mark.parametrize(
    ("name", "n_features", "linear_rmse"),
    [
        ("power_plant", 4, 4.578),
        ("ise", 7, 1.404),
        ("bike", 12, 1.072),
        ("parkinsons", 18, 0.378),
        ("comments", 53, 0.814),
        ("news", 58, 0.874),
    ],
)
def test_paper_sets_are_on_the_papers_scale(
    shared_data, monkeypatch, name, n_features, linear_rmse
):
    monkeypatch.setenv("IPR_DATA_DIR", str(shared_data))
    data = load_dataset(name)
    assert data.X.shape[1] == n_features
    design = data.X.assign(intercept=1.0).to_numpy()
    residuals = data.y - design @ np.linalg.lstsq(design, data.y, rcond=None)[0]
    assert residuals.std() == pytest.approx(linear_rmse, rel=0.05)


def test_a_wrong_data_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("IPR_DATA_DIR", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="IPR_DATA_DIR"):
        load_dataset("bike")
    (tmp_path / "bike.csv.gz").write_text("not gzip")
    with pytest.raises(ValueError, match="is not the bike data"):
        load_dataset("bike")


def zipped(member, content):
    with zipfile.ZipFile(buffer := BytesIO(), "w") as archive:
        archive.writestr("Readme.txt", "About these data")
        archive.writestr(member, content)
    return buffer.getvalue()


def sheet(*rows):
    pd.DataFrame(map(list, rows)).to_excel(buffer := BytesIO(), header=False, index=False)
    return buffer.getvalue()


def made_up_archive():
    """One invented row of each set, in the layout of its original."""
    ise = sheet(
        [None, "TL BASED", "USD BASED", *[None] * 7],
        ["date", "ISE", "ISE", "SP", "DAX", "FTSE", "NIKKEI", "BOVESPA", "EU", "EM"],
        [datetime(2009, 1, 5), 0.25, 0.5, *range(7)],
    )
    return {
        "/00294/CCPP.zip": zipped(
            "CCPP/Folds5x2_pp.xlsx", sheet(["AT", "V", "AP", "RH", "PE"], range(5))
        ),
        "/00247/data_akbilgic.xlsx": ise,
        "/housing/housing.data": "".join(f"{n:7.2f}" for n in range(14)).encode(),
        "/00275/Bike-Sharing-Dataset.zip": zipped(
            "hour.csv", "instant,dteday,hr,casual,registered,cnt\r\n1,2011-01-01,0,3,4,7\r\n"
        ),
        "/parkinsons/telemonitoring/parkinsons_updrs.data": (
            b"subject#,age,test_time,motor_UPDRS,total_UPDRS\n1,0,5.5,20,30\n"
        ),
        "/00363/Dataset.zip": zipped(
            "Dataset/Training/Features_Variant_1.csv", ",".join(map(str, range(54)))
        ),
        "/00332/OnlineNewsPopularity.zip": zipped(
            "OnlineNewsPopularity/OnlineNewsPopularity.csv",
            "url, timedelta, n_tokens_title, shares\narticle, 731.0, 0.0, 600\n",
        ),
    }


@pytest.fixture
def archive(tmp_path, monkeypatch):
    """The files of a loopback server that stands in for UCI. Each can be fetched once."""
    files = made_up_archive()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path in files else 404)
            self.end_headers()
            self.wfile.write(files.pop(self.path, b""))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(uci, "ARCHIVE", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        monkeypatch.delenv("IPR_DATA_DIR", raising=False)
        yield files
        server.shutdown()


DOWNLOADED = {
    "power_plant": (4, 4),
    "ise": (7, 50),
    "housing": (13, 13),
    "bike": (1, np.log(7)),
    "parkinsons": (1, np.log(30)),
    "comments": (53, np.log(54)),
    "news": (1, np.log(600)),
}


@pytest.mark.parametrize("name", PAPER_SETS)
def test_a_set_is_downloaded_once(archive, name):
    n_features, target = DOWNLOADED[name]
    for _ in range(2):
        data = load_dataset(name)
        assert data.X.to_numpy().tolist() == [list(range(n_features))]
        assert data.y.tolist() == pytest.approx([target])


@pytest.mark.parametrize("name", ["ise", "housing", "comments"])
def test_names_given_to_a_download_match_the_prepared_copy(archive, shared_data, name):
    assert list(uci.read_paper_set(name)) == list(
        pd.read_csv(shared_data / f"{name}.csv.gz", nrows=0)
    )


@pytest.mark.parametrize("name", ["power_plant", "ise", "housing", "parkinsons"])
def test_a_failed_download_is_explained_and_not_cached(archive, tmp_path, name):
    archive.update(dict.fromkeys(archive, b"<html>Sign in to continue</html>"))
    for _ in "a wrong page", "no page":
        with pytest.raises(ValueError, match=r"Could not download.*IPR_DATA_DIR"):
            load_dataset(name)
    assert not list(tmp_path.iterdir())
