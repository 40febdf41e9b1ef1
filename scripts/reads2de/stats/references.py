"""The publications and sentences of the methods text that several methods share."""

from collections.abc import Mapping
from typing import Any

from reads2de.core.citations import MethodsText, Reference, build_methods_text
from reads2de.stats.design import Design

MULTIDE = Reference(
    "Kang et al. 2016",
    "Kang G, Du L, Zhang H (2016). multiDE: a dimension reduced model based statistical method "
    "for differential expression analysis using RNA-sequencing data with multiple treatment "
    "conditions. BMC Bioinformatics 17:248.",
)
SSEQ = Reference(
    "Yu et al. 2013",
    "Yu D, Huber W, Vitek O (2013). Shrinkage estimation of dispersion in Negative Binomial "
    "models for RNA-seq experiments with small sample size. Bioinformatics 29:1275-1282.",
)
EDGER = Reference(
    "McCarthy et al. 2012",
    "McCarthy DJ, Chen Y, Smyth GK (2012). Differential expression analysis of multifactor "
    "RNA-Seq experiments with respect to biological variation. "
    "Nucleic Acids Research 40:4288-4297.",
)
DESEQ2 = Reference(
    "Love et al. 2014",
    "Love MI, Huber W, Anders S (2014). Moderated estimation of fold change and dispersion for "
    "RNA-seq data with DESeq2. Genome Biology 15:550.",
)
QUASI_LIKELIHOOD = Reference(
    "Lund et al. 2012",
    "Lund SP, Nettleton D, McCarthy DJ, Smyth GK (2012). Detecting differential expression in "
    "RNA-sequence data using quasi-likelihood with shrunken dispersion estimates. "
    "Statistical Applications in Genetics and Molecular Biology 11(5):8.",
)
_LATENT_FACTORS = Reference(
    "Wang et al. 2017",
    "Wang J, Zhao Q, Hastie T, Owen AB (2017). Confounder adjustment in multiple hypothesis "
    "testing. Annals of Statistics 45:1863-1894.",
)
_WEIGHTING = Reference(
    "Ignatiadis et al. 2016",
    "Ignatiadis N, Klaus B, Zaugg JB, Huber W (2016). Data-driven hypothesis weighting increases "
    "detection power in genome-scale multiple testing. Nature Methods 13:577-580.",
)
_NULL_PROPORTION = Reference(
    "Storey 2002",
    "Storey JD (2002). A direct approach to false discovery rates. "
    "Journal of the Royal Statistical Society B 64:479-498.",
)


def describe_default_test(design: Design, settings: Mapping[str, Any]) -> MethodsText:
    """Describe the steps that multide and sseq share, given the `settings` of summary.json."""
    text = t"{describe_dispersion(settings['dispersion'])} "
    if settings.get("within_lane_normalization"):
        text += t"The model had offsets for each sample's GC content and gene length bias. "
    if not design.residual_df:
        text += t"""For lack of replicates, the typical gene's difference between conditions was
            taken as the noise. """
    else:
        text += t"""Quasi-likelihood variances were moderated by empirical Bayes
            ({QUASI_LIKELIHOOD}), and genes with an outlier were also tested without it. """
        if settings.get("latent_factors") and not settings["control_genes"]:
            text += t"""Latent factors in the residuals were regressed out across genes (after
                {_LATENT_FACTORS}), unless a widespread change could not be separated from them. """
    if "tested_genes" in settings:
        text += t"""For the false discovery rate, p-values were weighted by abundance and variance
            (after {_WEIGHTING}) and, if many genes changed, the proportion of unchanged genes was
            estimated ({_NULL_PROPORTION})."""
    return build_methods_text(text)


def describe_dispersion(name: str) -> MethodsText:
    package, reference = {"edger": ("edgeR", EDGER), "deseq2": ("DESeq2", DESEQ2)}[name]
    return build_methods_text(
        t"Its dispersions were estimated after the method of {package} ({reference})."
    )


def describe_adjustment(terms: list[str]) -> str:
    return f", adjusted for {', '.join(terms)}" if terms else ""
