"""Totals against the truth, and the share of ordinary rows that are called unfamiliar."""

import numpy as np
import pandas as pd

from tests.truth.figures import average, excess, share
from tests.truth.stages import LEVEL

COVERAGE_GAP, UNFAMILIAR = 0.05, 0.01
TOTAL_ROWS = 25


def missed(trial, by):
    """How much more often than promised the totals' intervals miss."""
    totals = trial.model.predict_total(trial.table.X, by)
    truth = pd.DataFrame(trial.truth).groupby(by).sum().to_numpy()
    outside = (truth < totals[["lower"]].to_numpy()) | (truth > totals[["upper"]].to_numpy())
    return average(outside - (1 - LEVEL), COVERAGE_GAP)


def has_blocks(trial):
    return len(np.unique(trial.table.blocks)) < len(trial.truth)


def random_total(trial):
    """Where no column tells the blocks, a total is taken to hold whole ones, and may be wide."""
    figure = missed(trial, np.random.default_rng(0).permutation(len(trial.truth)) // TOTAL_ROWS)
    return excess(figure) if has_blocks(trial) else figure


def block_total(trial):
    return missed(trial, trial.table.blocks) if has_blocks(trial) else None


def unfamiliar(trial):
    return share(trial.outputs.unfamiliar, UNFAMILIAR)
