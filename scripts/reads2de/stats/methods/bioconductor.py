"""What the methods `edger` and `deseq2` share: the design as R needs it, and the result table."""

from pathlib import Path

import numpy as np

from reads2de.core.arrays import FloatArray
from reads2de.stats.design import Design
from reads2de.stats.pairs import list_pairs
from reads2de.stats.types import Dispersions, Experiment, TestOptions, TestResult
lazy from reads2de.core.rscript import find_r_package_version, run_r_script

ENVIRONMENT = "bioconductor.yaml"
_SCRIPT = Path(__file__).with_suffix(".R")
_COLUMNS = ("mean", "log2fc", "se", "statistic", "p_value", "fdr")  # after the gene's row number


def check_package(package: str) -> list[str]:
    if find_r_package_version(package):
        return []
    return [
        f"The method {package.lower()} needs Rscript on PATH with the R package {package}. Install "
        f"it (Debian and Ubuntu: r-bioc-{package.lower()}; in R: "
        f"BiocManager::install('{package}')), or use `reads2de run --sdm conda`."
    ]


def validate_design(design: Design) -> str | None:
    if design.contrast_design.is_mixed:
        return "it fits no random effect, which a comparison between and within subjects needs"
    if design.contrast_design.merge_units().residual_df < 1:
        return "it needs replicates, and the model has no residual degrees of freedom"
    return None


def estimate_dispersions(experiment: Experiment, options: TestOptions) -> Dispersions:
    return {}  # the packages estimate them in the same R session as the test


def run_package(package: str, experiment: Experiment, options: TestOptions) -> TestResult:
    """Test each pair of conditions and each contrast, and all of them jointly."""
    design = experiment.design.contrast_design
    hypotheses = _list_hypotheses(experiment.design, options)
    matrices = list(hypotheses.values())
    joint = _select_independent_columns(np.vstack(matrices).T).T
    # With one degree of freedom in all, every hypothesis is the joint one.
    if has_joint_test := len(matrices) > 1 and len(joint) > 1:
        matrices.append(joint)
    model = _build_model_matrix(design)
    contrasts = np.vstack(matrices).T
    result = run_r_script(
        _SCRIPT,
        package,
        {
            "counts": experiment.counts,
            "condition": experiment.design.condition,
            "model": model,
            "contrasts": np.pad(contrasts, ((model.shape[1] - len(contrasts), 0), (0, 0))),
            "hypothesis": np.repeat(range(len(matrices)), [*map(len, matrices)]),
        },
    )
    tables = np.split(result, len(matrices))
    rows, *values = np.vstack(tables[: len(hypotheses)]).T
    labels = np.repeat(np.array(list(hypotheses), dtype=object), len(tables[0]), axis=0)
    columns = {"condition": labels[:, 0], "versus": labels[:, 1]}
    columns |= dict(zip(_COLUMNS, values, strict=True))
    if has_joint_test:
        columns["gene_p_value"], columns["gene_fdr"] = np.tile(
            tables[-1][:, -2:].T, len(hypotheses)
        )
    versions = {package: find_r_package_version(package) or "unknown"}
    return TestResult(rows.astype(np.int64) - 1, columns, {"versions": versions})


def _list_hypotheses(design: Design, options: TestOptions) -> dict[tuple[str, str], FloatArray]:
    """Return the contrast matrices by (condition, versus), or by (contrast name, "")."""
    if design.formula_design:
        return {(hypothesis.name, ""): hypothesis.matrix for hypothesis in design.hypotheses}
    pairs = [(design.levels[i], design.levels[j]) for i, j in list_pairs(design, options)]
    custom = (hypothesis for hypothesis in design.hypotheses if hypothesis.kind == "custom")
    return {pair: design.get_pair_contrast(*pair) for pair in pairs} | {
        (hypothesis.name, ""): hypothesis.matrix for hypothesis in custom
    }


def _build_model_matrix(design: Design) -> FloatArray:
    """Return an intercept, the other terms in treatment coding, and then `design.effects`.

    Both packages find replicates by comparing rows exactly, which the rounding errors in the
    orthonormal columns of `design.model_matrix` would defeat.
    """
    columns = [np.ones((len(design.condition), 1))]
    columns += [np.eye(codes.max() + 1)[codes, 1:] for codes in design.factors.values()]
    columns += [((x - x.mean()) / (x.std() or 1))[:, None] for x in design.numbers.values()]
    return np.hstack([_select_independent_columns(np.hstack(columns)), design.effects])


def _select_independent_columns(matrix: FloatArray) -> FloatArray:
    selected: list[int] = []
    for column in range(matrix.shape[1]):
        if np.linalg.matrix_rank(matrix[:, [*selected, column]], tol=1e-8) > len(selected):
            selected.append(column)
    return matrix[:, selected]
