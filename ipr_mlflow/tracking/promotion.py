"""Carry out a decision on an alias, and leave a record of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ipr_mlflow.evaluation.finding import Finding, Verdict
from ipr_mlflow.evaluation.promotion.gate import Decision
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.tracking import banners, registry, runs
from ipr_mlflow.tracking.previous import note_move

ROUNDS = 3  # of judging, while others keep moving the alias

Judge = Callable[[ReliabilityRegressor | None], Decision]


@dataclass(frozen=True)
class Ruling:
    """What became of a version. The default is that of a job which was not asked to promote."""

    outcome: str = ""  # "passed", "refused" or "forced"
    headline: str = ""
    reasons: Sequence[str] = ()
    decision: Decision | None = None  # the gate's, if it was asked

    @property
    def promoted(self) -> bool:
        return self.outcome in ("passed", "forced")

    @property
    def lines(self) -> list[str]:
        return [self.headline, *self.reasons] if self.outcome else []

    @property
    def finding(self) -> Finding | None:
        verdicts = {"passed": Verdict.PASSED, "forced": Verdict.CAUTION, "refused": Verdict.FAILED}
        return Finding(verdicts[self.outcome], self.headline.rstrip(".")) if self.outcome else None

    @property
    def fields(self) -> dict[str, Any]:
        """The keywords for `Job.finish`."""
        if not self.outcome:
            return {}
        mark = "" if self.outcome == "passed" else self.outcome
        return {"promoted": self.promoted, "reasons": list(self.reasons), "mark": mark}


@dataclass(frozen=True)
class Contest:
    """An alias, and who held it when the job began."""

    name: str
    alias: str
    held_by: str | None
    champion: ReliabilityRegressor | None  # None also for a model without intervals

    @classmethod
    def open(cls, name: str, alias: str) -> Self:
        # The version comes first, so that a move between the two readings is noticed later.
        held_by = registry.version_with(name, alias)
        return cls(name, alias, held_by, registry.load_champion(name, alias))

    def champion_against(self, version: str) -> ReliabilityRegressor | None:
        """No model is compared with itself."""
        return None if version == self.held_by else self.champion

    def decide(self, run_id: str, version: str, judge: Judge, rounds: int = ROUNDS) -> Ruling:
        """Move the alias to `version` if `judge(champion)` passes it.

        A registry has no compare-and-set, so the alias may still move between the last look and
        the write. That takes two jobs that end within one request of each other.
        """
        held_by, decision, notes = self.held_by, judge(self.champion_against(version)), list[str]()
        while decision.passed and (now := registry.version_with(self.name, self.alias)) != held_by:
            held_by, rounds = now, rounds - 1
            moved = f"@{self.alias} moved to version {now} while this job ran"
            if not rounds:
                reasons = [f"{moved}. Run it again.", *decision.reasons]
                return self._carry_out(run_id, version, held_by, "refused", reasons, decision)
            decision = judge(registry.load_version(self.name, now))
            notes = [f"{moved}, so that is the champion here."]
        outcome, reasons = "passed" if decision.passed else "refused", [*decision.reasons, *notes]
        return self._carry_out(run_id, version, held_by, outcome, reasons, decision)

    def force(
        self, run_id: str, version: str, decision: Decision | None, overruled: Sequence[str] = ()
    ) -> Ruling:
        """Move the alias to `version`, whatever the gate's `decision` and the `overruled` say."""
        reasons = ["The gate was not asked, as no rows were given."]
        if decision:
            passed = decision.passed and not overruled
            said = f"The gate would have {'passed' if passed else 'refused'} it."
            reasons = [said, *overruled, *decision.reasons]
        held_by = registry.version_with(self.name, self.alias)
        return self._carry_out(run_id, version, held_by, "forced", reasons, decision)

    def _carry_out(
        self,
        run_id: str,
        version: str,
        held_by: str | None,
        outcome: str,
        reasons: list[str],
        decision: Decision | None,
    ) -> Ruling:
        ruling = Ruling(outcome, self._headline(version, outcome, held_by), reasons, decision)
        moves = ruling.promoted and held_by != version
        if moves:
            registry.set_alias(self.name, self.alias, version)
            note_move(self.name, self.alias, held_by, version)

        tags = {
            "ipr.promotion": outcome,
            "ipr.promotion.alias": self.alias,
            "ipr.promotion.reasons": " ".join(reasons),
        }
        # The tags and card of a version in use say why it was put to use.
        if moves or version not in registry.aliases_of(self.name).values():
            registry.tag_version(self.name, version, tags | {"ipr.promotion.run": run_id})
            banners.show_ruling(self.name, version, run_id, outcome, self.alias, reasons)
        runs.set_tags(tags | {"ipr.promotion.version": version})
        runs.set_tag("ipr.promotion.holder", held_by or "none")
        return ruling

    def _headline(self, version: str, outcome: str, held_by: str | None) -> str:
        who, alias = f"version {version} of {self.name}", f"@{self.alias}"
        if outcome == "passed" and held_by == version:
            return f"Passed: {who} is {alias} already, and stays."
        if outcome == "passed":
            return f"Promoted: {who} is now {alias}."
        if outcome == "forced":
            replaced = f", in place of version {held_by}" if held_by not in (None, version) else ""
            return f"Forced: {who} is now {alias}{replaced}. Restart any server that follows it."
        if held_by == version:
            return f"Refused: {who} does not pass the checks, but it is {alias} already and stays."
        stays = f", which stays with version {held_by}" if held_by else ""
        return f"Refused: {who} does not become {alias}{stays}."
