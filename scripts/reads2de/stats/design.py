"""The experimental design: each sample's condition, and the other terms of the model."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.errors import InputError
from reads2de.core.formatting import format_values, quote_value, suggest_match

BLOCKING_COLUMNS = ("subject", "batch")
_RANK_TOLERANCE = 1e-8


type HypothesisKind = Literal["comparison", "term", "custom"]


@dataclass(frozen=True)
class Hypothesis:
    """The null hypothesis `matrix @ effects == 0`."""

    name: str
    kind: HypothesisKind
    description: str
    matrix: FloatArray  # degrees of freedom x effects of the `contrast_design`
    weights: dict[str, float] | None = None  # the same contrast over conditions, if there is one


@dataclass(frozen=True)
class Design:
    """log mean = an intercept for each of `blocks` + `adjustments` + the tested `effects`."""

    levels: tuple[str, ...]  # the control first
    condition: IntArray  # each sample's index into `levels`
    factors: dict[str, IntArray] = field(default_factory=dict)  # subject, batch, text covariates
    numbers: dict[str, FloatArray] = field(default_factory=dict)  # numeric covariates
    units: IntArray | None = None  # each sample's unit of replication, if a unit has several
    random_subject: IntArray | None = None  # set if some effects lie between subjects
    custom_effects: FloatArray | None = None  # replaces the conditions as `effects`
    formula: str | None = None  # of `custom_effects`
    formula_design: Design | None = None
    hypotheses: tuple[Hypothesis, ...] = ()
    # For each column that groups the conditions, such as genotype, its value in each condition.
    condition_values: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def contrast_design(self) -> Design:
        """The design in which `hypotheses` are tested."""
        return self.formula_design or self

    @property
    def is_mixed(self) -> bool:
        return self.random_subject is not None

    @cached_property
    def within_subjects(self) -> Design:
        """A mixed design with subjects as blocks, and the effects that vary within them."""
        assert self.random_subject is not None
        factors = {"subject": self.random_subject, **self.factors}
        blocked = replace(self, factors=factors, random_subject=None)
        basis = find_column_basis(blocked.contrasts.T)
        return replace(blocked, custom_effects=self.effects @ basis)

    @property
    def subject(self) -> IntArray | None:
        return self.factors.get("subject")

    @property
    def terms(self) -> list[str]:
        """The names of the columns that the model adjusts for."""
        return [*self.factors, *self.numbers]

    @property
    def replicates(self) -> IntArray:
        return np.bincount(self.condition, minlength=len(self.levels))

    @property
    def indicators(self) -> FloatArray:
        """Samples x conditions: 1 where the sample belongs to the condition."""
        return np.eye(len(self.levels))[self.condition]

    @property
    def effects(self) -> FloatArray:
        """Samples x effects: the tested columns, by default all conditions but the control."""
        return self.indicators[:, 1:] if self.custom_effects is None else self.custom_effects

    @cached_property
    def blocks(self) -> IntArray:
        """Codes of the factor with the most levels, which GLM fits absorb; zeros if none."""
        return max(self.factors.values(), key=np.max, default=np.zeros_like(self.condition))

    @cached_property
    def adjustments(self) -> FloatArray:
        """Samples x rank: an orthonormal basis of the other terms, orthogonal to `blocks`."""
        columns = [np.empty((len(self.condition), 0))]
        columns += [
            np.eye(codes.max() + 1)[codes]
            for codes in self.factors.values()
            if codes is not self.blocks
        ]
        columns += [
            ((values - values.mean()) / values.std())[:, None]
            for values in self.numbers.values()
            if np.ptp(values) > 0
        ]
        return find_column_basis(self._center_blocks(np.hstack(columns)))

    @cached_property
    def contrasts(self) -> FloatArray:
        """Samples x effects: the residuals of `effects` on `blocks` and `adjustments`."""
        centered = self._center_blocks(self.effects)
        return centered - self.adjustments @ (self.adjustments.T @ centered)

    @property
    def model_matrix(self) -> FloatArray:
        """Samples x coefficients, of full rank: `blocks`, `adjustments`, then `effects`."""
        block_indicators = np.eye(self.blocks.max() + 1)[self.blocks]
        return np.hstack([block_indicators, self.adjustments, self.effects])

    @property
    def is_one_way(self) -> bool:
        """Whether the model is one mean for each condition, and nothing else."""
        if self.terms or self.effects.shape[1] != len(self.levels) - 1:
            return False
        first_samples = np.unique_all(self.condition).indices
        return np.array_equal(self.effects[first_samples][self.condition], self.effects)

    @property
    def is_confounded(self) -> bool:
        return find_column_basis(self.contrasts).shape[1] < self.effects.shape[1]

    @property
    def residual_df(self) -> int:
        rank = int(self.blocks.max()) + 1 + self.adjustments.shape[1] + self.effects.shape[1]
        return len(self.condition) - rank

    def get_pair_contrast(self, level: str, versus: str) -> FloatArray:
        """Return the 1 x effects contrast of condition `level` against condition `versus`."""
        rows = np.eye(len(self.levels))[:, 1:]
        return rows[[self.levels.index(level)]] - rows[[self.levels.index(versus)]]

    def sum_units(self, values: Any) -> Any:
        """Sum `values` (... x samples) over the samples of each unit of replication."""
        if self.units is None:
            return values
        order = np.argsort(self.units, kind="stable")
        starts = np.unique_all(self.units[order]).indices
        return np.add.reduceat(values[..., order], starts, axis=-1)

    def merge_units(self) -> Design:
        """Return the design with one row for each unit of replication."""
        if self.units is None:
            return self
        first_samples = np.unique_all(self.units).indices
        sizes = np.bincount(self.units)
        factors, numbers = {}, dict(self.numbers)
        for name, codes in self.factors.items():
            if np.array_equal(codes[first_samples][self.units], codes):
                factors[name] = codes[first_samples]
            else:  # a unit spans several levels, and gets its fraction of each
                numbers |= {f"{name} {code}": 1.0 * (codes == code) for code in np.unique(codes)}

        def select(values: Any) -> Any:
            return None if values is None else values[first_samples]

        return replace(
            self,
            random_subject=select(self.random_subject),
            custom_effects=select(self.custom_effects),
            formula_design=self.formula_design and self.formula_design.merge_units(),
            condition=self.condition[first_samples],
            factors=factors,
            numbers={name: self.sum_units(values) / sizes for name, values in numbers.items()},
            units=None,
        )

    def format_model(self) -> str:
        """Return the fitted model in formula notation."""
        random_terms = ["(1 | subject)"] * self.is_mixed
        return " + ".join([self.formula or "~ condition", *self.terms, *random_terms])

    def describe(self) -> dict[str, Any]:
        merged = self.merge_units()
        return {
            "levels": list(self.levels),
            "control": self.levels[0],
            "replicates": dict(zip(self.levels, merged.replicates.tolist(), strict=True)),
            "matched": self.subject is not None,
            "mixed": self.is_mixed,
            "terms": ["condition", *self.terms],
            "numeric_terms": list(self.numbers),
            "residual_df": merged.residual_df,
            "unit_count": len(merged.condition),
            "formula": self.contrast_design.formula,
            "model": self.contrast_design.format_model(),
        }

    def _center_blocks(self, columns: FloatArray) -> FloatArray:
        sums = np.zeros((self.blocks.max() + 1, columns.shape[1]))
        np.add.at(sums, self.blocks, columns)
        return columns - (sums / np.bincount(self.blocks)[:, None])[self.blocks]


def make_design(
    columns: Mapping[str, Sequence[str]],
    control: str,
    covariates: Sequence[str] = (),
    categorical: Collection[str] = (),
    unit_columns: Sequence[str] = (),
) -> Design:
    """Build the design from the sample sheet's `columns`, or raise all its errors.

    A covariate of numbers is a slope unless it is in `categorical`. Samples that agree in subject,
    condition and `unit_columns` are one unit of replication.
    """
    table = {name: [str(cell) for cell in cells] for name, cells in columns.items()}
    blocking_columns = [name for name in BLOCKING_COLUMNS if any(table.get(name, ()))]
    terms = list(dict.fromkeys([*blocking_columns, *covariates]))
    categorical = {*categorical, *BLOCKING_COLUMNS}
    errors = _validate_conditions(table, control)
    if "condition" in terms:
        errors.append("'condition' is tested, so it cannot be a covariate. Remove it from them.")
    errors += [
        error for name in terms for error in validate_column(name, table, name in categorical)
    ]
    if errors:
        raise InputError(*errors)

    levels = tuple(dict.fromkeys([control, *table["condition"]]))
    numeric = [name for name in terms if name not in categorical and is_float(table[name][0])]
    factors = {name: np.unique_inverse(table[name])[1] for name in terms if name not in numeric}
    subjects = factors.pop("subject", None)
    design = Design(
        levels,
        np.array([levels.index(cell) for cell in table["condition"]]),
        factors,
        {name: np.array([float(cell) for cell in table[name]]) for name in numeric},
    )
    if subjects is not None:
        keys = np.array([table[name] for name in ("subject", "condition", *unit_columns)])
        units = np.unique(keys, axis=1, return_inverse=True)[1].ravel()
        design = replace(design, units=units if units.max() + 1 < len(units) else None)
    return add_subjects(design, subjects)


def add_subjects(design: Design, subjects: IntArray | None, tested: str = "'condition'") -> Design:
    """Add `subjects` as blocks if every effect varies within them, and else as a random effect.

    Raises InputError if the effects, which messages call `tested`, cannot be estimated.
    """
    merged = design.merge_units()
    if merged.is_confounded:
        raise InputError(_describe_confounding(merged, tested))
    if subjects is None or subjects.max() + 1 == len(merged.condition):
        return design
    blocked = replace(design, factors={"subject": subjects, **design.factors})
    if not blocked.merge_units().is_confounded:
        return blocked
    mixed = replace(design, random_subject=subjects)
    if mixed.merge_units().residual_df == mixed.merge_units().within_subjects.residual_df:
        raise InputError(
            f"{tested} is confounded with 'subject': a comparison between subjects needs a group "
            "with at least two of them. Add subjects, or analyse each subject's samples separately."
        )
    return mixed


def find_column_basis(matrix: FloatArray) -> FloatArray:
    """Return an orthonormal basis (rows x rank) of the column space of `matrix`."""
    vectors, singular_values, _ = np.linalg.svd(matrix, full_matrices=False)
    return vectors[:, singular_values > _RANK_TOLERANCE]


def is_float(cell: str) -> bool:
    try:
        return "_" not in cell and math.isfinite(float(cell))  # float() parses 1_2 as twelve
    except ValueError:
        return False


def _format_samples(indexes: Sequence[int], table: Mapping[str, list[str]]) -> str:
    names = [table["sample"][index] if "sample" in table else index + 1 for index in indexes]
    return f"sample{'s' * (len(names) > 1)} {format_values(names, 5)}"


def _validate_conditions(table: Mapping[str, list[str]], control: str) -> list[str]:
    levels = [level for level in dict.fromkeys(table["condition"]) if level]
    choices = format_values(levels, None)
    errors = []
    if empty := [index for index, cell in enumerate(table["condition"]) if not cell]:
        errors.append(f"'condition' is empty for {_format_samples(empty, table)}. Fill it in.")
    if control not in levels:
        errors.append(
            f"The control {quote_value(control)} is not a condition. Choose one of {choices}."
        )
    if len(levels) < 2:
        errors.append(f"The only condition is {choices}. A comparison needs at least two.")
    return errors


def validate_column(name: str, table: Mapping[str, list[str]], is_categorical: bool) -> list[str]:
    """Return the errors that prevent the use of column `name` as a term of the model."""
    if name not in table:
        return [
            f"{quote_value(name)} is not a column of the sample sheet with one value a sample. "
            f"The columns are {format_values(table, None)}.{suggest_match(name, table)}"
        ]
    cells = table[name]
    if empty := [index for index, cell in enumerate(cells) if not cell]:
        samples = _format_samples(empty, table)
        return [f"{name!r} is empty for {samples}. Fill it in, or exclude the sample."]
    text_indexes = [index for index, cell in enumerate(cells) if not is_float(cell)]
    if not is_categorical and 0 < len(text_indexes) < len(cells):
        return [
            f"The column {name!r} mixes numbers and text, such as {cells[text_indexes[0]]!r} for "
            f"{_format_samples(text_indexes[:1], table)}. If its values name groups, list it under "
            "`categorical`; otherwise give only numbers, and exclude a sample without one."
        ]
    return []


def _describe_confounding(design: Design, tested: str) -> str:
    """Return the error message, which names a minimal set of confounded terms."""
    for name in reversed(design.terms):
        reduced = replace(
            design,
            factors={key: codes for key, codes in design.factors.items() if key != name},
            numbers={key: values for key, values in design.numbers.items() if key != name},
        )
        if reduced.is_confounded:
            design = reduced
    return (
        f"{tested} is confounded with {' and '.join(map(repr, design.terms))}: their effects "
        "cannot be separated. Add samples that separate them, or leave the column out of the model "
        "(rename it, or drop it from the covariates); the results then include its effect."
    )
