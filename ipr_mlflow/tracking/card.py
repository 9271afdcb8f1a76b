"""The model card: what a logged model or a version says about itself."""

import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ipr_mlflow.assessment.formats import number, round_percent
from ipr_mlflow.regressor import ReliabilityRegressor
from ipr_mlflow.report.page import METRICS
from ipr_mlflow.report.wording import HEADLINE
from ipr_mlflow.serving.pyfunc import input_example, signature
from ipr_mlflow.tracking import markdown
from ipr_mlflow.tracking.runs import LONGEST_DESCRIPTION

PORT = 5001
OUTPUTS = {
    "prediction": "the predicted value",
    "expected_error": "how far off it is likely to be, in the target's units",
    "reliability": "from 0 to 1: the share of answers that are less reliable",
    "lower": "the interval's lower end",
    "upper": "the interval's upper end",
    "unfamiliar": "true if the row is unlike the training data; trust its figures less",
    "noise_std": "the noise in the target, as a standard deviation",
    "model_std": "the networks' own uncertainty, as a standard deviation",
    "p_within": "the probability that the error is at most the tolerance",
}
PARAMS = {
    "confidence_level": "the share of targets that intervals should hold",
    "tolerance": "adds p_within",
}


@dataclass(frozen=True)
class Card:
    """`notes` say where the model came from, and `verdict` and `metrics` how it tested."""

    model: ReliabilityRegressor
    notes: Sequence[str] = ()
    verdict: Sequence[str] = ()
    metrics: Mapping[str, float] = field(default_factory=dict)

    def markdown(self, model_uri: str) -> str:
        """A model with too many columns for a description refers to its files for them."""
        whole = self._page(model_uri, listed=True)
        return whole if len(whole) <= LONGEST_DESCRIPTION else self._page(model_uri, listed=False)

    def _page(self, model_uri: str, *, listed: bool) -> str:
        target = markdown.text(self.model.target_name_ or "a number")
        level = round_percent(self.model.confidence_level)
        return "\n\n".join(
            [
                f"Predicts **{target}**, with each row's expected error and a {level} interval.",
                markdown.from_summary(self.notes),
                "#### Request",
                markdown.block(self._request(model_uri, listed=listed)),
                "#### Test",
                self._test(),
                "#### Limits",
                "The figures hold for rows like those that it was calibrated on, and on average "
                "over rows. When the data drift, `monitor` shows it and `update` follows it.",
                "#### Inputs",
                self._inputs(listed=listed),
                "#### Outputs",
                self._outputs(),
            ]
        )

    def _request(self, model_uri: str, *, listed: bool) -> list[str]:
        lines = [serve_command(model_uri), "# Then, in another terminal:"]
        if listed:
            record = input_example(self.model).to_dict("records")
            body = shlex.quote(json.dumps({"dataframe_records": record}))
        else:
            lines.append(f"mlflow artifacts download -u {shlex.quote(model_uri)} -d model")
            body = "@model/serving_input_example.json"
        address = f"http://127.0.0.1:{PORT}/invocations"
        return [*lines, f"curl {address} -H 'Content-Type: application/json' \\", f"  -d {body}"]

    def _test(self) -> str:
        if not self.metrics:
            return "Not tested in this form. `evaluate` judges it on fresh rows."
        figures = [
            (name, number(self.metrics[name]), METRICS[name])
            for name in HEADLINE
            if name in self.metrics
        ]
        table = markdown.table(["metric", "value", "meaning"], figures)
        return f"{markdown.from_summary(self.verdict)}\n\n{table}"

    def _inputs(self, *, listed: bool) -> str:
        kinds = self.model.schema_.kinds
        if not listed:
            return (
                f"{len(kinds):,} columns. `column_kinds` in the file `MLmodel` gives their kinds."
            )
        names = {kind: [name for name in kinds if kinds[name] == kind] for kind in kinds.values()}
        rows = [(kind, ", ".join(members)) for kind, members in names.items()]
        return markdown.table(["kind", "columns"], rows)

    def _outputs(self) -> str:
        described = signature(self.model)
        columns = [(name, OUTPUTS.get(name, "")) for name in described.outputs.input_names()]
        params = [(spec.name, PARAMS.get(spec.name, "")) for spec in described.params.params]
        return "\n\n".join(
            [
                markdown.table(["column", "meaning"], columns),
                'A request may also have `"params"`, such as `{"confidence_level": 0.8}`.',
                markdown.table(["param", "meaning"], params),
            ]
        )


def serve_command(model_uri: str) -> str:
    return f"mlflow models serve -m {shlex.quote(model_uri)} --env-manager local -p {PORT}"
