"""A model's test as a run publishes it: metrics, findings, figures and pages."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ipr_mlflow.columns.labelled import Labelled
from ipr_mlflow.core.formats import counted, hundredths, percent
from ipr_mlflow.evaluation.assessment import findings
from ipr_mlflow.evaluation.assessment.joint import Joint, judge_jointly
from ipr_mlflow.evaluation.assessment.judging import Assessment, assess
from ipr_mlflow.evaluation.finding import Finding, Verdict
from ipr_mlflow.evaluation.report import REPORT
from ipr_mlflow.evaluation.report.figures import SIZE, figures
from ipr_mlflow.evaluation.report.page import Heading, render_page, render_report
from ipr_mlflow.evaluation.report.sections import Section
from ipr_mlflow.evaluation.report.summary import in_sentences, main_findings
from ipr_mlflow.evaluation.targets import Target, summed_up, with_labels
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.targets.naming import value_for

MOST_WRITTEN = 8  # targets; beyond that, the picture's cells have no room for their numbers


@dataclass(frozen=True)
class Examination:
    """Of a model with one target."""

    assessments: Mapping[Target, Assessment]

    @property
    def first(self) -> Assessment:
        return next(iter(self.assessments.values()))

    @property
    def metrics(self) -> dict[str, float]:
        by_target = {target: own.metrics for target, own in self.assessments.items()}
        return summed_up(by_target) | {"confidence_level": self.first.confidence_level}

    @property
    def findings(self) -> list[Finding]:
        return main_findings(self.first)

    @property
    def summary(self) -> list[str]:
        return in_sentences(self.findings)

    def figures(self) -> dict[str, Figure]:
        """By their paths among the run's artifacts."""
        return {f"figures/{name}.png": figure for name, figure in figures(self.first).items()}

    def pages(self, heading: Heading) -> dict[str, str]:
        return {REPORT: render_report(self.first, *heading)}


@dataclass(frozen=True)
class JointExamination(Examination):
    """Each target has a report of its own, and the run's report sums them up."""

    joint: Joint
    n_rows: int

    @property
    def metrics(self) -> dict[str, float]:
        return self.joint.metrics | super().metrics

    @property
    def findings(self) -> list[Finding]:
        """A line for each target, whatever failed, and what holds of them together."""
        told: list[Finding] = []
        for target, own in self.assessments.items():
            failures = [found for found in main_findings(own) if found.failed]
            told += map(target.finds, [_in_brief(own), *failures])
        return [*told, self.joint.coverage, self.joint.dependence]

    def figures(self) -> dict[str, Figure]:
        return {"figures/correlation.png": correlation_figure(self.joint.correlation)}

    def pages(self, heading: Heading) -> dict[str, str]:
        pages, sections = {}, []
        for target, own in self.assessments.items():
            path, title = target.key(REPORT), f"{heading.title}: {target.name}"
            pages[path] = render_report(own, title, facts=heading.facts)
            more = f"Its full report is {path}, among the run's artifacts."
            sections.append(Section(f"How good is {target.name}?", main_findings(own), more))
        names = ", ".join(self.joint.correlation.index)
        facts = {**heading.facts, "Target": names, "Tested on": counted(self.n_rows, "rows")}
        drawn = {"correlation_of_the_errors": correlation_figure(self.joint.correlation)}
        overall = replace(self.first, n_near_zero=0)  # for the footer, which speaks of all targets
        heading = heading._replace(facts=facts)
        return pages | {REPORT: render_page(overall, heading, self.findings, sections, drawn)}


def examine(model: ReliabilityRegressor, rows: Labelled, **options: Any) -> Examination:
    """Takes the options of `assess`. A tolerance may be a dict by target."""
    assessments, tolerance = {}, options.pop("tolerance", None)
    for target, own_rows in with_labels(model, rows):
        own = value_for(target.name, tolerance, model.target_names_, "tolerance")
        assessments[target] = assess(target.model, own_rows, tolerance=own, **options)
    if not model.target_names_:
        return Examination(assessments)
    promise = max((own.promise for own in assessments.values()), key=lambda each: each.margin)
    return JointExamination(assessments, judge_jointly(model, rows, promise), len(rows))


def correlation_figure(correlation: pd.DataFrame) -> Figure:
    figure = Figure(figsize=SIZE, dpi=150, layout="constrained")
    axes, places = figure.subplots(), range(len(correlation))
    image = axes.imshow(correlation, cmap="RdBu_r", vmin=-1, vmax=1)
    style: dict[str, Any] = {"fontsize": min(10, 160 / len(correlation)), "parse_math": False}
    names = [name[:24] for name in correlation.index]
    axes.set_xticks(places, names, rotation=45, ha="right", **style)
    axes.set_yticks(places, names, **style)
    if len(correlation) <= MOST_WRITTEN:
        for (row, column), value in np.ndenumerate(correlation):
            ink = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, hundredths(value), ha="center", va="center", color=ink, size=8)
    figure.colorbar(image, label="Correlation of the errors")
    return figure


def _in_brief(assessment: Assessment) -> Finding:
    coverage = findings.coverage(assessment)
    headline = f"off by {assessment.write(assessment.error.value)} on average"
    if not coverage.failed:  # a failure has a line of its own, with that figure
        headline += f", with {percent(assessment.metrics['picp'])} inside their intervals"
    return Finding(Verdict.NOTE, headline, figures={"error": assessment.error, **coverage.figures})
