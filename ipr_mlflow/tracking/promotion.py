"""Carry out a decision on an alias, and leave a record of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from mlflow import MlflowClient

from ipr_mlflow.evaluation.promotion.gate import Decision
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.tracking import registry, runs, verdicts
from ipr_mlflow.tracking.previous import note_move

ROUNDS = 3  # of judging, while others keep moving the alias

Judge = Callable[[ReliabilityRegressor | None], Decision]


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

    def decide(
        self, run_id: str, version: str, judge: Judge, rounds: int = ROUNDS
    ) -> tuple[Decision, list[str]]:
        """Move the alias to `version` if `judge(champion)` passes it. Returns that, and a summary.

        A registry has no compare-and-set, so the alias may still move between the last look and
        the write. That takes two jobs that end within one request of each other.
        """
        decision, held_by = self._against_latest_champion(version, judge, rounds)
        outcome = "passed" if decision.passed else "refused"
        return decision, self._carry_out(run_id, version, held_by, outcome, decision.reasons)

    def force(self, run_id: str, version: str, reasons: list[str]) -> list[str]:
        """Move the alias to `version` whatever the gate says. Returns a summary."""
        held_by = registry.version_with(self.name, self.alias)
        return self._carry_out(run_id, version, held_by, "forced", reasons)

    def _carry_out(
        self, run_id: str, version: str, held_by: str | None, outcome: str, reasons: list[str]
    ) -> list[str]:
        moves = outcome != "refused" and held_by != version
        if moves:
            registry.set_alias(self.name, self.alias, version)
            note_move(self.name, self.alias, held_by, version)

        summary = [self._headline(version, outcome, held_by), *reasons]
        tags = {
            "ipr.promotion": outcome,
            "ipr.promotion.alias": self.alias,
            "ipr.promotion.reasons": " ".join(reasons),
        }
        # The tags and card of a version in use say why it was put to use.
        if moves or version not in registry.aliases_of(self.name).values():
            registry.tag_version(self.name, version, tags | {"ipr.promotion.run": run_id})
            verdicts.mark_version(self.name, version, summary, refused=outcome == "refused")
        runs.set_tags(tags | {"ipr.promotion.version": version})
        runs.set_tag("ipr.promotion.holder", held_by or "none")
        if outcome != "passed":
            mark_run(run_id, outcome)
        return summary

    def _against_latest_champion(
        self, version: str, judge: Judge, rounds: int
    ) -> tuple[Decision, str | None]:
        held_by, decision = self.held_by, judge(self.champion_against(version))
        while decision.passed and (now := registry.version_with(self.name, self.alias)) != held_by:
            held_by, rounds = now, rounds - 1
            moved = f"@{self.alias} moved to version {now} while this job ran"
            if not rounds:
                reasons = [f"{moved}. Run it again.", *decision.reasons]
                return replace(decision, passed=False, reasons=reasons), held_by
            decision = judge(registry.load_version(self.name, now))
            reasons = [*decision.reasons, f"{moved}, so that is the champion here."]
            decision = replace(decision, reasons=reasons)
        return decision, held_by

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


def mark_run(run_id: str, word: str) -> None:
    """The name is all that a table of runs shows unasked. One that the user chose stays."""
    run = MlflowClient().get_run(run_id)
    if "ipr.job" in run.data.tags and "mlflow.project.entryPoint" not in run.data.tags:
        runs.name_run(run_id, f"{word}: {run.info.run_name}")
