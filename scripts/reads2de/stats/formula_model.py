"""The model matrix of a formula.

Factors are coded as centered indicators of all levels but the reference. A main effect is then the
mean over the levels of the other factors, with equal weights, and a term's columns span the same
hypothesis whichever level is the reference.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, islice, product

import numpy as np
lazy from scipy.interpolate import CubicSpline

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values
from reads2de.stats.formula import Term, Variable, format_term

_MAX_LISTED_CELLS = 10_000

# Variables whose columns are multiplied: a main effect, or an interaction without its margins.
type Component = tuple[Variable, ...]


@dataclass(frozen=True)
class Coding:
    """The columns of one variable."""

    levels: tuple[str, ...]  # the distinct values; a factor's reference is first
    codes: IntArray  # each sample's index into `levels`
    rows: FloatArray  # levels x degrees of freedom
    average: FloatArray  # the row that averages the variable out
    is_factor: bool
    parents: frozenset[Variable] = frozenset()  # factors in which each level occurs only once


@dataclass(frozen=True)
class FormulaModel:
    terms: Sequence[Term]
    codings: Mapping[Variable, Coding]

    @cached_property
    def components(self) -> dict[Component, Term]:
        """Each component, with the first term that spans it."""
        components: dict[Component, Term] = {}
        for term in self.terms:
            factors = {variable for variable in term if self.codings[variable].is_factor}
            for size in range(len(factors), -1, -1):
                for margin in combinations(sorted(factors, key=term.index), size):
                    members = set(term) - set(margin)
                    if members and not any(self.codings[v].parents & members for v in members):
                        components.setdefault(tuple(v for v in self.codings if v in members), term)
        return components

    @cached_property
    def matrix(self) -> FloatArray:
        """Samples x effects, without the intercept."""
        sample_count = len(next(iter(self.codings.values())).codes)
        return np.array([self.get_row(self.get_levels(index)) for index in range(sample_count)])

    def get_levels(self, sample_index: int) -> dict[Variable, FloatArray]:
        """Return the coding row of each variable in one sample."""
        return {v: coding.rows[coding.codes[sample_index]] for v, coding in self.codings.items()}

    def get_row(self, levels: Mapping[Variable, FloatArray]) -> FloatArray:
        """Return the model's row at the coding rows `levels`, averaged over other variables."""
        rows = {v: levels.get(v, coding.average) for v, coding in self.codings.items()}
        return np.concatenate(
            [
                reduce(np.outer, [rows[v] for v in component]).ravel()
                for component in self.components
            ]
        )

    def get_term_mask(self, term: Term) -> list[bool]:
        """Return, for each effect, whether it belongs to `term`."""
        return [
            owner == term
            for component, owner in self.components.items()
            for _ in range(self._count_columns(component))
        ]

    def count_effects(self) -> int:
        return sum(map(self._count_columns, self.components))

    def find_empty_cells(self, term: Term) -> list[str]:
        """Return the combinations of levels of the crossed factors in `term` without samples."""
        factors = {
            variable.column: coding
            for variable in term
            if (coding := self.codings[variable]).is_factor and not coding.parents
        }
        observed = set(zip(*(coding.codes for coding in factors.values()), strict=True))
        cells = product(*(range(len(coding.levels)) for coding in factors.values()))
        return [
            " with ".join(
                f"{column} {coding.levels[code]}"
                for (column, coding), code in zip(factors.items(), cell, strict=True)
            )
            for cell in islice(cells, _MAX_LISTED_CELLS)
            if cell and cell not in observed
        ]

    def format(self) -> str:
        return "~ " + " + ".join(map(format_term, self.terms))

    def _count_columns(self, component: Component) -> int:
        return int(np.prod([self.codings[variable].rows.shape[1] for variable in component]))


def build_formula_model(
    terms: Sequence[Term],
    table: Mapping[str, Sequence[str]],
    numeric: Collection[str],
    reference_levels: Mapping[str, str],
) -> FormulaModel:
    """Code the variables of `terms` from `table`; the columns in `numeric` hold numbers."""
    codings = {}
    for variable in dict.fromkeys(variable for term in terms for variable in term):
        cells = table[variable.column]
        own_terms = [set(term) for term in terms if variable in term]
        if variable.column in numeric:
            # Centering would change a model that lacks a margin, such as ~ time + treatment:time.
            spanned = [set(), *map(set, terms)]
            is_centered = all(term - {variable} in spanned for term in own_terms)
            codings[variable] = _code_numbers(variable, cells, is_centered)
        else:
            shared_variables = set.intersection(*own_terms) - {variable}
            parents = {
                other: table[other.column]
                for other in shared_variables
                if other.column not in numeric and is_nested(cells, table[other.column])
            }
            codings[variable] = _code_factor(cells, reference_levels.get(variable.column), parents)
    return FormulaModel(terms, codings)


def is_nested(inner: Sequence[object], outer: Sequence[object]) -> bool:
    """Return whether each value of `inner` occurs with only one value of `outer`."""
    return len(set(zip(inner, outer, strict=True))) == len(set(inner))


def sort_levels(cells: Collection[str]) -> list[str]:
    """Return the distinct `cells` in natural order, so that '2h' precedes '10h'."""

    def get_key(cell: str) -> tuple[list[str | float], str]:
        tokens = re.split(r"(^-\d+(?:\.\d+)?|\d+(?:\.\d+)?)", cell.casefold())
        return [float(token) if index % 2 else token for index, token in enumerate(tokens)], cell

    return sorted(set(cells), key=get_key)


def _code_factor(
    cells: Sequence[str], reference: str | None, parents: Mapping[Variable, Sequence[str]]
) -> Coding:
    levels = sorted(sort_levels(cells), key=lambda level: level != reference)
    codes = np.array([levels.index(cell) for cell in cells])
    # A nested factor varies only within each level of its parents.
    parent_levels = [
        repr([parent[cells.index(level)] for parent in parents.values()]) for level in levels
    ]
    groups = np.unique_all(parent_levels)
    same_group = np.equal.outer(groups.inverse_indices, groups.inverse_indices)
    centered = np.eye(len(levels)) - same_group / same_group.sum(axis=0)
    rows = np.delete(centered, groups.indices, axis=1)
    return Coding(tuple(levels), codes, rows, np.zeros(rows.shape[1]), True, frozenset(parents))


def _code_numbers(variable: Variable, cells: Sequence[str], is_centered: bool) -> Coding:
    values, codes = np.unique_inverse([float(cell) for cell in cells])
    levels = tuple(f"{value:g}" for value in values)
    rows = values[:, None]
    if df := variable.spline_df:
        if df >= len(values):
            raise InputError(
                f"{variable.name} needs more than {df} distinct values, and {variable.column!r} "
                f"has {format_values(levels)}. Lower its degrees of freedom."
            )
        knots = np.quantile(values, np.linspace(0, 1, df + 1))
        rows = CubicSpline(knots, np.eye(df + 1)[:, 1:], bc_type="natural")(values)
    if is_centered:
        rows = rows - rows[codes].mean(axis=0)
    return Coding(levels, codes, rows, rows[codes].mean(axis=0), False)
