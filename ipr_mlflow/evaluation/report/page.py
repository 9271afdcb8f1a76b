"""Render an assessment as one HTML page that needs nothing else."""

import base64
import io
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from ipr_mlflow.core.formats import counted, round_percent
from ipr_mlflow.evaluation.assessment.judging import SMALLEST_DIVISOR, Assessment
from ipr_mlflow.evaluation.finding import Finding
from ipr_mlflow.evaluation.report.figures import figures
from ipr_mlflow.evaluation.report.forecasts import fan_chart
from ipr_mlflow.evaluation.report.sections import Section, sections
from ipr_mlflow.evaluation.report.summary import main_findings, to_act_on
from ipr_mlflow.evaluation.resampling import CONFIDENCE
from ipr_mlflow.version import __version__


class Heading(NamedTuple):
    """What a page says besides the test. See `render_report`."""

    title: str
    notes: Sequence[str]
    facts: Mapping[str, str]
    cautions: Sequence[str]
    decision: Finding | None
    details: Sequence[str]


def render_report(
    assessment: Assessment,
    title: str,
    notes: Sequence[str] = (),
    facts: Mapping[str, str] | None = None,
    cautions: Sequence[str] = (),
    decision: Finding | None = None,
    details: Sequence[str] = (),
) -> str:
    """The page. A `decision` on the model's promotion heads it, and `notes` follow the findings.

    `facts` are such as the model's version, and `cautions` are the job's warnings. `details` on
    how it was made and promoted are folded away. All text is escaped.
    """
    drawn = figures(assessment)
    if assessment.forecasts:
        drawn["fan_chart"] = fan_chart(assessment.forecasts, assessment.confidence_level)
    heading = Heading(title, notes, facts or {}, cautions, decision, details)
    return render_page(assessment, heading, main_findings(assessment), sections(assessment), drawn)


def render_page(
    assessment: Assessment,
    heading: Heading,
    found: Sequence[Finding],
    parts: Sequence[Section],
    drawn: Mapping[str, Figure],
) -> str:
    """The first of the `drawn` figures stands beside the findings."""
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        heading._asdict() | {"facts": _facts(assessment, heading.facts)},
        opening=next(iter(drawn)),
        a=assessment,
        findings=found,
        to_act_on=to_act_on(found),
        sections=parts,
        images={name: _data_uri(figure) for name, figure in drawn.items()},
        round_percent=round_percent,
        counted=counted,
        confidence=CONFIDENCE,
        smallest_divisor=SMALLEST_DIVISOR,
    )


def _facts(assessment: Assessment, given: Mapping[str, str]) -> dict[str, str]:
    rows = counted(assessment.n_rows, "weighted rows" if assessment.weighted else "rows")
    return {
        "Target": "(unnamed)" if assessment.target is None else str(assessment.target),
        "Predicted by": assessment.outcome,
        "Error estimated by": assessment.method,
        **given,
        "Tested on": given.get("Tested on", rows),
        "Date": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "Made with": f"ipr-mlflow {__version__}",
    }


def _data_uri(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
