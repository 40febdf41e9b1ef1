"""The stages from a count table to test results. `analyze` and the rules both run this list.

A stage is a function whose result `core.serialization` can save. Its signature declares all that
it depends on:

- A positional parameter is `table`, `design`, `options`, or a key of `STAGES`.
- A positional parameter `method` makes it run once per test method. Such a stage receives the same
  method's result of another such stage; any other stage receives a dict of them by method.
- A keyword-only parameter is a config key. Files and URLs arrive as local paths.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from reads2de.analysis.stages import contrasts, statistics
from reads2de.config.model import Settings
from reads2de.stats.types import TestOptions

# The name of each result -> its stage, in execution order. The function's name is the rule's name.
STAGES: dict[str, Callable[..., Any]] = {
    "selection": statistics.filter_genes,
    "normalization": statistics.normalize,
    "dispersions": statistics.estimate_dispersions,
    "tests": statistics.test_genes,
    "switched": statistics.select_switched_genes,
    "contrasts": contrasts.test_contrasts,
}


def is_per_method(result_name: str) -> bool:
    return result_name in STAGES and "method" in inspect.signature(STAGES[result_name]).parameters


@dataclass(frozen=True)
class Task:
    """One call of a stage. The keys of its result and its inputs are NAME or NAME/METHOD."""

    result_name: str
    method: str | None
    methods: tuple[str, ...]

    @property
    def key(self) -> str:
        return f"{self.result_name}/{self.method}" if self.method else self.result_name

    @property
    def name(self) -> str:
        return self.key.replace(self.result_name, STAGES[self.result_name].__name__, 1)

    @property
    def setting_keys(self) -> list[str]:
        return inspect.getfullargspec(STAGES[self.result_name]).kwonlyargs

    @property
    def input_keys(self) -> list[str]:
        methods = [self.method] if self.method else self.methods
        names = inspect.getfullargspec(STAGES[self.result_name]).args
        return [key for name in names if name != "method" for key in _list_keys(name, methods)]

    def run(self, values: Mapping[str, Any], settings: Settings) -> Any:
        """Call the stage. `values` must have all `input_keys`."""

        def get_argument(name: str) -> Any:
            if name == "method":
                return self.method
            if not is_per_method(name):
                return values[name]
            if self.method:
                return values[f"{name}/{self.method}"]
            return {method: values[f"{name}/{method}"] for method in self.methods}

        function = STAGES[self.result_name]
        arguments = map(get_argument, inspect.getfullargspec(function).args)
        return function(*arguments, **{key: getattr(settings, key) for key in self.setting_keys})


def list_tasks(methods: Sequence[str]) -> list[Task]:
    return [
        Task(name, method, tuple(methods))
        for name in STAGES
        for method in (methods if is_per_method(name) else [None])
    ]


def make_test_options(settings: Settings) -> TestOptions:
    return TestOptions(
        **{field.name: getattr(settings, field.name) for field in fields(TestOptions)}
    )


def _list_keys(name: str, methods: Sequence[str]) -> list[str]:
    return [f"{name}/{method}" for method in methods] if is_per_method(name) else [name]
