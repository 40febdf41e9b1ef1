"""Sentences for the methods text, with the publications that they cite."""

from dataclasses import dataclass
from string.templatelib import Template


@dataclass(frozen=True)
class Reference:
    citation: str  # as in the text: "Kang et al. 2016"
    entry: str  # as in the list of references

    def __str__(self) -> str:
        return self.citation


@dataclass(frozen=True)
class MethodsText:
    text: str
    references: frozenset[Reference] = frozenset()

    def __str__(self) -> str:
        return self.text


def build_methods_text(template: Template) -> MethodsText:
    """Render a t-string, collecting the references of each `Reference` and `MethodsText` in it.

    Runs of whitespace become one space, so an optional clause may be the empty string.
    """
    parts = []
    references: set[Reference] = set()
    for part in template:
        if isinstance(part, str):
            parts.append(part)
            continue
        parts.append(format(part.value, part.format_spec))
        if isinstance(part.value, Reference):
            references.add(part.value)
        elif isinstance(part.value, MethodsText):
            references |= part.value.references
    return MethodsText(" ".join("".join(parts).split()), frozenset(references))
