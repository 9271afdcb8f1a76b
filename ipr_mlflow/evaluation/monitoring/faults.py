"""Cut a stream whose alarm went off into calm stretches and faults, to tell of the present.

It takes the cut with the most evidence (Viterbi's algorithm). Each fault earns what one of the
alarm's bets gains over it, and costs as much as raising the alarm would. Ending one costs
log(1 / RISK), so a fault lasts until the labels show that it has ended. That cost has the labels'
discount for persistence, or a fault of all streams at once would linger in each.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ipr_mlflow.evaluation.monitoring.alarm import RISK, Bets

MAX_STEPS = 2_000  # more moments than these are taken several at a time


@dataclass(frozen=True)
class Fault:
    meaning: str
    rows: pd.Index  # its labels, in the order of time
    last_moment: int
    evidence: float  # the log of what the bet gained
    has_ended: bool


def find_faults(labels: pd.DataFrame, bets: Bets, raised: int) -> list[Fault]:
    """The faults in one stream's `labels`, which are in order. One holds the moment `raised`."""
    moments, number = np.unique(labels["moment"], return_inverse=True)
    stride = -(-len(moments) // MAX_STEPS)
    step = number // stride
    gains = np.column_stack(list(bets.log_gains(labels, step)))
    prices = bets.log_price(stride * np.arange(len(gains)))
    exit_prices = -np.log(RISK) * np.bincount(step, labels["discount"]) / np.bincount(step)
    raised_step = int(np.searchsorted(moments, raised)) // stride

    faults: list[Fault] = []
    last_stop = -1
    for bet, start, stop in _best_cut(gains, prices, exit_prices, raised_step):
        own = labels[(start <= step) & (step < stop)]
        meaning, rows, evidence = bets.meanings[bet], own.index, gains[start:stop, bet].sum()
        if start == last_stop and faults[-1].meaning == meaning:  # it only grew or faded
            earlier = faults.pop()
            rows, evidence = earlier.rows.append(rows), earlier.evidence + evidence
        faults.append(Fault(meaning, rows, own["moment"].max(), evidence, has_ended=True))
        last_stop = stop
    # One good day may be luck.
    if labels["block"][step >= last_stop].nunique() < 2:
        faults[-1] = replace(faults[-1], has_ended=False)
    return faults


def _best_cut(
    gains: np.ndarray, prices: np.ndarray, exit_prices: np.ndarray, raised: int
) -> list[tuple[int, int, int]]:
    """Each fault's bet, its first step, and the step after its last. `gains` is (steps, bets)."""
    n_steps, n_bets = gains.shape
    # The evidence for the best cut so far that ends calm, and for those that end in each fault.
    calm, faulty = 0.0, np.full(n_bets, -np.inf)
    starts = np.zeros(n_bets, int)
    calm_cut: list[tuple[int, int, int]] = []
    calm_cuts: list[list[tuple[int, int, int]]] = []  # as it stood before each step

    def ending_in_a_fault(stop: int) -> list[tuple[int, int, int]]:
        bet = int(faulty.argmax())
        return [*calm_cuts[starts[bet]], (bet, int(starts[bet]), stop)]

    for step in range(n_steps):
        if (ended := faulty.max() - exit_prices[step]) > calm:
            calm, calm_cut = ended, ending_in_a_fault(step)
        calm_cuts.append(calm_cut)
        entering = calm - prices[step]
        starts[entering > faulty] = step
        faulty = np.maximum(faulty, entering) + gains[step]
        if step == raised:
            calm = -np.inf
    return ending_in_a_fault(n_steps) if faulty.max() > calm else calm_cut
