"""Learner names for both stages, and one way to fit any regressor on `Rows`."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.frozen import FrozenEstimator

from ..columns.folds import Split
from ..core.parts import Part
from ..core.rows import Rows
from ..errors import InputError
from . import own
from .blend import MAX_WEIGHED_ROWS, weighing_splits
from .effects import Effects, with_effects
from .interrupts import interruptible
from .named import (
    LEARNERS,
    NETWORKS,
    OUTCOMES,
    RATIO_LOSSES,
    Stage,
    leaf_params,
    ratio_loss,
    sized_params,
)
from .own import LoggedPredictions
from .plain import as_plain
from .scales import PowerScale, power_scale

__all__ = [
    "LEARNERS",
    "NETWORKS",
    "OUTCOMES",
    "Learner",
    "LoggedPredictions",
    "Stage",
    "blend_weights",
    "make_learner",
]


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

    @cached_property
    def hyperparameters(self) -> dict[str, Any]:
        """All of them, the library's defaults included."""
        return self._unfitted().get_params()

    @property
    def frozen(self) -> bool:
        return isinstance(self.estimator, FrozenEstimator | LoggedPredictions)

    @property
    def keeps_rows(self) -> bool:
        return self.name is not None and OUTCOMES[self.name].keeps_rows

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
        fitted = self._fit(rows)
        if self.name == "auto" and (splits := weighing_splits(rows)):
            errors = [self._fit(rows[train])._member_errors(rows[test]) for train, test in splits]
            fitted = fitted._weighed(errors)
        return fitted._unbiased(rows)

    def cross_fit(self, rows: Rows, splits: list[Split], n_jobs: int | None = None) -> list[Self]:
        """A model of each split's training rows, and last one of all rows.

        A blend then needs no splits of its own: it is weighed on the other splits' errors.
        """
        from sklearn.utils.parallel import Parallel, delayed  # they pass its settings to workers

        indexes: list[Any] = [*(train for train, _ in splits), slice(None)]
        if self.name != "auto" or len(splits) < 2:
            return Parallel(n_jobs)(delayed(self.fit)(rows[index]) for index in indexes)
        models = Parallel(n_jobs)(delayed(self._fit)(rows[index]) for index in indexes)
        errors = [models[k]._member_errors(rows[test]) for k, (_, test) in enumerate(splits)]
        return [
            models[k]._weighed(errors[:k] + errors[k + 1 :])._unbiased(rows[index])
            for k, index in enumerate(indexes)
        ]

    @interruptible()
    def _fit(self, rows: Rows) -> Self:
        self.check(rows)
        estimator = self._unfitted()
        power = self.power and PowerScale(self.power.power, float(rows.target.max()) or 1.0)
        target = replace(self, power=power)._transformed(rows.target)
        if not self.name:
            with _quiet():
                own.fit(estimator, rows, target)
            return replace(self, estimator=estimator)
        center, scale = float(target.mean()), float(np.ptp(target) and target.std())
        if ratio_loss(self.params):
            center, scale = 0.0, center
        target = (target - center) / (scale or 1)
        effects, features = Effects.learn(rows, target)
        with _quiet(), self._blaming_given_params():
            sized = sized_params(self.name, estimator, rows)
            if self.name == "xgb" and ratio_loss(self.params):
                sized |= leaf_params(estimator, target, self.given)
            estimator.set_params(**sized).fit(features, target, **own.fit_params(estimator, rows))
        return replace(
            self,
            estimator=as_plain(self.name, estimator, features, target),
            center=center,
            scale=scale,
            params=self.params | sized,
            effects=effects,
            power=power,
        )

    def predict(self, rows: Rows) -> np.ndarray:
        if not len(rows):
            return np.empty(0)
        raw = (
            self.estimator.predict(self._inputs(rows))
            if self.name
            else own.predict(self.estimator, rows)
        )
        prediction = _one_per_row(raw, len(rows)) * self.scale + self.center
        if self.power:
            return self.power.back(prediction)
        # The cap is beyond any real target, and keeps squared errors finite.
        return np.exp(prediction.clip(max=230)) if self.log_target else prediction

    def predict_std(self, rows: Rows) -> np.ndarray:
        _, std = self.estimator.predict(self._inputs(rows), return_std=True)
        return _one_per_row(std, len(rows)) * self._slope(rows)

    def std_parts(self, rows: Rows) -> dict[str, np.ndarray]:
        """`noise_std` and `model_std` of a variance network; nothing for other models."""
        if not hasattr(self.estimator, "predict_variance"):
            return {}
        if not len(rows):
            return {"noise_std": np.empty(0), "model_std": np.empty(0)}
        variances = self.estimator.predict_variance(self._inputs(rows))
        return {
            f"{part}_std": np.sqrt(np.asarray(variances[f"{part}_variance"])) * self._slope(rows)
            for part in ("noise", "model")
        }

    def _transformed(self, target: np.ndarray) -> np.ndarray:
        if self.power:
            return self.power.forward(target)
        return np.log(target) if self.log_target else target

    def _unbiased(self, rows: Rows) -> Self:
        if not self.power:
            return self
        power = self.power.unbiased(rows.target, self.predict(rows), rows.weight_or_ones)
        return replace(self, power=power)

    def _member_errors(self, rows: Rows) -> np.ndarray:
        """Of a blend, on the scale that it learns, times the roots of the rows' weights."""
        rows = rows.sample(MAX_WEIGHED_ROWS, 0)
        members = np.column_stack([*self.estimator.members(self._inputs(rows)).values()])
        errors = members * self.scale + self.center - self._transformed(rows.target)[:, None]
        return errors * np.sqrt(rows.weight_or_ones)[:, None]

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

    def _slope(self, rows: Rows) -> np.ndarray | float:
        """Target units per unit of the estimator's output, at each row's prediction."""
        if self.power:
            return self.scale * self.power.slope(rows.prediction)
        return self.scale * rows.prediction if self.log_target else self.scale


def make_learner(
    choice: Any, stage: Stage, params: dict[str, Any] | None, seed: int, *, log_target: bool = False
) -> Learner:
    """An unfitted learner from a name or a user's estimator."""
    if not isinstance(choice, str):
        if isinstance(choice, type) or not (hasattr(choice, "fit") and hasattr(choice, "predict")):
            raise InputError(f"{stage} must be a name or a regressor, got {choice!r}.")
        learner = Learner(own.unfitted(choice), log_target=log_target)
        if learner.frozen and (params or log_target):
            raise InputError(f"A frozen model is never refitted: drop {stage}_params, log_target.")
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
            f"got shape {np.shape(output)}."
        )
    values = np.asarray(output, float).ravel()
    if not np.isfinite(values).all():
        raise InputError(
            f"The model must return finite numbers, but gave NaN or infinity for "
            f"{(~np.isfinite(values)).sum()} of {n_rows} rows."
        )
    return values


@contextmanager
def _quiet() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Stochastic Optimizer", ConvergenceWarning)
        yield
