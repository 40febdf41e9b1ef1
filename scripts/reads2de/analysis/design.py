"""Building and validating a study's design, and selecting the methods that support it."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from reads2de.config.model import Settings
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value, suggest_match
from reads2de.core.validation import ErrorCollector
from reads2de.inputs.count_layout import is_number
from reads2de.inputs.headers import DESIGN_COLUMNS, find_column
from reads2de.inputs.sheet import SampleSheet, find_similar_levels
from reads2de.stats.design import BLOCKING_COLUMNS, Design, is_float, make_design, validate_column
from reads2de.stats.formula import Term, parse_formula
from reads2de.stats.formula_design import FormulaStudy
from reads2de.stats.formula_model import is_nested, sort_levels
from reads2de.stats.hypotheses import list_hypotheses
from reads2de.stats.methods import METHODS, load_method

_MAX_CODE_COUNT = 12  # more distinct whole numbers than this are codes only if they count from 1

type Table = dict[str, list[str]]


def build_design(samples: pd.DataFrame, settings: Settings) -> Design:
    """Return the design of the sheet's `samples`, or raise all its errors."""
    table = _convert_frame(samples)
    settings = _resolve_column_names(settings, table)
    errors = ErrorCollector(_validate_columns(table, settings))
    with errors.collect_errors():
        design = _assemble_design(table, settings)
    errors.raise_errors()
    return design


def restore_design(samples: pd.DataFrame, stored_settings: Mapping[str, Any]) -> Design:
    """Return the design of stored results, without the checks that later releases added."""
    table = _convert_frame(samples)
    settings = Settings.model_construct(**stored_settings)
    return _assemble_design(table, _resolve_column_names(settings, table))


def assign_conditions(sheet: SampleSheet, settings: Settings) -> SampleSheet:
    """Return `sheet`, with conditions derived from the formula if it has none."""
    if "condition" in sheet.samples or not settings.formula:
        return sheet
    table = _convert_frame(sheet.samples)
    study = _parse_study(table, _resolve_column_names(settings, table))[0]
    return replace(sheet, samples=sheet.samples.assign(condition=study.derive_conditions()))


def _convert_frame(samples: pd.DataFrame) -> Table:
    return {str(name): list(map(str, cells)) for name, cells in samples.reset_index().items()}


def _resolve_column_names(settings: Settings, table: Table) -> Settings:
    """Return `settings` with column names spelled as in `table`."""

    def resolve(name: str) -> str:
        return find_column(name, table) or name

    update: dict[str, Any] = {
        key: tuple(map(resolve, getattr(settings, key)))
        for key in ("covariates", "categorical", "numeric")
    }
    update["reference_levels"] = {resolve(k): v for k, v in settings.reference_levels.items()}
    return settings.model_copy(update=update)


def _assemble_design(table: Table, settings: Settings) -> Design:
    if settings.formula:
        study, covariates = _parse_study(table, settings)
        design, model = study.build_design(settings.control, covariates, settings.reference_levels)
    elif settings.reference_levels:
        raise InputError("reference_levels applies to a formula. Set one, or use `control`.")
    else:
        control = str(settings.control)
        design, model = make_design(table, control, settings.covariates, settings.categorical), None
    hypotheses = list_hypotheses(design, model, settings.comparisons, settings.contrasts)
    names = [variable.column for variable in model.codings] if model else table
    values = {
        name: tuple(table[name][table["condition"].index(level)] for level in design.levels)
        for name in names
        if is_nested(table["condition"], table[name])
        and (model or 1 < len(set(table[name])) < len(design.levels))
    }
    return replace(design, hypotheses=hypotheses, condition_values=values)


def _parse_terms(table: Table, formula: str) -> list[Term]:
    return [
        tuple(replace(v, column=find_column(v.column, table) or v.column) for v in term)
        for term in parse_formula(formula)
    ]


def _parse_study(table: Table, settings: Settings) -> tuple[FormulaStudy, list[str]]:
    """Return the formula's tested terms, and the covariates that are not among them."""
    all_terms = _parse_terms(table, str(settings.formula))
    # subject, batch and covariates are adjusted for but not tested, unless they interact.
    interacting = {variable.column for term in all_terms if len(term) > 1 for variable in term}
    untested = {*BLOCKING_COLUMNS, *settings.covariates} - interacting
    terms = [term for term in all_terms if term[0].spline_df or term[0].column not in untested]
    study = FormulaStudy(terms, table, {*settings.categorical, *DESIGN_COLUMNS})
    errors = [
        f"In the formula, {error}"
        for name in dict.fromkeys(variable.column for term in all_terms for variable in term)
        for error in validate_column(name, table, name in study.categorical)
    ]
    if errors:
        raise InputError(*errors)
    errors += [
        f"The formula's column {name!r} is {quote_value(table[name][0])} throughout. Remove it."
        for name in study.columns
        if len(set(table[name])) == 1
    ]
    errors += [
        f"{variable.name} needs numbers, and {variable.column!r} is categorical. Remove `spline`, "
        "or give plain numbers and do not list the column under `categorical`."
        for term in terms
        for variable in term
        if variable.spline_df and variable.column not in study.numeric
    ]
    errors += [
        f"The formula has {name!r} in an interaction, but that column is always fitted by itself, "
        "nested or crossed as the sheet shows. Remove it from the formula, or rename the column."
        for name in BLOCKING_COLUMNS
        if name in study.columns
    ]
    if not terms:
        errors.append("The formula has only subject, batch and covariates. Add a column to test.")
    if errors:
        raise InputError(*dict.fromkeys(errors))
    return study, [name for name in settings.covariates if name not in study.columns]


