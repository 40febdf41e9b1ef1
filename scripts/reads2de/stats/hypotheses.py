"""The contrasts that a study tests: comparisons, the terms of a formula, and the user's own."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value, suggest_match
from reads2de.stats.design import Design, Hypothesis, HypothesisKind
from reads2de.stats.formula import Term, Variable, format_term
from reads2de.stats.formula_model import FormulaModel, is_nested

_TOLERANCE = 1e-9
_WEIGHT_SUM_TOLERANCE = 2e-3  # relative: accepts 0.333 for a third


def list_hypotheses(
    design: Design,
    model: FormulaModel | None,
    comparisons: Sequence[tuple[str, str]],
    contrasts: Mapping[str, Mapping[str, float]],
) -> tuple[Hypothesis, ...]:
    """Return the hypotheses, over the effects of `model` or else of `design`."""
    errors = [
        error for pair in comparisons for error in _validate_comparison(pair, design.levels)
    ] + [
        error
        for name, weights in contrasts.items()
        for error in _validate_weights(name, weights, design.levels)
    ]
    if errors:
        raise InputError(*dict.fromkeys(errors))

    builder = _HypothesisBuilder(design, model)
    hypotheses = []
    if model:
        hypotheses += [builder.build_term_test(model, term) for term in model.terms]
        for variable in model.codings:
            hypotheses += builder.build_simple_effects(model, variable)
    elif not comparisons:
        comparisons = [(level, design.levels[0]) for level in design.levels[1:]]
    for level, versus in comparisons:
        weights = {level: 1.0, versus: -1.0}
        hypotheses.append(builder.build_weighted(f"{level} vs {versus}", "comparison", weights))
    hypotheses += [builder.build_weighted(name, "custom", contrasts[name]) for name in contrasts]
    # The user's own contrast replaces an automatic one of the same name.
    return tuple({h.name: h for h in hypotheses if len(h.matrix)}.values())


class _HypothesisBuilder:
    def __init__(self, design: Design, model: FormulaModel | None) -> None:
        self.levels = design.levels
        self.condition_rows = np.eye(len(design.levels))[:, 1:]
        self.condition_variables: list[Variable] = []
        if model:
            self.condition_variables = [
                variable
                for variable, coding in model.codings.items()
                if is_nested(design.condition.tolist(), coding.codes.tolist())
            ]
            first_samples = map(model.get_levels, np.unique_all(design.condition).indices.tolist())
            self.condition_rows = np.array(
                [
                    model.get_row({v: levels[v] for v in self.condition_variables})
                    for levels in first_samples
                ]
            )

    def build_weighted(
        self, name: str, kind: HypothesisKind, weights: Mapping[str, float]
    ) -> Hypothesis:
        vector = np.array([weights.get(level, 0) for level in self.levels], dtype=float)
        vector[vector < 0] *= vector[vector > 0].sum() / -vector[vector < 0].sum()
        matrix = vector[None] @ self.condition_rows
        if np.abs(matrix).max() < _TOLERANCE * np.abs(vector).max():
            raise InputError(
                f"The formula fixes the contrast {quote_value(name)} at zero. Add the term that "
                "it tests, such as an interaction, or remove the formula."
            )
        parts = [f"{weight:+.3g} x {level}" for level, weight in weights.items() if weight]
        description = name if kind == "comparison" else " ".join(parts)
        return Hypothesis(name, kind, description, matrix, dict(weights))

    def build_term_test(self, model: FormulaModel, term: Term) -> Hypothesis:
        matrix = np.eye(model.count_effects())[model.get_term_mask(term)]
        if len(matrix) != 1:
            description = f"any effect of {format_term(term)}"
        else:
            description = ", compared between ".join(_describe_effect(model, v) for v in term)
        if others := [v.column for v in _find_partners(model, term)]:
            description += f", averaged over {' and '.join(others)}"
        return self._build(format_term(term), "term", description, matrix)

    def build_simple_effects(self, model: FormulaModel, variable: Variable) -> Iterator[Hypothesis]:
        """Yield the effects of `variable` in each level of the factors that it interacts with."""
        coding = model.codings[variable]
        partners = [v for v in _find_partners(model, (variable,)) if model.codings[v].is_factor]
        has_several_levels = coding.is_factor and len(coding.levels) > 2
        if coding.parents or not (
            partners or (has_several_levels and variable in self.condition_variables)
        ):
            return
        # Each effect is a difference between coding rows and a baseline row.
        if coding.is_factor:
            baseline = coding.rows[0]
            effects = {
                f"{variable.name} {level} vs {coding.levels[0]}": row[None]
                for level, row in zip(coding.levels[1:], coding.rows[1:], strict=True)
            }
        else:
            baseline, effects = 0 * coding.average, {variable.name: np.eye(len(coding.average))}
        partner_levels = [
            zip(model.codings[v].levels, model.codings[v].rows, strict=True) for v in partners
        ]
        for cell in product(*partner_levels):
            fixed = {v: row for v, (_, row) in zip(partners, cell, strict=True)}
            labels = [f"{v.name} {level}" for v, (level, _) in zip(partners, cell, strict=True)]
            for effect, rows in effects.items():
                matrix = np.array([model.get_row(fixed | {variable: row}) for row in rows])
                matrix -= model.get_row(fixed | {variable: baseline})
                name = f"{effect} in {', '.join(labels)}" if labels else effect
                if np.abs(matrix).max() > _TOLERANCE:
                    yield self._build(name, "comparison", name, matrix)

    def _build(
        self, name: str, kind: HypothesisKind, description: str, matrix: FloatArray
    ) -> Hypothesis:
        """Attach the weights over conditions that give the same contrast, if there are any."""
        weights = None
        if len(matrix) == 1:
            centered = self.condition_rows - self.condition_rows.mean(axis=0)
            vector = np.linalg.lstsq(centered.T, matrix[0])[0]
            if np.allclose(vector @ centered, matrix[0]):
                pairs = zip(self.levels, vector.round(9).tolist(), strict=True)
                weights = {level: weight for level, weight in pairs if weight}
        return Hypothesis(name, kind, description, matrix, weights)


def _find_partners(model: FormulaModel, term: Term) -> list[Variable]:
    """Return the variables that interact with `term`, other than factors nested in it."""
    return [
        variable
        for variable in model.codings
        if variable not in term
        and any({variable, *term} <= set(other) for other in model.terms)
        and any(variable in other and not set(term) & set(other) for other in model.terms)
    ]


def _describe_effect(model: FormulaModel, variable: Variable) -> str:
    coding = model.codings[variable]
    if coding.is_factor:
        return f"{variable.name} {coding.levels[-1]} vs {coding.levels[0]}"
    return (
        f"the change {'over the range' if variable.spline_df else 'per unit'} of {variable.column}"
    )


def _validate_levels(key: str, names: Sequence[str], levels: Sequence[str]) -> list[str]:
    return [
        f"{key} names {quote_value(name)}, which is not a condition. Choose from "
        f"{format_values(levels)}.{suggest_match(name, levels)}"
        for name in names
        if name not in levels
    ]


def _validate_comparison(pair: tuple[str, str], levels: Sequence[str]) -> list[str]:
    errors = _validate_levels("comparisons", pair, levels)
    if pair[0] == pair[1]:
        errors.append(f"comparisons sets {quote_value(pair[0])} against itself. Name two levels.")
    return errors


def _validate_weights(name: str, weights: Mapping[str, float], levels: Sequence[str]) -> list[str]:
    errors = _validate_levels(f"The contrast {quote_value(name)}", list(weights), levels)
    total = sum(weights.values())
    if abs(total) >= _WEIGHT_SUM_TOLERANCE * sum(map(abs, weights.values())):
        errors.append(
            f"The weights of the contrast {quote_value(name)} sum to {total:g}. Give positive and "
            "negative weights that sum to 0, such as 1, -1/2 and -1/2."
        )
    return errors
