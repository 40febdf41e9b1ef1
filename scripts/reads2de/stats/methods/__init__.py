"""The test methods. A new one is a module with the members of `Method`, and a line here."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, Literal, Protocol, cast

from reads2de.core.citations import MethodsText
from reads2de.stats.design import Design
from reads2de.stats.types import Dispersions, Experiment, TestOptions, TestResult

METHODS = {
    "multide": "reads2de.stats.methods.multide",
    "multide-2016": "reads2de.stats.methods.multide_2016",
    "sseq": "reads2de.stats.methods.sseq",
    "sseq-2013": "reads2de.stats.methods.sseq_2013",
    "edger": "reads2de.stats.methods.edger",
    "deseq2": "reads2de.stats.methods.deseq2",
}


class Method(Protocol):
    title: str
    settings: frozenset[str]  # the config keys that it reads, of those that some method does not
    # "expressed" follows the `tested_genes` setting; "all" leaves filtering to the method.
    gene_selection: Literal["expressed", "max-count", "all"]

    def describe_method(self, design: Design, settings: Mapping[str, Any]) -> MethodsText:
        """Return its sentences for the methods text, given the `settings` of summary.json."""

    def validate_design(self, design: Design) -> str | None:
        """Return the reason why the method cannot run on `design`, or None."""

    def estimate_dispersions(self, experiment: Experiment, options: TestOptions) -> Dispersions: ...

    def run_test(
        self, experiment: Experiment, dispersions: Dispersions, options: TestOptions
    ) -> TestResult: ...


def load_method(name: str) -> Method:
    return cast(Method, import_module(METHODS[name]))
