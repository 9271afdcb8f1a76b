"""The paper's seven data sets, from a local folder or the UCI Machine Learning Repository."""

import logging
import os
import urllib.request
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http.client import HTTPException
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd

from ipr_mlflow.errors import InputError

ARCHIVE = "https://archive.ics.uci.edu/ml/machine-learning-databases"

logger = logging.getLogger(__name__)

_read_csv = partial(pd.read_csv, skipinitialspace=True)


def _read_ise(file: BytesIO) -> pd.DataFrame:
    # Two columns are called ISE; a title row above them gives their currencies.
    names = ["date", "ISE_TL", "ISE_USD", "SP", "DAX", "FTSE", "NIKKEI", "BOVESPA", "EU", "EM"]
    return pd.read_excel(file, header=1, usecols="A:J").set_axis(names, axis=1)


def _read_housing(file: BytesIO) -> pd.DataFrame:
    names = "CRIM ZN INDUS CHAS NOX RM AGE DIS RAD TAX PTRATIO B LSTAT MEDV"
    return _read_csv(file, sep=r"\s+", header=None).set_axis(names.split(), axis=1)


def _read_comments(file: BytesIO) -> pd.DataFrame:
    counts = ["CC1", "CC2", "CC3", "CC4", "CC5"]
    days = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"]
    names = [
        *("page_popularity_likes", "page_checkins", "page_talking_about", "page_category"),
        *(f"{count}_{stat}" for count in counts for stat in ("min", "max", "avg", "median", "std")),
        *counts,
        *("base_time", "post_length", "post_share_count", "post_promotion_status", "H_local"),
        *(f"{moment}_{day}" for moment in ("published", "base") for day in days),
        "comments",
    ]
    return _read_csv(file, header=None).set_axis(names, axis=1)


@dataclass(frozen=True)
class PaperSet:
    """Where a set comes from, and what puts it on the paper's scale."""

    address: str
    target: str
    member: str | None = None
    read: Callable[[BytesIO], pd.DataFrame] = _read_csv
    drop: tuple[str, ...] = ()
    transform: Callable[[pd.Series], pd.Series] = lambda y: y


SETS = {
    "power_plant": PaperSet("00294/CCPP.zip", "PE", "CCPP/Folds5x2_pp.xlsx", read=pd.read_excel),
    "ise": PaperSet(
        "00247/data_akbilgic.xlsx",
        "ISE_USD",
        read=_read_ise,
        drop=("date", "ISE_TL"),
        transform=lambda y: 100 * y,
    ),
    "housing": PaperSet("housing/housing.data", "MEDV", read=_read_housing),
    "bike": PaperSet(
        "00275/Bike-Sharing-Dataset.zip",
        "cnt",
        "hour.csv",
        drop=("instant", "dteday", "casual", "registered"),
        transform=np.log,
    ),
    "parkinsons": PaperSet(
        "parkinsons/telemonitoring/parkinsons_updrs.data",
        "total_UPDRS",
        drop=("subject#", "motor_UPDRS", "test_time"),
        transform=np.log,
    ),
    "comments": PaperSet(
        "00363/Dataset.zip",
        "comments",
        "Dataset/Training/Features_Variant_1.csv",
        read=_read_comments,
        transform=np.log1p,
    ),
    "news": PaperSet(
        "00332/OnlineNewsPopularity.zip",
        "shares",
        "OnlineNewsPopularity/OnlineNewsPopularity.csv",
        drop=("url", "timedelta"),
        transform=np.log,
    ),
}


def read_paper_set(name: str) -> pd.DataFrame:
    """Every column of a set, with the target on the paper's scale."""
    path, recipe = _locate(name), SETS[name]
    try:
        frame = _read_csv(path)
        return frame.assign(**{recipe.target: recipe.transform(frame[recipe.target])})
    except (EOFError, KeyError, OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not the {name} data ({error!r}). Replace it.") from error


def _locate(name: str) -> Path:
    if folder := os.environ.get("IPR_DATA_DIR"):
        path = Path(folder).expanduser() / f"{name}.csv.gz"
        if not path.is_file():
            raise FileNotFoundError(
                f"IPR_DATA_DIR is set, but {path} does not exist. "
                "Correct the variable, or unset it to download the data."
            )
        return path
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ipr-mlflow"
    path = cache / f"{name}.csv.gz"
    if not path.is_file():
        frame = _download(name)
        cache.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.gz")  # so that the file appears whole
        frame.to_csv(draft, index=False)
        draft.replace(path)
    return path


def _download(name: str) -> pd.DataFrame:
    recipe = SETS[name]
    url = f"{ARCHIVE}/{recipe.address}"
    logger.info("Downloading %s from %s", name, url)
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            content = BytesIO(response.read())
        if recipe.member:
            content = BytesIO(zipfile.ZipFile(content).read(recipe.member))
        # A proxy's error page can parse as a table, and must not be cached as one.
        return recipe.read(content).astype({recipe.target: float})
    except (HTTPException, KeyError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"Could not download {name} from {url} ({error}). Check the connection, "
            f"or set IPR_DATA_DIR to a folder that holds {name}.csv.gz."
        ) from error
