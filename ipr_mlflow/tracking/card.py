"""The model card: what a logged model or a version says about itself."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from mlflow.models import ModelSignature
from mlflow.types import ParamSpec

from ipr_mlflow.conformal.metrics import METRICS
from ipr_mlflow.core.formats import number, round_percent
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.serving.pyfunc import input_example, optional_columns, signature
from ipr_mlflow.serving.requests import PARAMS
from ipr_mlflow.tracking import markdown
from ipr_mlflow.tracking.banners import LONGEST_BANNER
from ipr_mlflow.tracking.links import PORT, REPORT, serve_command
from ipr_mlflow.tracking.runs import LONGEST_DESCRIPTION

HEADLINE = (
    *("reliability_corr", "reliability_rmse", "picp", "picp_joint", "picp_raw", "outcome_rmse"),
    *("accept_share", "accept_precision"),
)
ROOM_FOR_WARNINGS = 1_000  # characters
TYPES = {"double": "number", "long": "whole number", "string": "text", "boolean": "true or false"}


@dataclass(frozen=True)
class Card:
    """`notes` say where the model came from, and `verdict` and `metrics` how it tested."""

    model: ReliabilityRegressor
    notes: Sequence[str] = ()
    verdict: Sequence[str] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    report_run: str | None = None  # the run whose report is about this model
    signature: ModelSignature | None = None  # if the user gave one

    def markdown(self, model_uri: str) -> str:
        """What would make it too long for a description is left to the model's own files.

        If it is too long even so, the cut takes its end, which is much the same for all models.
        """
        from_file = self._request(model_uri, from_file=True)
        # A made-up row need not have the types of the user's signature.
        pasted = from_file if self.signature else self._request(model_uri)
        listed, counted = self._inputs(), self._count_of_inputs()
        same = {
            "Warnings": markdown.shortened(markdown.from_summary(self.warnings), ROOM_FOR_WARNINGS),
            "Test when it was made": self._test(),
            "Limits": self._limits(),
        }
        params, outputs = self._params(), self._outputs()
        for request, inputs in [(pasted, listed), (from_file, listed), (from_file, counted)]:
            sections = same | {
                "Inputs": inputs,
                "Request": request,
                "Params": params,
                "Outputs": outputs,
            }
            parts = [f"#### **{title}**\n\n{body}" for title, body in sections.items() if body]
            page = "\n\n".join([self._purpose(), *parts])
            if len(page) <= LONGEST_DESCRIPTION - LONGEST_BANNER:
                break
        return markdown.shortened(page, LONGEST_DESCRIPTION)

    def _purpose(self) -> str:
        target = markdown.text(", ".join(self.model.by_target()) or "a number")
        level = round_percent(self.model.confidence_level)
        opening = f"Predicts **{target}**, with each row's expected error and its {level} interval."
        return " ".join([opening, *map(markdown.text, self.notes)])

    def _test(self) -> str:
        if not self.metrics:
            return "Not tested in this form. `evaluate` judges it on fresh rows."
        figures = [
            (name, number(self.metrics[name]), METRICS[name].meaning)
            for name in HEADLINE
            if name in self.metrics
        ]
        table = markdown.table(["metric", "value", "meaning"], figures)
        parts = [markdown.from_summary(self.verdict), table]
        if self.report_run:
            parts.append(f"The full report is `{REPORT}`, an artifact of run {self.report_run}.")
        return "\n\n".join(parts)

    def _limits(self) -> str:
        rows = f"the {self.model.n_calibration_rows_:,} that calibrated it"
        if self.model.fitted_.updates:
            rows = "the latest that updated it"
        limits = (
            f"Coverage holds on average, for rows like {rows}. "
            "If the data drift, `monitor` shows it and `update` follows it."
        )
        keeps_rows = self.model.stages_keeping_rows_
        return f"{limits} Its files hold training rows." if keeps_rows else limits

    def _inputs(self) -> str:
        names: dict[str, list[str]] = {}
        optional = [] if self.signature else optional_columns(self.model)
        for column in self.model.schema_.columns:
            unit = f" (in {column.unit})" if column.unit else ""
            kind = f"{column.kind}, may be left out" if column.name in optional else column.kind
            names.setdefault(kind, []).append(f"{column.name}{unit}")
        rows = [(kind, ", ".join(members)) for kind, members in names.items()]
        return markdown.table(["kind", "columns"], rows)

    def _count_of_inputs(self) -> str:
        count = self.model.n_features_in_
        return f"{count:,} columns. `column_kinds` in the file `MLmodel` gives each one's kind."

    def _request(self, model_uri: str, *, from_file: bool = False) -> str:
        if from_file:
            before = [f"mlflow artifacts download -u {shlex.quote(model_uri)} -d downloaded"]
            body = "@downloaded/serving_input_example.json"
        else:
            rows = input_example(self.model).to_dict("records")
            before, body = [], shlex.quote(json.dumps({"dataframe_records": rows}))
        curl = f"curl http://127.0.0.1:{PORT}/invocations -H 'Content-Type: application/json'"
        return "\n\n".join(
            [
                markdown.block([serve_command(model_uri)], "sh"),
                "Then, in another terminal:",
                markdown.block([*before, f"{curl} \\", f"  -d {body}"], "sh"),
            ]
        )

    def _params(self) -> str:
        """Those of the signature, since MLflow drops any other."""
        specs = (self.signature or signature(self.model)).params or []
        shown = set(PARAMS) - (set() if self.model.target_names_ else {"joint"})
        rows = [self._param(spec) for spec in specs if spec.name in shown]
        if not rows:
            return "Its signature has none, so a request's params are ignored."
        table = markdown.table(["param", "type", "default", "unit", "effect"], rows)
        example = 'Beside the rows, send for example `"params": {"quantiles": [0.9]}`.'
        if self.signature:
            return f"{example} MLflow ignores any that is not in this table.\n\n{table}"
        return f'{example} A tolerance may also be `"10%"`. Unknown params are refused.\n\n{table}'

    def _param(self, spec: ParamSpec) -> tuple[str, ...]:
        model, option = self.model, PARAMS[spec.name]
        of_target = f"that of {model.target_name_ or 'the target'}"
        of_prediction = "share of the prediction: 0.1 is 10%"
        units = {
            "confidence_level": "share: 0.9 is 90%",
            "tolerance": of_prediction if model.error_scale == "relative" else of_target,
            "quantiles": "shares",
            "above": of_target,
            "reasons": "columns",
        }
        default = spec.default
        if default is None and spec.name == "tolerance":
            default = model.tolerance
        return (
            spec.name,
            f"list of {TYPES[option.type]}s" if option.many else TYPES[option.type],
            "none" if default in (None, []) else json.dumps(default, default=float),
            units.get(spec.name, ""),
            re.split(r"(?<=\.) ", option.meaning)[0],  # the rest speaks of other models' units
        )

    def _outputs(self) -> str:
        models = self.model.by_target().values()
        columns = {each.name: each.meaning for alone in models for each in alone.output_columns()}
        table = markdown.table(["column", "meaning"], list(columns.items()))
        several = "Each target has its own, as `<target>_<column>`.\n\n"
        return several + table if self.model.target_names_ else table