def _validate_columns(table: Table, settings: Settings) -> list[str]:
    """Return an error for each column of the model whose values can be read in two ways."""
    errors = [
        f"{key} names {quote_value(name)}, which is not a column of the sample sheet."
        + suggest_match(name, table)
        for key in ("categorical", "numeric")
        for name in getattr(settings, key)
        if name not in table
    ]
    names, splines = list(settings.covariates), set()
    if settings.formula:
        variables = [v for term in _parse_terms(table, settings.formula) for v in term]
        names += [variable.column for variable in variables]
        splines = {variable.column for variable in variables if variable.spline_df}
    for name in dict.fromkeys([*names, *settings.numeric]):
        if name in settings.numeric and name in (*settings.categorical, *DESIGN_COLUMNS):
            errors.append(f"{name!r} is categorical, so it cannot be listed under `numeric`.")
        if name not in table or name in DESIGN_COLUMNS:
            continue
        cells = table[name]
        errors += [f"In the sample sheet, {text}" for text in find_similar_levels(name, cells)]
        if name in settings.categorical:
            continue
        errors += _validate_number_format(name, cells)
        if name in settings.numeric:
            if text_cells := [cell for cell in cells if not is_number(cell)]:
                errors.append(
                    f"{name!r} is listed under `numeric`, but has {format_values(text_cells, 3)}. "
                    "Give plain numbers, without units."
                )
        elif name not in splines and _may_be_codes(cells, table.get("subject")):
            errors.append(
                f"The column {name!r} has a few whole numbers ({', '.join(sort_levels(cells)[:12])}"
                f"), which may name groups or measure an amount. Set `categorical: [{name}]` "
                f"(--categorical) to fit each value separately, or `numeric: [{name}]` (--numeric) "
                "to fit a slope."
            )
    return errors


def _may_be_codes(cells: list[str], subjects: list[str] | None) -> bool:
    if not all(is_float(cell) and float(cell).is_integer() for cell in cells):
        return False
    values = {float(cell) for cell in cells}
    # A subject's age repeats in its samples, which does not make it a code.
    by_subject = subjects and any(subjects) and is_nested(subjects, cells)
    count = len(set(subjects or ())) if by_subject else len(cells)
    is_enumeration = min(values) in (0, 1) and max(values) <= len(values) + 1 < count + 1
    is_repetitive = len(values) <= min(_MAX_CODE_COUNT, 2 * count / 3)
    return len(values) > 2 and (is_enumeration or is_repetitive)  # two values fit alike either way


def validate_method_names(settings: Settings) -> list[str]:
    return [
        f"The method {quote_value(name)} is unknown. Choose from {', '.join(METHODS)}."
        + suggest_match(name, METHODS)
        for name in settings.methods
        if name not in METHODS
    ]


def get_skip_reasons(settings: Settings, design: Design) -> dict[str, str | None]:
    """Return, for each selected method, why it is skipped for `design`, or None if it runs."""
    errors = validate_method_names(settings)
    reasons = {
        name: load_method(name).validate_design(design.merge_units())
        for name in settings.methods
        if name in METHODS
    }
    if not errors and all(reasons.values()):
        errors += [f"{name} cannot run: {reason}" for name, reason in reasons.items()]
    if errors:
        raise InputError(*errors)
    return reasons


def _validate_number_format(name: str, cells: list[str]) -> list[str]:
    """Reject 31,5, which would be fitted as a level, and 1.200 where it can mean 1200."""
    if not all(map(is_number, cells)):
        return []
    ambiguous = [cell for cell in cells if re.search(r"[^\d.e+-]", cell, re.IGNORECASE)]
    with_point = [cell for cell in cells if "." in cell]
    has_hundreds = any(re.fullmatch(r"\d{3}", cell) for cell in cells)
    if has_hundreds and all(re.fullmatch(r"[1-9]\d?\.\d{3}", cell) for cell in with_point):
        ambiguous += with_point
    if not ambiguous:
        return []
    return [
        f"The column {quote_value(name)} has numbers written as "
        f"{format_values(ambiguous, 3)}. Write them with a point for decimals and with no "
        "thousands separator, such as 1200.5."
    ]
