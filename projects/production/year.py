"""A simulated year of the nightly loop, through the commands, in which six things go wrong.

To save minutes, the loop runs only on some nights. Each run takes in all labels up to then.
"""

import io
import shlex
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
import numpy as np
import pandas as pd

import ipr_mlflow
from ipr_mlflow.cli import main

CHAMPION = "models:/shops@champion"
MONITOR = f"monitor {CHAMPION} recent.csv --time date --id id --by region --fail-if alarm"
UPDATE = f"update {CHAMPION} recent.csv --time date --id id --promote --prune 5"
TRAIN = "train history.csv --time date --drop id,date --trials 0 --register shops --promote"
REGIONS = ["north", "east", "south", "west", "coast", "hills", "lakes", "plains"]


def true_sales() -> pd.DataFrame:
    """24 shops, indexed by the day of the year. The 120 days before it are for training."""
    random, day = np.random.default_rng(1), np.arange(-120, 372).repeat(24)
    table = pd.DataFrame(
        {
            "id": np.arange(len(day)),
            "date": pd.Timestamp("2025-01-01") + pd.to_timedelta(day, "D"),
            "region": np.resize(REGIONS, len(day)),
            "price": random.uniform(1, 3, len(day)).round(2),
        },
        index=day,
    )
    weather = random.normal(0, 2, 492)[day + 120]
    sales = 160 - 30 * table["price"] + weather + random.normal(0, 8, len(day))
    sales[(table["region"] == "hills") & (day >= 200) & (day < 230)] = 0  # a flood
    return table.assign(sales=(sales * np.where(day < 300, 1, 3)).round(1))


@dataclass
class Outcome:
    status: int
    output: str
    coming_week: pd.DataFrame  # the champion's answers afterwards, beside the true sales


class Year:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.truth = true_sales()
        self.labels = self.truth.copy()  # as the feed delivers them
        self.start = self.today = 0  # the first and last day of the file that the loop reads
        self.outcomes: dict[str, Outcome] = {}

    def command(self, what: str, words: str) -> None:
        print(f"\n== day {self.today}: {what}\n$ ipr-mlflow {shlex.join(words.split())}")
        self.labels.loc[self.start : self.today].to_csv(self.folder / "recent.csv", index=False)
        step = mlflow.start_run(run_name=f"day {self.today}: {what}", nested=True)
        with step, redirect_stdout(output := io.StringIO()), redirect_stderr(output):
            status = main([self.path_or(word) for word in words.split()])
        print(f"{output.getvalue()}[exit status {status}]", flush=True)
        week = self.truth.loc[self.today + 1 : self.today + 7].reset_index(drop=True)
        answers = ipr_mlflow.load_model(CHAMPION).predict_reliability(week)
        self.outcomes[what] = Outcome(status, output.getvalue(), week.join(answers))

    def path_or(self, word: str) -> str:
        return str(self.folder / word) if word.endswith(".csv") else word

    def night(self, day: int, what: str, options: str = "") -> None:
        self.today = day
        self.command(f"{what}, monitor", MONITOR)
        self.command(f"{what}, update", f"{UPDATE} {options}")

    def train(self, what: str, since: int, options: str) -> None:
        self.labels.loc[since : self.today].to_csv(self.folder / "history.csv", index=False)
        self.command(what, f"{TRAIN} {options}")

    def live(self) -> None:
        self.today = -1
        settings = "--outcome lr --reliability constant --calibrate-by region --bounds 0,None"
        self.train("the first model", -120, f"--target sales --confidence-level 0.9 {settings}")
        self.night(59, "calm")
        self.a_broken_feed()
        self.wrong_labels()
        self.a_wrong_date()
        self.a_dead_region()
        self.a_tripling()

    def a_broken_feed(self) -> None:
        """The guard stops it. Someone overrules the guard, and has to roll back."""
        self.labels.loc[60:62, "sales"] = 0
        self.night(62, "a broken feed")
        self.command("the guard is overruled", f"{UPDATE} --force")
        self.command("a rollback", "promote shops previous --force")
        self.labels.loc[60:62, "sales"] = self.truth.loc[60:62, "sales"]
        self.night(99, "the feed is mended")

    def wrong_labels(self) -> None:
        """These are taken for a real change. The right ones replace them, by their ids."""
        self.labels.loc[100:102, "sales"] *= 100
        self.night(102, "labels in cents")
        self.command("the cents are forced", f"{UPDATE} --force")
        self.labels.loc[100:102, "sales"] = self.truth.loc[100:102, "sales"]
        self.night(102, "their correction")

    def a_wrong_date(self) -> None:
        mistyped = self.labels["id"] == self.labels.loc[150, "id"].iloc[0]
        self.labels.loc[mistyped, "date"] += pd.DateOffset(years=27)
        self.night(199, "a wrong date")

    def a_dead_region(self) -> None:
        self.night(202, "a dead region")
        for day in (206, 214, 229, 233, 240, 260):
            self.today = day
            self.command(f"update on day {day}", UPDATE)
        self.night(299, "the region is back")

    def a_tripling(self) -> None:
        """The labels are right, so they are forced. Only retraining mends the prediction."""
        self.start = 300  # which clears the alarm
        self.night(301, "a tripling", "--force")
        self.night(305, "five days on")
        self.night(320, "three weeks on")
        self.train("retraining", 300, f"--like {CHAMPION}")
        self.start = 321
        self.night(364, "the year's end")


def run() -> dict[str, Outcome]:
    """Each command is a child of the active run."""
    with TemporaryDirectory() as folder:
        (year := Year(Path(folder))).live()
    return year.outcomes


if __name__ == "__main__":
    with mlflow.start_run():
        run()
