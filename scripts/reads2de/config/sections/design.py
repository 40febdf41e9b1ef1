"""Keys that define the samples and the model."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from reads2de.config.fields import (
    Column,
    ListOf,
    Number,
    Section,
    Text,
    declare_key,
    make_mapping_parser,
)

_CONTRAST_HINT = (
    "Give each contrast and each of its conditions once, as {name: {a: 1, b: -1}} or NAME=a:1,b:-1."
)
_WEIGHT_ENTRY = re.compile(r"\s*(.+?)\s*:\s*([-+]?[\d./]+)\s*(?:,|$)")


def _parse_weights(value: Any) -> Mapping[Any, Any]:
    if isinstance(value, str) and not _WEIGHT_ENTRY.sub("", value):
        entries = _WEIGHT_ENTRY.findall(value)
        value = dict(entries) if len(dict(entries)) == len(entries) else None
    if not isinstance(value, Mapping):
        raise ValueError(_CONTRAST_HINT)
    return value


def _parse_fraction(value: Any) -> float:
    numerator, _, denominator = str(value).replace("\N{MINUS SIGN}", "-").partition("/")
    try:
        return float(numerator) / float(denominator or 1)
    except ValueError, ZeroDivisionError:
        raise ValueError("Write a weight as a number or a fraction, such as -0.5 or 1/3.") from None


_Weight = Annotated[float, Field(ge=-1e6, le=1e6), BeforeValidator(_parse_fraction)]


class DesignSettings(Section):
    """Design"""

    control: Annotated[
        Text | None,
        declare_key(
            "The condition that fold changes are measured against. Required without a formula.",
            example="control",
            metavar="LEVEL",
        ),
    ] = None
    condition: Annotated[
        Column, declare_key("The column of the sample sheet to compare.", metavar="COLUMN")
    ] = "condition"
    covariates: Annotated[
        ListOf[Column],
        declare_key(
            "Columns of the sample sheet to adjust for, besides subject and batch.",
            flag="--covariate",
            metavar="COLUMN",
        ),
    ] = ()
    categorical: Annotated[
        ListOf[Column],
        declare_key("Columns whose numbers name groups, such as lanes.", metavar="COLUMN"),
    ] = ()
    numeric: Annotated[
        ListOf[Column],
        declare_key("Columns whose whole numbers are to be fitted as a slope.", metavar="COLUMN"),
    ] = ()
    formula: Annotated[
        Text | None,
        declare_key(
            "A model over the columns of the sample sheet. Each of its terms is tested.",
            example="~ strain * minute",
            metavar="FORMULA",
        ),
    ] = None
    reference_levels: Annotated[
        dict[Column, Text],
        make_mapping_parser("Give each column once, as {column: level} or COLUMN=LEVEL."),
        declare_key(
            "For each factor of the formula, the level that the others are compared with.",
            example={"strain": "wt"},
            flag="--reference-level",
            metavar="COLUMN=LEVEL",
        ),
    ] = {}  # noqa: RUF012 (pydantic copies defaults)
    contrasts: Annotated[
        dict[Text, Annotated[dict[Text, _Weight], BeforeValidator(_parse_weights)]],
        make_mapping_parser(_CONTRAST_HINT),
        declare_key(
            "Further contrasts to test, each a name and weights over conditions that sum to 0.",
            example={"dose": {"high": 1, "low": -1}},
            flag="--contrast",
            metavar="NAME=LEVEL:WEIGHT,...",
        ),
    ] = {}  # noqa: RUF012
    min_fold_change: Annotated[
        Number,
        declare_key(
            "The contrasts test whether a change exceeds this ratio, such as 1.5.", ge=1, le=1000
        ),
    ] = 1
    exclude_samples: Annotated[
        ListOf[Text],
        declare_key("Samples of the sheet to leave out.", flag="--exclude", metavar="SAMPLE"),
    ] = ()

    @property
    def condition_column(self) -> str | None:
        """The sheet's column of conditions, or None if a formula makes it optional."""
        return None if self.formula and self.condition == "condition" else self.condition
