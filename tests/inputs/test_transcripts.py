import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

from reads2de import analyze
from reads2de.inputs.counts import read_counts
from reads2de.inputs.gene_tables import read_tx2gene
from reads2de.inputs.transcripts import read_transcript_file, sum_transcripts
from support.inputs import format_rows, get_error_message, make_sheet, write_file

GENE_COUNT = 200
SAMPLES = ["wt1", "wt2", "wt3", "ko1", "ko2", "ko3"]
SHEET = make_sheet(*SAMPLES)
FORMATS = {
    "{}_quant/quant.sf": "Name={id} Length={length} EffectiveLength={length} "
    "TPM={tpm} NumReads={n}",
    "{}/abundance.tsv": "target_id={id} length={length} eff_length={length} "
    "est_counts={n} tpm={tpm}",
    "{}.isoforms.results.gz": "transcript_id={id} gene_id={gene} length={length} "
    "effective_length={length} expected_count={n} TPM={tpm} IsoPct=0",
}
SALMON, KALLISTO, RSEM = FORMATS


def write_estimates(directory, name=SALMON, id_format="{id}"):
    """Each gene has isoforms of 500 and 4,000 bases. The first 30 switch at constant expression."""
    rng = np.random.default_rng(3)
    expression = rng.lognormal(0, 0.7, GENE_COUNT)
    lengths = np.tile([500, 4000], GENE_COUNT)
    header, template = zip(*(cell.split("=") for cell in FORMATS[name].split()), strict=True)
    for sample in SAMPLES:
        is_switched = (np.arange(GENE_COUNT) < 30) & sample.startswith("ko")
        usage = np.where(is_switched[:, None], [0.1, 0.9], [0.9, 0.1])
        molecules = (expression * rng.gamma(100, 0.01, GENE_COUNT))[:, None] * usage
        counts = rng.poisson(molecules.ravel() * lengths)
        tpm = counts / lengths / (counts / lengths).sum() * 1e6
        rows = []
        for index, (length, count) in enumerate(zip(lengths, counts, strict=True)):
            ids = {"id": f"ENST{index:03}.2", "gene": f"G{index // 2:03}"}
            cells = ids | {"id": id_format.format(**ids), "length": length, "n": count}
            rows.append([cell.format(**cells, tpm=tpm[index]) for cell in template])
        write_file(directory / name.format(sample), format_rows([header, *rows]))
        write_file(directory / f"{sample}_quant/aux_info/ambig_info.tsv", "Unique\tAmbig\n1\t2\n")
    return directory


@pytest.fixture
def tx2gene(tmp_path):
    rows = [[f"ENST{n:03}", f"G{n // 2:03}", f"Sym{n // 2}"] for n in range(2 * GENE_COUNT)]
    return write_file(tmp_path / "tx2gene.tsv", format_rows(rows))


def test_read_counts_gives_same_genes_for_every_quantifier(tmp_path, tx2gene):
    salmon = read_counts(write_estimates(tmp_path / "salmon"), SHEET, tx2gene)
    assert salmon.symbols["G007"] == "Sym7"
    assert salmon.gene_attributes["length"]["G100"] == pytest.approx(850, rel=0.05)
    gencode = write_estimates(tmp_path / "gencode", SALMON, "{id}|{gene}|-|-|A-201|A|9|coding|")
    for table in (
        read_counts(write_estimates(tmp_path / "kallisto", KALLISTO), SHEET, tx2gene),
        read_counts(write_estimates(tmp_path / "rsem", RSEM), SHEET),
        read_counts(gencode, SHEET),
        read_counts(gencode, SHEET, tx2gene),
    ):
        pd.testing.assert_frame_equal(table.counts, salmon.counts)


def test_read_counts_accepts_listed_directories_with_rows_in_any_order(tmp_path, tx2gene):
    directory = write_estimates(tmp_path / "salmon")
    expected = read_counts(directory, SHEET, tx2gene).counts
    path = directory / "ko1_quant/quant.sf"
    pd.read_table(path).sample(frac=1, random_state=1).to_csv(path, sep="\t", index=False)
    sheet = make_sheet(*SAMPLES, counts=[directory / f"{name}_quant" for name in SAMPLES])
    pd.testing.assert_frame_equal(read_counts(None, sheet, tx2gene).counts, expected)


@pytest.mark.slow
def test_analyze_makes_no_call_for_isoform_switch(tmp_path, tx2gene):
    directory = write_estimates(tmp_path / "salmon")
    samples = pd.DataFrame({"sample": SAMPLES, "condition": [name[:2] for name in SAMPLES]})
    results = analyze(directory, samples, "wt", tx2gene=tx2gene)
    assert [method["significant"] for method in results.summary["methods"].values()] == [0, 0]
    assert "length-scaled" in results.summary["notes"][0]
    reads = {s: pd.read_table(directory / f"{s}_quant/quant.sf")["NumReads"] for s in SAMPLES}
    uncorrected = pd.DataFrame(reads).groupby(lambda index: f"G{index // 2}").sum()
    assert analyze(uncorrected, samples, "wt").summary["methods"]["multide"]["significant"] >= 30


