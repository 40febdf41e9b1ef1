"""The design of a study with a formula: its conditions, its model and its hypotheses."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value, suggest_match
from reads2de.stats.design import Design, add_subjects, find_column_basis, is_float, make_design
from reads2de.stats.formula import Term, format_term
from reads2de.stats.formula_model import FormulaModel, build_formula_model, is_nested, sort_levels

_MAX_REPORTED_TERMS = 4
_CONTROL_NAMES = {
    *("control", "ctrl", "ctl", "untreated", "mock", "vehicle", "dmso"),
    *("wt", "wildtype", "wild type", "wild-type", "healthy", "normal", "baseline", "pre"),
}


@dataclass(frozen=True)
class FormulaStudy:
    """A formula's tested `terms` over the columns of a sample sheet, which must be valid."""

    terms: Sequence[Term]
    table: Mapping[str, list[str]]
    categorical: Collection[str]

    @cached_property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(variable.column for term in self.terms for variable in term))

    @cached_property
    def numeric(self) -> list[str]:
        return [
            name
            for name in self.columns
            if name not in self.categorical and is_float(self.table[name][0])
        ]

    def derive_conditions(self) -> list[str]:
        """Return a condition for each sample of a sheet that has none: its factors' levels."""
        names = [
            name for name in self.columns if name not in self.numeric or self._is_grouped(name)
        ]
        if not names:
            name = self.columns[0]
            values = np.array(self.table[name], dtype=float)
            is_high = values > min(np.median(values), np.unique(values)[-2])
            return [f"{'high' if high else 'low'}_{name}" for high in is_high]
        # If the combinations have no replicates, an additive factor is a block, such as a patient.
        interacting = {v.column for term in self.terms if len(term) > 1 for v in term}
        for name in sorted(names, key=lambda name: -len(set(self.table[name]))):
            if name not in interacting and len(names) > 1 and not self._is_grouped(*names):
                names.remove(name)
        cells = list(zip(*(self.table[name] for name in names), strict=True))
        labels = ["_".join(cell) for cell in cells]
        return labels if is_nested(labels, cells) else list(map(str, cells))

    def build_design(
        self, control: str | None, covariates: Sequence[str], reference_levels: Mapping[str, str]
    ) -> tuple[Design, FormulaModel]:
        """Return the design of the conditions, which holds that of the formula, and the model."""
        conditions = self.table["condition"]
        references = self._select_references(control, reference_levels)
        model = build_formula_model(self.terms, self.table, self.numeric, references)
        self._validate_rank(model)
        if control is None or (control not in conditions and control in references.values()):
            matches = np.sum([coding.codes == 0 for coding in model.codings.values()], axis=0)
            control = max(
                sorted(sort_levels(conditions), key=lambda c: c.casefold() not in _CONTROL_NAMES),
                key=lambda level: matches[np.equal(conditions, level)].mean(),
            )

        def make(table: Mapping[str, list[str]], names: Sequence[str]) -> Design:
            return make_design(table, control, names, self.categorical, self.columns)

        design = make(self.table, covariates)
        formula_design = self._replace_effects(design, model)
        # The methods compare conditions, adjusted for as much of the formula as is estimable.
        determined = [name for name in self.columns if is_nested(conditions, self.table[name])]
        for name in (name for name in self.columns if name not in determined):
            try:
                adjusted = make(self.table, [*covariates, name])
            except InputError:
                continue
            if adjusted.merge_units().residual_df:
                design, covariates = adjusted, [*covariates, name]
        return replace(design, formula_design=formula_design), model

    def _is_grouped(self, *names: str) -> bool:
        """Return whether the combinations of the columns `names` average two samples or more."""
        cells = list(zip(*(self.table[name] for name in names), strict=True))
        if len(names) == 1 and names[0] in self.numeric:
            return bool(np.unique_counts(self.table[names[0]]).counts.min() > 1)
        return 3 * len(set(cells)) <= 2 * len(cells)

    def _select_references(
        self, control: str | None, configured: Mapping[str, str]
    ) -> dict[str, str]:
        factors = [name for name in self.columns if name not in self.numeric]
        errors = []
        for name, level in configured.items():
            choices = sort_levels(self.table[name]) if name in factors else factors
            if name not in factors or level not in choices:
                value = level if name in factors else name
                errors.append(
                    f"reference_levels names {quote_value(value)}, which is not a "
                    f"{f'level of {name!r}' if name in factors else 'factor of the formula'}. "
                    f"Choose from {format_values(choices)}.{suggest_match(value, choices)}"
                )
        if errors:
            raise InputError(*errors)
        references = {}
        for name in factors:
            levels = sort_levels(self.table[name])
            pairs = zip(self.table[name], self.table["condition"], strict=True)
            in_control = {level for level, condition in pairs if condition == control}
            candidates = [
                configured.get(name),
                control,
                *(in_control if len(in_control) == 1 else ()),
                *(level for level in levels if level.casefold() in _CONTROL_NAMES),
                levels[0],
            ]
            references[name] = next(level for level in candidates if level in levels)
        return references

    def _validate_rank(self, model: FormulaModel) -> None:
        if _is_estimable(model):
            return
        # Keep the terms that are estimable together, in order, as the model to suggest.
        usable_terms: list[Term] = []
        errors = []
        for term in self.terms:
            if _is_estimable(FormulaModel([*usable_terms, term], model.codings)):
                usable_terms.append(term)
                continue
            if cells := model.find_empty_cells(term):
                cause = f"no sample has {format_values(cells, 6)}"
            else:
                others = " and ".join(repr(format_term(other)) for other in usable_terms)
                cause = f"it is confounded with {others}, or has too few samples"
            errors.append(f"The term {format_term(term)!r} cannot be estimated: {cause}.")
            if len(errors) == _MAX_REPORTED_TERMS:
                break
        suggestion = FormulaModel(usable_terms, model.codings).format()
        raise InputError(
            " ".join(errors)
            + " Add the missing samples; "
            + (f"or use the formula '{suggestion}'; " if usable_terms else "")
            + "or remove the formula, and give `contrasts` between the conditions that exist."
        )

    def _replace_effects(self, design: Design, model: FormulaModel) -> Design:
        factors = dict(design.factors)
        subjects = factors.pop("subject", design.random_subject)
        design = replace(
            design,
            factors=factors,
            random_subject=None,
            custom_effects=model.matrix,
            formula=model.format(),
        )
        design = add_subjects(design, subjects, f"The formula '{design.formula}'")
        if not design.merge_units().residual_df:
            raise InputError(
                f"The model '{design.format_model()}' has as many coefficients as there are "
                "replicates, so no variance can be estimated. Add replicates, or remove a term, "
                "such as the highest interaction."
            )
        return design


def _is_estimable(model: FormulaModel) -> bool:
    sample_count = len(next(iter(model.codings.values())).codes)
    if model.count_effects() >= sample_count:
        return False
    centered = model.matrix - model.matrix.mean(axis=0)
    scaled = centered / (np.abs(model.matrix).max(axis=0) + 1e-300)
    return find_column_basis(scaled).shape[1] == scaled.shape[1]
