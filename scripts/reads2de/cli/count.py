"""`reads2de count`: htseq-count's options and output, from a faster engine."""

import argparse
import subprocess
from typing import Any

from reads2de.core.strandedness import STRANDEDNESS_VALUES
from reads2de.counting.options import MODES, NONUNIQUE_MODES, CountingOptions
lazy from reads2de.counting.htseq import HTSEQ_COUNT
lazy from reads2de.counting.table import build_count_table, write_table

_DEFAULTS = CountingOptions()
_MATRIX_FORMATS = ("mtx", "h5ad", "loom")


def _make_option(help: str, **settings: Any) -> dict[str, Any]:
    if "default" in settings and not settings.pop("hide_default", False):
        help += " (default: %(default)s)"
    return {"help": help, **settings}


def _make_list_option(metavar: str, help: str) -> dict[str, Any]:
    return _make_option(f"{help}; may be repeated", action="append", metavar=metavar)


def _make_flag(help: str) -> dict[str, Any]:
    return _make_option(help, action="store_true")


def _make_scoring_option(record_type: str) -> dict[str, Any]:
    return _make_option(
        f"what to do with {record_type} records", choices=("score", "ignore"), default="ignore"
    )


_OPTIONS = {
    "-s --stranded": _make_option(
        "the library's strandedness", choices=STRANDEDNESS_VALUES, default="yes"
    ),
    "-r --order": _make_option(
        "how paired reads are sorted", choices=("name", "pos"), default="name"
    ),
    "-m --mode": _make_option(
        "how overlaps become features", choices=MODES, default=_DEFAULTS.mode
    ),
    "--nonunique": _make_option(
        "how to count reads with several alignments or features",
        choices=(*NONUNIQUE_MODES, "random"),
        default=_DEFAULTS.nonunique,
    ),
    "-a --minaqual": _make_option(
        "minimum mapping quality", type=int, metavar="N", default=_DEFAULTS.min_quality
    ),
    "--secondary-alignments": _make_scoring_option("secondary"),
    "--supplementary-alignments": _make_scoring_option("supplementary"),
    "--max-reads-in-buffer": _make_option(
        "maximum reads buffered without a mate",
        type=int,
        metavar="N",
        default=_DEFAULTS.max_pending_reads,
    ),
    "-t --type": _make_list_option("TYPE", "the annotation rows to use (default: exon)"),
    "-i --idattr": _make_list_option(
        "KEY", "the attribute that names a feature (default: gene_id)"
    ),
    "--additional-attr": _make_list_option("KEY", "an attribute to print beside the name"),
    "--add-chromosome-info": _make_flag("print each feature's contig"),
    "--with-header": _make_flag("start with a row of file names"),
    "-d --delimiter": _make_option(
        "between columns (default: tab)", default="\t", hide_default=True
    ),
    "-c --counts_output": _make_option(
        "write the table here, not to standard output", metavar="FILE"
    ),
    "--append-output": _make_flag("append to the output file"),
    "-n --nprocesses": _make_option("threads, which speed up one file too", type=int, default=1),
    "-q --quiet": _make_flag("show no progress"),
    "-f --format": _make_option("ignored; the format is detected", choices=("sam", "bam", "auto")),
    "--feature-query": _make_option(
        "use only rows that match (run by htseq-count)", metavar="QUERY"
    ),
    "-o --samout": _make_list_option(
        "FILE", "write records with their features (run by htseq-count)"
    ),
    "-p --samout-format": _make_option(
        "the format of --samout", choices=("SAM", "BAM", "sam", "bam")
    ),
    "--counts-output-sparse": _make_flag("make a .mtx, .h5ad or .loom table sparse"),
}


class _HtseqVersion(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        parser.exit(_delegate_to_htseq(["--version"]))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("alignments", nargs="+", help="SAM, BAM or CRAM; - is standard input")
    parser.add_argument("annotation", help="GTF or GFF3, optionally compressed")
    for flags, settings in _OPTIONS.items():
        parser.add_argument(*flags.split(), **settings)
    parser.add_argument("--version", action=_HtseqVersion, nargs=0, help="print HTSeq's version")


def run(arguments: argparse.Namespace) -> int | None:
    if (
        arguments.samout
        or arguments.feature_query is not None
        or arguments.nonunique == "random"
        or (arguments.counts_output or "").lower().rpartition(".")[2] in _MATRIX_FORMATS
    ):
        return _delegate_to_htseq(_build_htseq_argv(arguments))

    options = CountingOptions(
        strandedness=(arguments.stranded,),
        mode=arguments.mode,
        nonunique=arguments.nonunique,
        order=arguments.order,
        min_quality=arguments.minaqual,
        score_secondary=arguments.secondary_alignments == "score",
        score_supplementary=arguments.supplementary_alignments == "score",
        max_pending_reads=arguments.max_reads_in_buffer,
    )
    rows = build_count_table(
        arguments.alignments,
        arguments.annotation,
        options,
        types=arguments.type or ["exon"],
        id_keys=list(dict.fromkeys(arguments.idattr or ["gene_id"])),
        extra_keys=arguments.additional_attr or [],
        with_contig=arguments.add_chromosome_info,
        with_header=arguments.with_header,
        threads=max(arguments.nprocesses, 1),
        quiet=arguments.quiet,
    )
    write_table(rows, arguments.delimiter, arguments.counts_output, arguments.append_output)
    return None


def _build_htseq_argv(arguments: argparse.Namespace) -> list[str]:
    argv = []
    for flags in _OPTIONS:
        flag = flags.split()[-1]
        value = getattr(arguments, flag[2:].replace("-", "_"))
        if value is True:
            argv.append(flag)
        elif value is not None and value is not False:
            argv += [f"{flag}={item}" for item in (value if isinstance(value, list) else [value])]
    return [*argv, "--", *arguments.alignments, arguments.annotation]


def _delegate_to_htseq(argv: list[str]) -> int:
    return subprocess.call([*HTSEQ_COUNT, *argv])
