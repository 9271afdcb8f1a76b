"""The lines that lead a model card: the gate's ruling, and the latest verdict on fresh rows.

A banner replaces the earlier one of its kind, and the newer of the two kinds stands first.
"""

import textwrap
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime

import mlflow
from mlflow import MlflowClient

from ipr_mlflow.tracking import links, markdown, runs, uris
from ipr_mlflow.tracking.refusals import REFUSALS, is_absent
from ipr_mlflow.tracking.registry import Stored

LONGEST_BANNER = 600  # characters

RULINGS = {"passed": "Promoted to", "forced": "Forced to", "refused": "Refused as"}
# How each kind begins. Earlier releases wrote "Refused:".
_RULING, _CHECK = ("> **Promoted", "> **Forced", "> **Refused"), ("> **Latest check",)


def show_ruling(
    name: str, version: str, run_id: str, outcome: str, alias: str, reasons: Sequence[str]
) -> None:
    banner = _banner(f"{RULINGS[outcome]} @{alias} on {_today()}.", reasons, run_id)
    if source := _lead_version(name, version, banner, _RULING):
        _lead_logged_model(uris.model_id_in(source), banner, _RULING)


def show_check(stored: Stored, run_id: str, n_rows: int, data: str, verdict: Sequence[str]) -> None:
    banner = _banner(f"Latest check, {_today()}, on {n_rows:,} rows of {data}.", verdict, run_id)
    if (name := uris.name_in(stored.uri)) and stored.version:
        _lead_version(name, stored.version, banner, _CHECK)
    _lead_logged_model(stored.model_id, banner, _CHECK)


def _banner(headline: str, lines: Sequence[str], run_id: str) -> str:
    link = markdown.link("See that run", links.run_page(mlflow.get_run(run_id)))
    words = f"> **{markdown.text(headline)}** {markdown.text(' '.join(lines))}"
    return f"{textwrap.shorten(words, LONGEST_BANNER - len(link) - 3, placeholder=' …')} {link}"


def _led_by(banner: str, kind: tuple[str, ...], card: str) -> str:
    rest = [part for part in card.split("\n\n") if part and not part.startswith(kind)]
    return markdown.shortened("\n\n".join([banner, *rest]), runs.LONGEST_DESCRIPTION)


def _lead_version(name: str, version: str, banner: str, kind: tuple[str, ...]) -> str | None:
    """Returns the version's source."""
    client = MlflowClient()
    try:
        found = client.get_model_version(name, version)
        client.update_model_version(name, version, _led_by(banner, kind, found.description or ""))
    except Exception as error:  # the file store of MLflow 3.1 raises one of YAML's
        _warn_unless_read_only(error, f"version {version}")
        return None
    return found.source


def _lead_logged_model(model_id: str | None, banner: str, kind: tuple[str, ...]) -> None:
    if not model_id:
        return
    client = MlflowClient()
    try:
        card = client.get_logged_model(model_id).tags.get(runs.DESCRIPTION, "")
        client.set_logged_model_tags(model_id, {runs.DESCRIPTION: _led_by(banner, kind, card)})
    except REFUSALS as error:
        _warn_unless_read_only(error, f"the model {model_id}")


def _warn_unless_read_only(error: Exception, whose: str) -> None:
    """The model may be from another store, or one that this account only reads."""
    if not is_absent(error):
        warnings.warn(f"The card of {whose} lacks this run's verdict: {error}", stacklevel=3)


def _today() -> str:
    return f"{datetime.now(UTC):%Y-%m-%d}"
