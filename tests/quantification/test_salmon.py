import numpy as np
import pandas as pd
import polars as pl
import pytest

from reads2de.core.errors import InputError, ToolError
from reads2de.inputs.transcripts import TranscriptEstimates, sum_transcripts
from reads2de.quantification.abundance import compute_length_scaled_counts, read_gene_abundance
from reads2de.quantification.collect import collect_counts
from reads2de.quantification.methods_text import describe_quantification
from reads2de.quantification.run_counts import RunCounts
from support.alignment import UNIQUE_GENE_COUNT, install_faulty_executable, make_run

PER_GENE = np.arange(30, 52)


def collect(reference, *runs):
    return collect_counts(runs, [gene.identifier for gene in reference.genome.genes], ())


@pytest.mark.slow
@pytest.mark.parametrize(("mates", "strandedness"), [(1, "no"), (2, "reverse")])
def test_salmon_counts_unique_and_duplicated_genes(reference, tmp_path, mates, strandedness):
    reads = reference.write_reads(tmp_path, PER_GENE, mates, strandedness=strandedness)
    reference.quantify(reads, "salmon").save(tmp_path / "run.npz")
    result = collect(reference, (make_run("a"), RunCounts.load(tmp_path / "run.npz")))
    counts, (row,) = result.counts["a"].to_numpy(), result.quality.itertuples()
    assert counts[:UNIQUE_GENE_COUNT] == pytest.approx(PER_GENE[:UNIQUE_GENE_COUNT], abs=4)
    assert counts[UNIQUE_GENE_COUNT:] == pytest.approx([50, 50], abs=4)
    assert (row.fragments, row.strandedness) == (PER_GENE.sum(), strandedness)
    methods = describe_quantification({"aligner": "salmon"}, result.versions, "g", "a", True)
    assert "quantified with Salmon 1." in methods.text and "htseq" not in methods.text


@pytest.mark.slow
def test_salmon_needs_stated_strandedness_in_mixed_study(reference, tmp_path):
    unstranded = (make_run("a"), reference.quantify(reference.write_reads(tmp_path, 40), "salmon"))
    reads = reference.write_reads(tmp_path, strandedness="reverse")
    with pytest.raises(InputError, match=r"'b'.* Set its `strandedness` in the sheet to no"):
        collect(reference, unstranded, (make_run("b"), reference.quantify(reads, "salmon")))
    stated = (make_run("b", "no"), reference.quantify(reads, "salmon", strandedness="no"))
    assert collect(reference, unstranded, stated).quality["assigned"].tolist() == [880, 1100]


@pytest.mark.slow
@pytest.mark.parametrize("trim", ["auto", "never"])
def test_salmon_counts_adapter_dimers_as_not_aligned(reference, tmp_path, trim):
    reads = reference.write_reads(tmp_path, 5, fragment_mean=2, fragment_sd=0)
    counts = reference.quantify(reads, "salmon", trim=trim)
    assert counts.count_by_category("no")["not_aligned"] == counts.fragment_count == 110


@pytest.mark.slow
def test_salmon_job_reports_truncated_input_and_failed_process(reference, tmp_path, monkeypatch):
    monkeypatch.setattr("reads2de.quantification.quantify._ADAPTER_SAMPLE_BATCHES", 1)
    monkeypatch.setattr("reads2de.quantification.aligners.salmon._STRAND_SAMPLE_BATCHES", 1)
    reads, index = reference.write_reads(tmp_path, 600, read_length=50), reference.index("salmon")
    reads[1].write_bytes(reads[1].read_bytes()[:-100])
    with pytest.raises(InputError, match="is truncated"):
        reference.quantify(reads, "salmon")
    install_faulty_executable(monkeypatch, tmp_path, "salmon", "echo 'bad index' >&2; exit 3")
    with pytest.raises(ToolError, match=r"Salmon failed \(exit status 3\).\s+bad index"):
        reference.quantify(reads, "salmon", index=index)


def test_gene_sums_give_same_counts_as_transcripts(tmp_path):
    tx2gene = pd.Series({"t1": "NA", "t2": "NA", "t3": "007", "t4": "off"}, name="gene")
    tx2gene.rename_axis("transcript").to_csv(tmp_path / "transcripts.tsv", sep="\t")
    (tmp_path / "genes.tsv").write_text("gene\tsymbol\noff\t\nNA\t\n007\t\n")
    lengths, by_gene, by_transcript = np.array([500.0, 3000, 900, 700]), [], []
    for sample, counts in {"a": [100.0, 60, 30, 0], "b": [10.0, 600, 0, 0]}.items():
        tpm = counts / lengths / sum(counts / lengths) * 1e6
        columns = {"EffectiveLength": lengths, "TPM": tpm, "NumReads": counts}
        pd.DataFrame(columns, tx2gene.index.rename("Name")).to_csv(tmp_path / "quant.sf", sep="\t")
        by_gene.append((sample, read_gene_abundance(tmp_path / "quant.sf", tmp_path)[0]))
        names = pl.Series(list(tx2gene.index))
        by_transcript.append((sample, TranscriptEstimates(names, np.array(counts), tpm, lengths)))
    genes = ["off", "NA", "007"]
    expected = sum_transcripts(by_transcript, tx2gene).counts.loc[genes]
    pd.testing.assert_frame_equal(compute_length_scaled_counts(by_gene, genes).counts, expected)
