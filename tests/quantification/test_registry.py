"""A new quantifier needs one module and one entry in the registry."""

import pytest

from reads2de.core.errors import InputError
from reads2de.quantification.methods_text import describe_quantification
from reads2de.quantification.registry import QUANTIFIERS, load_quantifier
from support.alignment import UNIQUE_GENE_COUNT

pytestmark = pytest.mark.slow

# Aligns a single-end read wherever it occurs verbatim on a contig's forward strand.
TRIAL_MODULE = '''
import sys
from functools import partial

from reads2de.core.citations import Reference
from reads2de.quantification.aligners.common import align_and_count
from reads2de.quantification.aligners.encoding import encode_tabular
from reads2de.annotation.genome import write_uncompressed_genome
from reads2de.quantification.interface import Quantification, TimeLimit
from reads2de.quantification.methods_text import describe_alignment

PROGRAM = r"""
import sys
records = (record.split("\\n", 1) for record in open(sys.argv[1]).read().split(">")[1:])
contigs = {name: bases.replace("\\n", "") for name, bases in records}
for name, bases in contigs.items():
    print(f"@SQ\\tSN:{name}\\tLN:{len(bases)}")
for name, read, _ in map(str.split, sys.stdin):
    hits = [(0, c, b.find(read) + 1, 60, f"{len(read)}M") for c, b in contigs.items() if read in b]
    print(name, *(hits or [(4, "*", 0, 0, "*")])[0], "*", 0, 0, "*", "*", sep="\\t")
"""
title, environment, indexes_annotation, aligns_to_genome = "Verbatim", None, False, True
describe_method = partial(describe_alignment, title, Reference("Trial 2000", "A trial."))
time_limit = TimeLimit()
is_installed = lambda: True
get_version = lambda: "1.0"
estimate_index_memory_mb = estimate_run_memory_mb = estimate_index_disk_mb = lambda *_: 100
validate_index = lambda index: None
read_index_contigs = lambda index: []
build_index = lambda job: write_uncompressed_genome(job.genome, job.directory / "plain.fa")


def quantify(batches, job):
    command = [sys.executable, "-c", PROGRAM, str(job.index / "plain.fa")]
    return Quantification(align_and_count(title, command, map(encode_tabular, batches), job))
'''


def test_trial_aligner_needs_one_module_and_one_registration(reference, tmp_path, monkeypatch):
    (tmp_path / "verbatim.py").write_text(TRIAL_MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(QUANTIFIERS, "verbatim", "verbatim")

    genes = reference.genome.genes[:UNIQUE_GENE_COUNT]
    reads = [reference.genome.contigs[gene.contig][gene.exons[0][0] :][:30] for gene in genes]
    records = (b"@r%dx\n%s\n+\n%s\n" % (n, read, b"I" * 30) for n, read in enumerate(reads))
    (tmp_path / "reads.fastq").write_bytes(b"".join(records))
    counts = reference.quantify([tmp_path / "reads.fastq"], "verbatim")
    assert counts.count_by_category("no")["assigned"] == UNIQUE_GENE_COUNT

    methods = describe_quantification({"aligner": "verbatim"}, counts.versions, "g", "a", True)
    assert methods.text.startswith("Reads were aligned to g with Verbatim 1.0 (Trial 2000). Uniq")
    assert {item.citation for item in methods.references} == {"Trial 2000", "Anders et al. 2015"}


def test_load_quantifier_lists_choices_for_unknown_name():
    with pytest.raises(InputError, match=r"no aligner 'bwa'.*hisat2"):
        load_quantifier("bwa")
