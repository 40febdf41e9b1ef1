"""Parsing a model formula. Only column names, operators and `spline` are accepted."""

import re
from dataclasses import dataclass

lazy import formulaic
lazy from formulaic.errors import FormulaicError

from reads2de.core.errors import InputError
from reads2de.core.formatting import quote_value

_MAX_LENGTH = 500
_MAX_CROSSINGS = 8  # the number of terms is exponential in it
_DEFAULT_SPLINE_DF = 3
_SPLINE = re.compile(r"spline\((`[^`]+`|[\w.]+)(?:, ?(?:df ?= ?)?([1-9]\d?))?\)")
_SYNTAX_HINT = (
    "Join column names with +, :, * or /, as in '~ strain * minute'; put a name that has spaces or "
    "punctuation in `backticks`. The only function is spline(COLUMN, DF). To fit numbers as "
    "levels, list the column under `categorical`; for repeated measures, add a subject column."
)


@dataclass(frozen=True)
class Variable:
    name: str  # as written in the formula
    column: str
    spline_df: int | None = None


type Term = tuple[Variable, ...]


def parse_formula(text: str) -> list[Term]:
    """Return the terms of `text` without the intercept, lower orders first."""
    try:
        return _parse_terms(text)
    except ValueError as error:
        raise InputError(f"The formula {quote_value(text)} {error}. {_SYNTAX_HINT}") from None


def format_term(term: Term) -> str:
    return ":".join(variable.name for variable in term)


def _parse_terms(text: str) -> list[Term]:
    operators = re.sub("`[^`]*`", "", text)
    if len(text) > _MAX_LENGTH or len(re.findall("[*:/%]", operators)) > _MAX_CROSSINGS:
        raise ValueError(f"exceeds {_MAX_LENGTH} characters or {_MAX_CROSSINGS} interactions")
    if re.search(r"\^|\*\*|\|", operators):
        raise ValueError("has a power or a '|'")
    try:
        formula = formulaic.Formula(text)
    except FormulaicError, SyntaxError, RecursionError:
        raise ValueError("has a syntax error") from None
    if not isinstance(formula, formulaic.SimpleFormula):
        raise ValueError("has something before the '~'")
    # The intercept is always fitted: without it, R's formulas span the same model.
    terms = [tuple(map(_parse_variable, term.factors)) for term in formula if str(term) != "1"]
    if not terms:
        raise ValueError("has no term")
    return terms


def _parse_variable(factor: formulaic.parser.types.Factor) -> Variable:
    if factor.eval_method.value == "lookup":
        return Variable(factor.expr, factor.expr)
    if match := _SPLINE.fullmatch(factor.expr):
        return Variable(factor.expr, match[1].strip("`"), int(match[2] or _DEFAULT_SPLINE_DF))
    raise ValueError(f"contains {quote_value(factor.expr)}, which is not a column")
