"""Write the gate's refusal at the top of a version's card and report, which were stored before."""

import html
import re
import textwrap
import warnings
from collections.abc import Sequence

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion

from ipr_mlflow.tracking import markdown, records, runs
from ipr_mlflow.tracking.refusals import REFUSALS, is_absent

ROOM_FOR_REFUSAL = 600  # the characters that a card leaves free for this

_ON_CARD = re.compile(r"\A> \*\*Refused.*(?:\n\n|\Z)")
_ON_PAGE = re.compile(r'<p id="refusal".*?</p>', re.DOTALL)
_PAGE_START = re.compile(r"<body[^>]*>(?:\s*<main[^>]*>)?")
_STYLE = "padding: 1rem; border-radius: 6px; background: #a4161a; color: white"


def mark_version(name: str, version: str, lines: Sequence[str], *, refused: bool) -> None:
    """`lines` are the decision, which begins with "Refused", and its reasons.

    A pass takes an earlier refusal away.
    """
    refusal = lines if refused else []
    client = MlflowClient()
    try:
        found = client.get_model_version(name, version)
        if (card := _card_with(refusal, found.description or "")) != (found.description or ""):
            client.update_model_version(name, version, card)
    except Exception as error:  # the file store of MLflow 3.1 raises one of YAML's
        warnings.warn(f"The card of version {version} lacks this decision: {error}", stacklevel=2)
        return
    try:
        _mark_origin(found, refusal)
    except (*REFUSALS, OSError) as error:
        # The model may be from another store, or from an experiment that this account only reads.
        if not is_absent(error):
            warnings.warn(
                f"The report of version {version} lacks this decision: {error}", stacklevel=2
            )


def _mark_origin(version: ModelVersion, refusal: Sequence[str]) -> None:
    """Mark the logged model behind the version, and the report of the run that trained it."""
    client, run_id = MlflowClient(), version.run_id
    if from_logged := re.fullmatch(r"models:/(m-\w+)", version.source or ""):
        logged = client.get_logged_model(from_logged[1])
        run_id, before = logged.source_run_id, logged.tags.get(runs.DESCRIPTION, "")
        if (card := _card_with(refusal, before)) != before:
            client.set_logged_model_tags(logged.model_id, {runs.DESCRIPTION: card})
    tags = client.get_run(run_id).data.tags if run_id else {}
    # The report of a run that recalibrated is about the version before.
    if tags.get("ipr.job", tags.get("ipr.used_by")) in ("train", "attach"):
        records.rewrite_report(run_id, lambda page: _page_with(refusal, page))


def _card_with(refusal: Sequence[str], card: str) -> str:
    card = _ON_CARD.sub("", card)
    if not refusal:
        return card
    headline, reasons = markdown.text(refusal[0]), markdown.text(" ".join(refusal[1:]))
    banner = textwrap.shorten(f"> **{headline}** {reasons}", ROOM_FOR_REFUSAL - 2, placeholder=" …")
    return runs.shortened(f"{banner}\n\n{card}")


def _page_with(refusal: Sequence[str], page: str) -> str:
    page = _ON_PAGE.sub("", page)
    if not refusal:
        return page
    headline, reasons = html.escape(refusal[0]), html.escape(" ".join(refusal[1:]))
    banner = f'<p id="refusal" style="{_STYLE}"><strong>{headline}</strong> {reasons}</p>'
    return _PAGE_START.sub(lambda start: start[0] + banner, page, count=1)
