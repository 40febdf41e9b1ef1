"""The lines that a finished run prints."""

from pathlib import Path

from reads2de.analysis.summary import Summary


def format_run_summary(summary: Summary, directory: Path, has_report: bool = True) -> str:
    genes = summary["genes"]
    fdr = summary["settings"]["fdr"]
    lines = [
        f"{genes['tested']:,} of {genes['total']:,} genes were tested, and {genes['kept']:,} "
        f"passed the max-count filter. At FDR {fdr:g}:"
    ]
    for name, method in summary["methods"].items():
        lines.append(f"  {name}: {method['significant']:,} differentially expressed")
    for name, reason in summary["skipped"].items():
        lines.append(f"  {name} did not run: {reason}")
    if genes["switched"]:
        lines.append(f"  of these, switched on or off: {genes['switched']:,}")
    settings, contrasts = summary["settings"], summary.get("contrasts", {})
    if (
        any(settings.get(key) for key in ("formula", "contrasts"))
        or settings.get("min_fold_change", 1) > 1
    ):
        lines += [f"  {name}: {contrast['significant']:,}" for name, contrast in contrasts.items()]
    if model := summary["design"].get("model"):
        lines.append(f"Model: {model}, with {summary['design']['unit_count']} replicates in all")
    lines += [entry["message"] for entry in summary.get("reproduction", ())]
    lines.append(f"Tables: {directory}")
    if has_report:
        lines.append(f"Report: {directory / 'report.html'}")
    return "\n".join(lines)
