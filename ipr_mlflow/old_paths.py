"""Module paths of earlier releases, which keep importing."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old path, and the modules that hold its names now.
OLD_PATHS = {
    "assessment.alarm": ["monitoring.alarm"],
    "assessment.backtest": ["promotion.backtest"],
    "assessment.conditions": ["monitoring.conditions"],
    "assessment.formats": ["core.formats"],
    "assessment.gate": ["promotion.gate"],
    "assessment.holdout": ["promotion.holdout"],
    "assessment.monitoring": ["monitoring.watch"],
    "assessment.periods": ["monitoring.periods"],
    "assessment.ranges": ["assessment.metrics"],
    "assessment.shifts": ["monitoring.shifts"],
    "cli.verbs": ["cli"],
    "core.amounts": ["columns.amounts"],
    "core.answers": ["decisions.answers"],
    "core.baseline": ["reference.baseline"],
    "core.calibrated": ["conformal.calibrated"],
    "core.calibration": ["conformal.calibration"],
    "core.cautions": ["model.cautions"],
    "core.distribution": ["conformal.distribution"],
    "core.estimate": ["conformal.estimate"],
    "core.familiarity": ["reference.familiarity"],
    "core.features": ["columns.features"],
    "core.fingerprints": ["columns.fingerprints"],
    "core.folds": ["columns.folds"],
    "core.inputs": ["columns.inputs"],
    "core.labels": ["columns.labels"],
    "core.metrics": ["conformal.metrics"],
    "core.neighbours": ["learners.neighbours"],
    "core.original": ["columns.original"],
    "core.outputs": ["decisions.outputs", "columns.arguments", "core.arguments"],
    "core.predictor": ["model.regressor"],
    "core.ranges": ["reference.ranges"],
    "core.reasons": ["decisions.reasons"],
    "core.review": ["decisions.review"],
    "core.sample": ["conformal.sample"],
    "core.schema": ["columns.schema"],
    "core.seen": ["reference.seen"],
    "core.settings": ["model.settings"],
    "core.times": ["columns.times"],
    "core.totals": ["decisions.totals"],
    "core.trees": ["learners.trees"],
    "core.updating": ["conformal.updating"],
    "core.values": ["columns.values"],
    "core.vocabulary": ["columns.vocabulary"],
    "core.walk": ["decisions.walk"],
    "data.built_in": ["datasets.built_in"],
    "data.synthetic": ["datasets.synthetic"],
    "data.uci": ["datasets.uci"],
    "learners.opinions": ["learners.base_learners"],
    "learners.opinions.forest": ["learners.base_learners.forest"],
    "learners.opinions.linear": ["learners.base_learners.linear"],
    "learners.opinions.network": ["learners.base_learners.committee"],
    "learners.opinions.splines": ["learners.base_learners.splines"],
    "networks.sampling": ["papers.coverage.sampling"],
    "regressor": ["model.regressor"],
    "reliability.auto.forest": ["learners.base_learners.forest"],
    "reliability.auto.format_1": ["storage.legacy.auto_format_1"],
    "reliability.auto.smoothers": ["learners.base_learners.linear"],
    "reliability.auto.witness": ["learners.base_learners"],
    "report.comparison": ["papers.comparison.figures"],
    "report.coverage": ["papers.coverage.figures"],
    "report.opening_figure": ["papers.comparison.opening_figure"],
    "storage.format_1": ["storage.legacy.format_1"],
    "storage.format_1.dumps": ["storage.legacy.format_1.dumps"],
    "studies": [],
    "studies.assessment": ["assessment.judging"],
    "studies.binning": ["assessment.binning"],
    "studies.compare": ["papers.comparison.study"],
    "studies.coverage": ["papers.coverage.study"],
    "studies.coverage_scores": ["papers.coverage.scores"],
    "studies.coverage_sets": ["papers.coverage.sets"],
    "studies.drivers": ["assessment.drivers"],
    "studies.formats": ["core.formats"],
    "studies.gate": ["promotion.gate"],
    "studies.labelled": ["assessment.labelled"],
    "studies.memorised": ["assessment.memorised"],
    "studies.monitoring": ["monitoring.watch"],
    "studies.opening_figure": ["papers.comparison.opening"],
    "studies.periods": ["monitoring.periods"],
    "studies.protocol": ["papers.comparison.protocol"],
    "studies.resampling": ["assessment.resampling"],
    "studies.review": ["assessment.review"],
    "studies.scoring": ["jobs.predict"],
    "studies.segments": ["assessment.segments"],
    "studies.tables": ["papers.comparison.tables"],
    "studies.training": ["promotion.holdout"],
    "tracking.attaching": ["jobs.attach"],
    "tracking.comparing": ["papers.comparison.runs"],
    "tracking.coverage": ["papers.coverage.runs", "papers.comparison.opening_run"],
    "tracking.evaluating": ["jobs.evaluate"],
    "tracking.monitoring": ["jobs.monitor"],
    "tracking.promoting": ["jobs.promote"],
    "tracking.serving": ["serving.pyfunc"],
    "tracking.source": ["serving.source"],
    "tracking.storage": ["storage"],
    "tracking.training": ["jobs.train"],
}


class OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, path = name.partition(".")
        if package != __package__ or path not in OLD_PATHS:
            return None
        return ModuleSpec(name, self, is_package=not OLD_PATHS[path])

    def exec_module(self, module: ModuleType) -> None:
        paths = OLD_PATHS[module.__name__.partition(".")[2]]
        homes = [import_module(f"{__package__}.{path}") for path in paths]
        if len(homes) == 1:
            sys.modules[module.__name__] = homes[0]
        for home in homes:
            vars(module).update({k: v for k, v in vars(home).items() if not k.startswith("__")})
