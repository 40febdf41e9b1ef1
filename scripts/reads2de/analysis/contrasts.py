"""The methods text of the design and the contrasts."""

from collections.abc import Iterator
from string.templatelib import Template

from reads2de.analysis.summary import Summary
from reads2de.core.citations import MethodsText, Reference, build_methods_text
from reads2de.stats.design import Design

_ADAPTIVE_SHRINKAGE = Reference(
    "Stephens 2017",
    "Stephens M (2017). False discovery rates: a new deal. Biostatistics 18:275-294.",
)
_THRESHOLD_TEST = Reference(
    "McCarthy and Smyth 2009",
    "McCarthy DJ, Smyth GK (2009). Testing significance relative to a fold-change threshold is a "
    "TREAT. Bioinformatics 25:765-771.",
)


def describe_contrasts(design: Design, summary: Summary) -> MethodsText:
    return build_methods_text(sum((text + t" " for text in _list_sentences(design, summary)), t""))


def _list_sentences(design: Design, summary: Summary) -> Iterator[Template]:
    model = design.contrast_design
    if design.units is not None:
        yield t"The samples of one subject in one condition were summed before testing."
    if model.is_mixed or design.is_mixed:
        yield (
            t"Comparisons within subjects were made with an intercept for each subject. Others "
            t"used a linear mixed model of log counts, in which the distribution of the variance "
            t"and of the correlation within subjects was estimated across genes."
        )
    if not summary.get("contrasts"):
        return
    yield (
        t"Contrasts were tested in the model {model.format_model()} with the moderated test of "
        t"reads2de, and the FDR was controlled for each contrast."
    )
    if ":" in (model.formula or ""):
        yield t"Main effects are averages, with equal weights, over the interacting factors."
    if (threshold := summary["settings"].get("min_fold_change", 1)) > 1:
        yield (
            t"Contrasts with one degree of freedom were tested against a fold change of "
            t"{threshold:g} (after {_THRESHOLD_TEST})."
        )
    yield t"Shrunken fold changes were estimated by adaptive shrinkage ({_ADAPTIVE_SHRINKAGE})."
    if summary.get("clusters"):
        yield t"The standardized profiles of the significant genes were clustered by k-means."