def test_sum_transcripts_pools_runs_of_one_sample(tmp_path, tx2gene):
    directory = write_estimates(tmp_path / "salmon")
    runs = [read_transcript_file(directory / SALMON.format(name)) for name in ("wt1", "ko1")]
    genes = read_tx2gene(tx2gene)["gene"]
    single = sum_transcripts(zip("ab", runs, strict=True), genes).counts
    pooled = sum_transcripts(zip("aba", [*runs, runs[0]], strict=True), genes).counts
    assert np.allclose(pooled, single * [2, 1])
    assert np.allclose(single.sum(), [run.counts.sum() for run in runs])


def test_read_counts_reports_transcripts_without_gene(tmp_path, tx2gene, caplog):
    directory = write_estimates(tmp_path / "salmon")
    assert "holds transcripts, not genes" in get_error_message(read_counts, directory, SHEET)
    lines = tx2gene.read_text().splitlines(keepends=True)
    tx2gene.write_text("".join(lines[2:]))
    assert len(read_counts(directory, SHEET, tx2gene).counts) == GENE_COUNT - 1
    assert "2 of 400 transcripts" in caplog.text
    tx2gene.write_text("".join(lines[200:]))
    assert "200 of 400 transcripts" in get_error_message(read_counts, directory, SHEET, tx2gene)


def test_read_counts_sums_table_of_transcripts(tmp_path, tx2gene):
    sheet = make_sheet("a")
    path = write_file(tmp_path / "c.tsv", "id\ta\nENST000\t1\nENST002\t20\nENST001\t300\n")
    assert "a row for each transcript" in get_error_message(read_counts, path, sheet)
    table = read_counts(path, sheet, tx2gene)
    assert table.counts["a"].to_dict() == {"G000": 301, "G001": 20}
    assert table.symbols.tolist() == ["Sym0", "Sym1"]
    path = write_file(path, "tx\tgene_id\ta\nt1\tg\t1\nt2\th\t20\nt3\tg\t300\n")
    assert read_counts(path, sheet).counts["a"].to_dict() == {"g": 301, "h": 20}


def test_read_counts_recognizes_transcripts_by_tx2gene(tmp_path):
    mapping = write_file(tmp_path / "map.csv", "x.a,x\nx.b,x\ny,y\n")
    for text in ("x.a\t1\nx.b\t2\ny\t4\n", "x\t3\ny\t4\n"):
        write_file(tmp_path / "files" / "a.txt", text)
        for path in (tmp_path / "files", write_file(tmp_path / "c.tsv", "gene\ta\n" + text)):
            assert read_counts(path, make_sheet("a"), mapping).counts["a"].to_dict() == {
                "x": 3,
                "y": 4,
            }


def test_read_counts_accepts_one_transcript_per_gene(tmp_path):
    text = "id\tAnnotation/Divergence\ta\nNM_1\tA|x\t1\nNM_2\t{}|y\t2\n"
    table = read_counts(write_file(tmp_path / "c.tsv", text.format("B")), make_sheet("a"))
    assert table.symbols.to_dict() == {"NM_1": "A", "NM_2": "B"}
    path = write_file(tmp_path / "c.tsv", text.format("A"))
    assert "-condenseGenes" in get_error_message(read_counts, path, make_sheet("a"))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with tximport")
def test_sum_transcripts_equals_tximport(public_data, tmp_path):
    directory = public_data / "tables" / "salmon"
    script = """
        files <- Sys.glob("*/quant.sf")
        names(files) <- dirname(files)
        genes <- tximport::tximport(files, "salmon", tx2gene = read.delim("tx2gene.tsv"),
            countsFromAbundance = "lengthScaledTPM", dropInfReps = TRUE)
        write.csv(cbind(genes$counts, length = rowMeans(genes$length)), commandArgs(TRUE))
    """
    argv = ["Rscript", "-e", script, tmp_path / "expected.csv"]
    subprocess.run(argv, cwd=directory, check=True, capture_output=True)
    expected = pd.read_csv(tmp_path / "expected.csv", index_col=0)
    lengths = expected.pop("length")
    table = read_counts(directory, make_sheet(*expected), directory / "tx2gene.tsv")
    assert list(table.counts.index) == list(expected.index)
    assert np.abs(table.counts - expected).max(axis=None) <= 0.5 + 1e-6
    assert np.allclose(table.gene_attributes["length"], lengths)
