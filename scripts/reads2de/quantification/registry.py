"""The values of `aligner`. To add one, write a module that implements `Quantifier` and list it."""

import importlib
from typing import cast

from reads2de.core.errors import InputError
from reads2de.quantification.interface import Quantifier

QUANTIFIERS = {
    "builtin": "reads2de.quantification.builtin",
    "hisat2": "reads2de.quantification.aligners.hisat2",
    "star": "reads2de.quantification.aligners.star",
    "salmon": "reads2de.quantification.aligners.salmon",
}


def load_quantifier(name: str) -> Quantifier:
    if name not in QUANTIFIERS:
        raise InputError(f"There is no aligner {name!r}. Choose one of: {', '.join(QUANTIFIERS)}.")
    return cast(Quantifier, importlib.import_module(QUANTIFIERS[name]))
