"""The model card: what a logged model or a version says about itself."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ipr_mlflow.conformal.metrics import METRICS
from ipr_mlflow.core.formats import number, round_percent
from ipr_mlflow.decisions.outputs import REQUEST_OPTIONS
from ipr_mlflow.model.regressor import ReliabilityRegressor
from ipr_mlflow.report.wording import HEADLINE
from ipr_mlflow.serving.pyfunc import input_example
from ipr_mlflow.tracking import markdown
from ipr_mlflow.tracking.links import PORT, serve_command
from ipr_mlflow.tracking.runs import LONGEST_DESCRIPTION


@dataclass(frozen=True)
class Card:
    """`notes` say where the model came from, and `verdict` and `metrics` how it tested."""

    model: ReliabilityRegressor
    notes: Sequence[str] = ()
    verdict: Sequence[str] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)

    def markdown(self, model_uri: str) -> str:
        """What would make it too long for a description is left to the model's own files."""
        pasted, from_file = self._request(model_uri), self._request(model_uri, from_file=True)
        listed, counted = self._inputs(), self._count_of_inputs()
        for request, inputs in [(pasted, listed), (from_file, listed), (from_file, counted)]:
            sections = {
                "Test": self._test(),
                "Limits": self._limits(),
                "Inputs": inputs,
                "Request": request,
                "Outputs": self._outputs(),
            }
            parts = [f"#### **{title}**\n\n{body}" for title, body in sections.items()]
            page = "\n\n".join([self._purpose(), *parts])
            if len(page) <= LONGEST_DESCRIPTION:
                break
        return page

    def _purpose(self) -> str:
        target = markdown.text(self.model.target_name_ or "a number")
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
        return f"{markdown.from_summary(self.verdict)}\n\n{table}"

    def _limits(self) -> str:
        limits = (
            f"Coverage holds on average, for rows like the {self.model.n_calibration_rows_:,} that "
            "calibrated it. If the data drift, `monitor` shows it and `update` follows it."
        )
        keeps_rows = self.model.stages_keeping_rows_
        return f"{limits} Its files hold training rows." if keeps_rows else limits

    def _inputs(self) -> str:
        names: dict[str, list[str]] = {}
        for column in self.model.schema_.columns:
            unit = f" (in {column.unit})" if column.unit else ""
            names.setdefault(column.kind, []).append(f"{column.name}{unit}")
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

    def _outputs(self) -> str:
        columns = [(output.name, output.meaning) for output in self.model.output_columns()]
        params = [(option.name, option.meaning) for option in REQUEST_OPTIONS.values()]
        return "\n\n".join(
            [
                markdown.table(["column", "meaning"], columns),
                'For more, add to the request something like `"params": {"quantiles": [0.9]}`.',
                markdown.table(["param", "meaning"], params),
            ]
        )
