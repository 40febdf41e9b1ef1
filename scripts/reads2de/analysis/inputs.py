"""What an analysis derives from the sample sheet and the settings before it reads any count."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from reads2de.analysis.design import assign_conditions, build_design, get_skip_reasons
from reads2de.analysis.stages import make_test_options
from reads2de.config.model import Settings
from reads2de.core.errors import InputError
from reads2de.inputs.sheet import SampleSheet, convert_sheet_frame, read_sheet
from reads2de.stats.design import Design
from reads2de.stats.methods import METHODS, load_method

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    samples: pd.DataFrame
    settings: Settings
    design: Design
    skipped: dict[str, str]  # method -> why it cannot run on this design

    @property
    def methods(self) -> list[str]:
        return [name for name in self.settings.methods if name not in self.skipped]

    @property
    def initial_values(self) -> dict[str, Any]:
        """The arguments of stages, apart from `table`, that no stage computes."""
        return {"design": self.design, "options": make_test_options(self.settings)}

    def check_installations(self) -> None:
        """Raise InputError if a method needs a program that is not installed."""
        checks = (getattr(load_method(name), "check_installation", list) for name in self.methods)
        errors: list[str] = [*check() for check in checks]
        if errors:
            raise InputError(*errors)

    def warn_unused_settings(self) -> None:
        used_keys = {key for name in self.methods for key in load_method(name).settings}
        for key, field in Settings.model_fields.items():
            if key in used_keys or getattr(self.settings, key) == field.default:
                continue
            if users := [name for name in METHODS if key in load_method(name).settings]:
                logger.warning(
                    "%s is set, but is not used by %s. The methods that use it are %s.",
                    key,
                    " or ".join(self.methods),
                    ", ".join(users),
                )


def read_samples(source: pd.DataFrame | Path, settings: Settings) -> SampleSheet:
    arguments = settings.exclude_samples, settings.control, settings.condition_column
    if isinstance(source, pd.DataFrame):
        return assign_conditions(convert_sheet_frame(source, *arguments), settings)
    return assign_conditions(read_sheet(source, *arguments), settings)


def validate_go_settings(settings: Settings) -> None:
    if (settings.go_ontology is None) != (settings.go_annotations is None):
        raise InputError("GO enrichment needs both go_ontology and go_annotations. Set the other.")


def prepare_analysis(samples: pd.DataFrame, settings: Settings) -> Analysis:
    """Build the design and select the methods, or raise InputError."""
    design = build_design(samples, settings)
    reasons = get_skip_reasons(settings, design)
    skipped = {name: reason for name, reason in reasons.items() if reason}
    return Analysis(samples, settings, design, skipped)
