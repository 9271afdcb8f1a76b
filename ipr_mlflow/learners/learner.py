"""One way to fit and ask any regressor, with its handling of inputs and target."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from ..columns.folds import Split
from ..core.parts import Part
from ..core.progress import counted
from ..core.rows import Rows
from ..core.threads import in_chunks, side_by_side
from ..errors import InputError
from . import own
from .base_learners import Signals
from .blend import MAX_WEIGHED_ROWS, Blend, weighing_splits
from .effects import Effects, with_effects
from .logged import LoggedPredictions, LoggedQuantiles
from .named import OUTCOMES, RATIO_LOSSES, Stage, leaf_params, ratio_loss, sized_params
from .plain import fit_plain
from .pooled import pooled_quantiles
from .scales import PowerScale, power_scale


@dataclass(frozen=True)
class Learner(Part, name="learner"):
    """A regressor with its handling of inputs and target. `fit` returns a fitted copy.

    A named learner gets the encoded features, the `effects` of labels and words, and a
    standardised target. A user's estimator (`name` is None) gets their own columns and their own
    target. Once fitted, a named learner's `estimator` is plain data, and `params` say how to fit
    it again.
    """

    estimator: Any
    name: str | None = None
    log_target: bool = False
    center: float = 0.0
    scale: float = 1.0
    params: dict[str, Any] = field(default_factory=dict)
    effects: Effects | None = None
    given: tuple[str, ...] = ()  # the names of those `params` that the user chose
    power: PowerScale | None = None  # from the parameter `target_power`
    lowest: float = -math.inf  # of its predictions

    @cached_property
    def hyperparameters(self) -> dict[str, Any]:
        """All of them, the library's defaults included."""
        return self._unfitted().get_params()

    @property
    def frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator | LoggedPredictions)

    @property
    def keeps_rows(self) -> bool:
        """Whether it holds training rows. A tree's leaf of one row is that row's target."""
        if self.name is None:
            return False
        is_kept = OUTCOMES[self.name].keeps_rows or getattr(self.estimator, "keeps_rows", False)
        return is_kept or self.params.get("min_samples_leaf") == 1

    def check(self, rows: Rows) -> None:
        """Refuse rows that `fit` cannot take."""
        if self.name and len(rows) > (limit := OUTCOMES[self.name].max_rows):
            raise InputError(
                f"{self.name!r} takes at most {limit:,} rows, got {len(rows):,}. "
                "Use a sample, or another learner such as 'xgb'."
            )
        lowest = rows.target.min()
        if self.log_target and lowest <= 0:
            raise InputError(
                f"log_target needs positive targets, got {lowest:g}. "
                "Shift the target, or turn log_target off."
            )
        if self.power:
            _check_lowest(lowest, f"target_power={self.power.power:g}", self.power.power > 0)
        if loss := ratio_loss(self.params):
            _check_lowest(lowest, f"The loss {loss!r}", RATIO_LOSSES[loss])

    def fit(self, rows: Rows) -> Self:
        if self.frozen:
            return self
        fitted = self.fit_members(rows)
        if self.name == "auto" and (splits := weighing_splits(rows)):
            folds = [(self.fit_members(rows[train]), rows[test]) for train, test in splits]
            fitted = fitted._weighed([model._member_errors(held) for model, held in folds])
        return fitted._unbiased(rows)

    def refitted(self, rows: Rows) -> Self:
        """What this fitted model would be with other rows. A blend keeps its weights."""
        if not isinstance(self.estimator, Blend):
            return replace(self.fit(rows), lowest=self.lowest)
        fitted = self.fit_members(rows)
        blend = fitted.estimator.with_shares(self.estimator.shares_)
        return replace(fitted, estimator=blend, lowest=self.lowest)._unbiased(rows)

    def cross_fit(self, rows: Rows, splits: list[Split], n_jobs: int | None = None) -> list[Self]:
        """A model of each split's training rows, and last one of all rows.

        A named learner whose targets were never negative then predicts nothing negative.
        """
        indexes: list[Any] = [*(train for train, _ in splits), slice(None)]
        # A blend needs no splits of its own if it can be weighed on the other splits' errors.
        is_blend = self.name == "auto" and len(splits) > 1
        fit = self.fit_members if is_blend else self.fit
        # The longest job starts first.
        models = self.for_each_fold(lambda index: fit(rows[index]), indexes[::-1], n_jobs)[::-1]
        if is_blend:
            models = weighed_on_other_folds(models, rows, splits)
        return [
            replace(model, lowest=0.0) if self.name and rows.target[index].min() >= 0 else model
            for model, index in zip(models, indexes, strict=True)
        ]

    def for_each_fold(
        self, work: Callable[[Any], Any], folds: Sequence[Any], n_jobs: int | None
    ) -> list[Any]:
        """Work that fits this learner: side by side, or else in processes if `n_jobs` asks."""
        if self._is_threaded:
            return side_by_side(work, folds, n_jobs, "folds")
        from sklearn.utils.parallel import Parallel, delayed  # these pass its settings on

        results = Parallel(n_jobs, return_as="generator")(map(delayed(work), folds))
        return [*counted(results, "folds", len(folds))]

    def fit_members(self, rows: Rows) -> Self:
        """`fit`, except that a blend is not yet weighed, nor a `target_power` freed of its bias."""
        self.check(rows)
        estimator = self._unfitted()
        if not self.name:
            own.fit(estimator, rows, self._transformed(rows.target))
            return replace(self, estimator=estimator)
        learner = self._scaled_for(rows.target)
        target = learner._standardised(rows.target)
        effects, features = Effects.learn(rows, target)
        with self._blaming_given_params():
            sized = sized_params(self.name, estimator, rows)
            if self.name in ("auto", "xgb") and ratio_loss(self.params):
                sized |= leaf_params(estimator, target, self.given)
            learned = rows.but(features=features, target=target)
            estimator = fit_plain(self.name, estimator.set_params(**sized), learned)
        return replace(learner, estimator=estimator, params=self.params | sized, effects=effects)

    def with_trees(self, params: dict[str, Any], rows: Rows) -> Self:
        """What `fit_members` gave for these rows, had a blend's trees had these parameters."""
        target = self._standardised(rows.target)
        learned = rows.but(features=Effects.learn(rows, target)[1], target=target)
        estimator = self.estimator.with_trees(params, learned)
        return replace(self, estimator=estimator, params=self.params | params)

    def predict(self, rows: Rows) -> np.ndarray:
        return self.predicted(rows).prediction

    def predicted(self, rows: Rows) -> Rows:
        """The rows with their predictions, and with a blend's signals for stage 2."""
        if not len(rows):
            return rows.but(prediction=np.empty(0))
        signals: Any = ()
        if isinstance(self.estimator, Blend):
            outputs, parts = zip(*in_chunks(self._ask_blend, rows), strict=True)
            output, signals = np.concatenate(outputs), Signals.joined(parts)
        elif self._is_threaded:
            output = np.concatenate(in_chunks(self._ask, rows))
        else:
            output = self._ask(rows) if self.name else own.predict(self.estimator, rows)
        prediction = self._as_target(_one_per_row(output, len(rows)))
        return rows.but(prediction=prediction.clip(min=self.lowest), signals=signals)

    def logged_quantiles(self, table: pd.DataFrame) -> LoggedQuantiles:
        """The outcome's own, if any. They are on the scale of its logged predictions."""
        logged = LoggedQuantiles.from_table(self.estimator, table)
        return logged._replace(values=self._as_target(logged.values))

    def predict_std(self, rows: Rows) -> np.ndarray:
        _, std = self.estimator.predict(self._inputs(rows), return_std=True)
        return _one_per_row(std, len(rows)) * self._slope(rows.prediction)

    def std_parts(self, rows: Rows) -> dict[str, np.ndarray]:
        """`noise_std` and `model_std` of a variance network; nothing for other models."""
        if not hasattr(self.estimator, "predict_variance"):
            return {}
        if not len(rows):
            return {"noise_std": np.empty(0), "model_std": np.empty(0)}
        variances = self.estimator.predict_variance(self._inputs(rows))
        slope = self._slope(rows.prediction)
        return {
            f"{part}_std": slope * np.sqrt(np.asarray(variances[f"{part}_variance"]))
            for part in ("noise", "model")
        }

    @property
    def _is_threaded(self) -> bool:
        return self.name is not None and OUTCOMES[self.name].side_by_side

    def _ask(self, rows: Rows) -> np.ndarray:
        return self.estimator.predict(self._inputs(rows))

    def _ask_blend(self, rows: Rows) -> tuple[np.ndarray, Signals]:
        """Its output, and its signals in the target's units."""
        output, found = self.estimator.answer(rows.but(features=self._inputs(rows)))
        predictions, extremes = map(self._as_target, (found.predictions, found.extremes))
        signals = replace(found, predictions=predictions, extremes=extremes)
        slope = np.reshape(self._slope(signals.level), (-1, 1))
        return output, replace(signals, spreads=slope * found.spreads)

    def _scaled_for(self, target: np.ndarray) -> Self:
        """With the scale on which the estimator is to learn these targets."""
        learner = replace(self, lowest=-math.inf)
        if self.power:
            largest = float(pooled_quantiles(target, 1))
            learner = replace(learner, power=PowerScale(self.power.power, largest or 1.0))
        target = learner._transformed(target)
        center, scale = float(target.mean()), float(np.ptp(target) and target.std())
        if ratio_loss(self.params):
            center, scale = 0.0, center
        return replace(learner, center=center, scale=scale)

    def _transformed(self, target: np.ndarray) -> np.ndarray:
        if self.power:
            return self.power.forward(target)
        return np.log(target) if self.log_target else target

    def _standardised(self, target: np.ndarray) -> np.ndarray:
        return (self._transformed(target) - self.center) / (self.scale or 1)

    def _as_target(self, output: np.ndarray) -> np.ndarray:
        learned = output * self.scale + self.center
        if self.power:
            return self.power.back(learned)
        # The cap is beyond any real target, and keeps squared errors finite.
        return np.exp(learned.clip(max=230)) if self.log_target else learned

    def _unbiased(self, rows: Rows) -> Self:
        if not self.power:
            return self
        power = self.power.unbiased(rows.target, self.predict(rows), rows.weight_or_ones)
        return replace(self, power=power)

    def _member_errors(self, rows: Rows) -> np.ndarray:
        """Of a blend, on the scale that it learns."""
        rows = rows.sample(MAX_WEIGHED_ROWS, 0)
        learned = rows.but(features=self._inputs(rows), target=self._standardised(rows.target))
        return np.vstack(in_chunks(self.estimator.errors, learned))

    def _weighed(self, errors: list[np.ndarray]) -> Self:
        return replace(self, estimator=self.estimator.weighed(np.vstack(errors)))

    def _unfitted(self) -> Any:
        return OUTCOMES[self.name].build(self.params) if self.name else own.unfitted(self.estimator)

    def _inputs(self, rows: Rows) -> Any:
        return with_effects(self.effects, rows) if self.name else rows.table

    @contextmanager
    def _blaming_given_params(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError) as error:
            if not self.given or isinstance(error, InputError | np.linalg.LinAlgError):
                raise
            given = {name: self.params[name] for name in self.given}
            reason = str(error).partition("\n")[0]
            raise InputError(f"{self.name!r} cannot be fitted with {given}: {reason}") from error

    def _slope(self, prediction: np.ndarray) -> np.ndarray | float:
        """Target units per unit of the estimator's output, at each prediction."""
        if self.power:
            return self.scale * self.power.slope(prediction)
        return self.scale * prediction if self.log_target else self.scale


