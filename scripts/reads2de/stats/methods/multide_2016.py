"""multiDE as published (Kang, Du and Zhang 2016). Equation numbers are the paper's."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
lazy from scipy import special

from reads2de.core.arrays import FloatArray, IntArray
from reads2de.core.citations import MethodsText, build_methods_text
from reads2de.stats.design import Design
from reads2de.stats.multiple_testing import adjust_benjamini_hochberg
from reads2de.stats.normalization import fit_size_factors
from reads2de.stats.pattern_table import build_result_columns, scale_pattern
from reads2de.stats.references import MULTIDE, describe_dispersion
from reads2de.stats.types import Diagnostics, Dispersions, Experiment, TestOptions, TestResult
lazy from reads2de.stats import dispersion
lazy from reads2de.stats.glm import Model

title = "multiDE 2016"
settings = frozenset({"normalization", "dispersion", "pattern_genes"})
gene_selection = "max-count"


def describe_method(design: Design, settings: Mapping[str, Any]) -> MethodsText:
    matching = "" if design.subject is None else ", for matched samples"
    top = settings["pattern_genes"]
    pattern = f", with the pattern taken from the top {top:,} genes" if top else ""
    return build_methods_text(
        t"multiDE was run as published ({MULTIDE}){matching}{pattern}. "
        t"{describe_dispersion(settings['dispersion'])}"
    )


def validate_design(design: Design) -> str | None:
    if design.is_mixed:
        return "it needs independent samples or subjects as blocks; de/contrasts.tsv has the pairs"
    if design.replicates.min() < 2:
        level = design.levels[design.replicates.argmin()]
        return f"it needs two or more replicates of each condition, and {level!r} has one"
    if other_terms := [term for term in design.terms if term != "subject"]:
        return f"the published method cannot adjust for {', '.join(other_terms)}; multide can"
    if design.subject is not None:
        cell_sizes = np.eye(design.subject.max() + 1)[design.subject].T @ design.indicators
        if (cell_sizes != 1).any():
            return "it needs each subject exactly once in every condition; multide does not"
    return None


def estimate_dispersions(experiment: Experiment, options: TestOptions) -> Dispersions:
    """The dispersions include the variation between subjects, as equation 19 needs."""
    design, counts = experiment.design, _normalize_counts(experiment)
    all_samples = [np.arange(counts.shape[1])]
    by_condition = options.dispersion == "edger" and design.subject is not None
    normalization = "tmm" if options.dispersion == "edger" else "median-of-ratios"
    gene_estimates, common = [], []
    for samples in _arrange_matched_samples(design) if by_condition else all_samples:
        subset = counts[:, samples]
        factors = fit_size_factors(subset, normalization, [f"sample {i + 1}" for i in samples])
        model = Model.from_groups(np.unique_inverse(design.condition[samples])[1])
        profile = dispersion.compute_profile_likelihood(subset, factors, model)
        common.append(dispersion.estimate_common_dispersion(profile))
        if options.dispersion == "edger":
            gene_estimates.append(dispersion.estimate_edger_dispersions(profile, model.residual_df))
        else:
            means = (subset / factors).mean(axis=1)
            gene_estimates.append(
                dispersion.estimate_deseq2_dispersions(profile, means, model.residual_df)
            )
    return {"dispersion": np.mean(gene_estimates, axis=0), "common": np.mean(common, keepdims=True)}


def run_test(experiment: Experiment, dispersions: Dispersions, options: TestOptions) -> TestResult:
    design, counts = experiment.design, _normalize_counts(experiment)
    sizes, dispersion = design.replicates, dispersions["dispersion"]
    means = counts @ design.indicators / sizes
    interactions = np.log(means)  # equations 11 to 14
    interactions -= interactions.mean(axis=0)
    interactions -= np.average(interactions, weights=sizes, axis=1, keepdims=True)

    unit_variances = 1 / means + dispersion[:, None]
    selected_genes = _select_pattern_genes(
        interactions, sizes / unit_variances, options.pattern_genes
    )
    # The fixed point of equations 16 and 17. The tiny second term defines u for a single gene.
    weighted = interactions[selected_genes] * np.sqrt(sizes)
    centering = np.eye(len(sizes)) - np.outer(sizes, sizes) ** 0.5 / sizes.sum()
    eigenvalues, eigenvectors = np.linalg.eigh(weighted.T @ weighted + 1e-12 * centering)
    u = scale_pattern(eigenvectors[:, -1] / np.sqrt(sizes), design)
    loadings = sizes * u / (sizes @ u**2)
    v = interactions @ loadings

    variance = unit_variances @ (loadings**2 / sizes)  # equation 18
    diagnostics: Diagnostics = {
        "u": dict(zip(design.levels, u.tolist(), strict=True)),
        "pattern_share": float(eigenvalues[-1] / eigenvalues.sum()),
    }
    if design.subject is not None:  # equation 19
        correlations = _estimate_correlations(counts, means, design, dispersions["common"][0])
        variance += dispersion * (loadings @ correlations @ loadings) / sizes[0]
        # The correlations are estimates, and may exceed 1; Poisson noise remains whatever they are.
        variance = np.maximum(variance, (1 / means) @ (loadings**2 / sizes))
        diagnostics["rho"] = correlations[np.triu_indices(len(sizes), 1)].tolist()

    differences = u[1:] - u[0]
    p_values = special.chdtrc(1, v**2 / variance)  # equation 20
    columns = build_result_columns(
        experiment,
        p_values,
        adjust_benjamini_hochberg(p_values),
        dispersion,
        np.outer(v, differences),
        np.outer(np.sqrt(variance), np.abs(differences)),
    )
    return TestResult(np.arange(len(counts)), columns | {"v": v}, diagnostics)


def _normalize_counts(experiment: Experiment) -> IntArray:
    counts = np.rint(experiment.counts / experiment.size_factors)
    counts += (counts @ experiment.design.indicators == 0).any(axis=1, keepdims=True)
    return counts.astype(np.int64)


def _arrange_matched_samples(design: Design) -> IntArray:
    """Return conditions x subjects: the samples of a complete matched design."""
    assert design.subject is not None
    return np.lexsort((design.subject, design.condition)).reshape(len(design.levels), -1)


def _select_pattern_genes(
    interactions: FloatArray, precisions: FloatArray, count: int | None
) -> IntArray:
    """Select the paper's set S: all genes, or the top `count` by a Wald test of any difference."""
    centered = interactions - np.average(interactions, weights=precisions, axis=1, keepdims=True)
    return np.argsort(-(precisions * centered**2).sum(axis=1))[:count]


def _estimate_correlations(
    counts: IntArray, means: FloatArray, design: Design, common: float
) -> FloatArray:
    """Return the correlations of expression between conditions within a subject."""
    centered = counts[:, _arrange_matched_samples(design)] - means[:, :, None]
    lengths = np.linalg.norm(centered, axis=2, keepdims=True)
    centered /= np.where(lengths > 0, lengths, 1)
    attenuation = np.sqrt(1 + 1 / (common * means))
    correlations = np.zeros((len(design.levels),) * 2)
    for first, second in itertools.combinations(range(len(design.levels)), 2):
        r = np.einsum("gi,gi->g", centered[:, first], centered[:, second])
        # Olkin and Pratt's unbiased estimate, whose factor has a pole at r = 0 for few subjects.
        unexplained = (1 - r**2).clip(0, 1 - 1e-12)
        unbiased = r * special.hyp2f1(0.5, 0.5, (centered.shape[2] - 1) / 2, unexplained)
        correlations[first, second] = unbiased.mean() * np.mean(
            attenuation[:, first] * attenuation[:, second]
        )
    return correlations + correlations.T
