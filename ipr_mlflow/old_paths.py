"""Module paths of earlier releases, which keep importing."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old path, and the modules that hold its names now.
OLD_PATHS = {
    "cli.verbs": ["cli"],
    "networks.sampling": ["papers.coverage.sampling"],
    "reliability.auto.forest": ["learners.opinions.forest"],
    "reliability.auto.smoothers": ["learners.opinions.linear"],
    "reliability.auto.witness": ["learners.opinions"],
    "report.comparison": ["papers.comparison.figures"],
    "report.coverage": ["papers.coverage.figures"],
    "report.opening_figure": ["papers.comparison.opening_figure"],
    "studies": [],
    "studies.assessment": ["assessment.judging"],
    "studies.binning": ["assessment.binning"],
    "studies.compare": ["papers.comparison.study"],
    "studies.coverage": ["papers.coverage.study"],
    "studies.coverage_scores": ["papers.coverage.scores"],
    "studies.coverage_sets": ["papers.coverage.sets"],
    "studies.drivers": ["assessment.drivers"],
    "studies.formats": ["assessment.formats"],
    "studies.gate": ["assessment.gate"],
    "studies.labelled": ["assessment.labelled"],
    "studies.memorised": ["assessment.memorised"],
    "studies.monitoring": ["assessment.monitoring"],
    "studies.opening_figure": ["papers.comparison.opening"],
    "studies.periods": ["assessment.periods"],
    "studies.protocol": ["papers.comparison.protocol"],
    "studies.resampling": ["assessment.resampling"],
    "studies.review": ["assessment.review"],
    "studies.scoring": ["jobs.predict"],
    "studies.segments": ["assessment.segments"],
    "studies.tables": ["papers.comparison.tables"],
    "studies.training": ["assessment.holdout"],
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