def weighed_on_other_folds(blends: list[Any], rows: Rows, splits: list[Split]) -> list[Any]:
    """Each split's blend, weighed on the other splits' errors. Any further one is of all rows."""
    errors = [blends[k]._member_errors(rows[test]) for k, (_, test) in enumerate(splits)]
    indexes: list[Any] = [*(train for train, _ in splits), slice(None)]
    return [
        blend._weighed(errors[:k] + errors[k + 1 :])._unbiased(rows[indexes[k]])
        for k, blend in enumerate(blends)
    ]


def make_learner(
    choice: Any, stage: Stage, params: dict[str, Any] | None, seed: int, *, log_target: bool = False
) -> Learner:
    """An unfitted learner from a name or a user's estimator."""
    if not isinstance(choice, str):
        if isinstance(choice, type) or not (hasattr(choice, "fit") and hasattr(choice, "predict")):
            raise InputError(f"{stage} must be a name or a regressor, got {choice!r}.")
        learner = Learner(own.unfitted(choice), log_target=log_target)
        if learner.frozen and params:
            raise InputError(f"A frozen model is never refitted: drop {stage}_params.")
        if params:
            learner.estimator.set_params(**params)
        return learner
    if choice not in OUTCOMES:
        raise InputError(f"{stage} must be a regressor or one of {list(OUTCOMES)}, got {choice!r}.")
    recipe = OUTCOMES[choice]
    known, params = recipe.build({}).get_params(), dict(params or {})
    power = power_scale(params.pop("target_power", 1))
    if bool(power) + log_target + bool(ratio_loss(params)) > 1:
        raise InputError(
            "Choose one of log_target, target_power and a Poisson, Tweedie or gamma loss: "
            "each is a way to learn a skewed target."
        )
    if unknown := sorted(set(params) - set(known)):
        names = sorted([*known, "target_power"])
        raise InputError(f"{choice!r} has no parameter {unknown}. It has {names}.")
    seeded = {"random_state": seed} if "random_state" in known else {}
    chosen = recipe.defaults(stage) | seeded | params
    return Learner(
        recipe.build(chosen), choice, log_target, params=chosen, given=tuple(params), power=power
    )


def blend_weights(learner: Learner) -> dict[str, float]:
    """Each member's share of a fitted `outcome="auto"`. Empty for any other outcome."""
    return dict(learner.estimator.shares_) if learner.name == "auto" else {}


def _check_lowest(lowest: float, setting: str, takes_zero: bool) -> None:
    if lowest < 0 or (lowest == 0 and not takes_zero):
        needed = "targets of 0 or more" if takes_zero else "positive targets"
        other = "'reg:tweedie' and target_power=0.5 take zeros" if lowest == 0 else "Leave it out"
        raise InputError(f"{setting} needs {needed}, got {lowest:g}. {other}.")


def _one_per_row(output: Any, n_rows: int) -> np.ndarray:
    if np.shape(output) not in [(n_rows,), (n_rows, 1)]:
        raise InputError(
            f"The model must return one number for each of the {n_rows} rows, "
            f"got shape {np.shape(output)}. For several outputs, name a target for each."
        )
    values = np.asarray(output, float).ravel()
    if not np.isfinite(values).all():
        raise InputError(
            f"The model must return finite numbers, but gave NaN or infinity for "
            f"{(~np.isfinite(values)).sum()} of {n_rows} rows."
        )
    return values
