import pytest

from reads2de.inputs.gene_tables import read_symbols, read_tx2gene
from support.inputs import get_error_message, write_file

SYMBOL_TABLES = {
    "no header": "ENSG01,ACTB\nENSG01,other\nENSG02,NA\n",
    "symbol first": "ACTB\tENSG01.7\n",
    "10x features": "ENSG01\tACTB\tGene Expression\n",
    "nf-core tx2gene": "ENST05\tENSG01\tACTB\n",
    "NCBI": "GeneID\tSymbol\tDescription\tEnsemblGeneID\n60\tACTB\tactin, beta\tENSG01\n",
    "BioMart": "Gene stable ID,Gene stable ID version,Transcript stable ID,Gene name\n"
    "ENSG01,ENSG01.7,ENST05,ACTB\nENSG02,ENSG02.1,ENST06,\n",
    "biomaRt": '"","hgnc_symbol","description","ensembl_gene_id"\n"1","ACTB","x","ENSG01"\n',
    "title": "Gene;;\n\nid;type;Symbol\nENSG01;coding;ACTB\n",
    "short header": "SYMBOL\tENTREZID\nENSG01\tACTB\t60\n",
}


@pytest.mark.parametrize("gene", ["ENSG01", "ENSG01.12"])
@pytest.mark.parametrize("form", SYMBOL_TABLES)
def test_read_symbols_finds_columns_and_ignores_versions(tmp_path, form, gene):
    path = write_file(tmp_path / "symbols.txt", SYMBOL_TABLES[form])
    assert read_symbols(path, [gene, "ENSG02", "ENSG03"]).to_dict() == {gene: "ACTB"}


def test_read_symbols_keeps_numbers_that_are_not_versions(tmp_path):
    path = write_file(tmp_path / "symbols.txt", "SPAC212.11\ttlh1\n")
    assert read_symbols(path, ["SPAC212.10", "SPAC212.11"]).to_dict() == {"SPAC212.11": "tlh1"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("60\tACTB\n", "holds the study's gene IDs, such as 'ENSG01'"),
        ("Gene stable ID,Transcript stable ID\nENSG01,ENST05\n", "no column of gene symbols"),
        ("Gene stable ID,Gene type\nENSG01,coding\n", "no column of gene symbols"),
        ("gene_id,type,note\nENSG01,coding,x\n", "no column of gene symbols"),
        ("ENSG01\n", "needs two columns"),
    ],
)
def test_read_symbols_explains_unusable_table(tmp_path, text, expected):
    path = write_file(tmp_path / "symbols.txt", text)
    assert expected in get_error_message(read_symbols, path, ["ENSG01"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.csv", "TXNAME,GENEID\nt1,g\nt2,g\n"),
        ("t.csv", '"","tx_name","gene_id"\n"1","t1","g"\n"2","t2","g"\n'),
        ("t.csv", "Gene stable ID,Transcript stable ID\ng,t1\ng,t2\ng,t2\n"),
        ("t.tsv", "t1\tg\nt2\tg\n"),
        ("rsem.map", "g\tt1\ng\tt2\n"),
        (
            "t.gtf.gz",
            "".join(
                f'1\tx\texon\t1\t9\t.\t+\t.\tgene_id "g"; transcript_id "t{n}";\n' for n in (1, 2)
            ),
        ),
    ],
)
def test_read_tx2gene_reads_tables_and_annotations(tmp_path, name, text):
    mapping = read_tx2gene(write_file(tmp_path / name, text))
    assert mapping["gene"].to_dict() == {"t1": "g", "t2": "g"}


def test_read_tx2gene_rejects_transcript_with_two_genes(tmp_path):
    path = write_file(tmp_path / "t.csv", "tx,gene\nt1,a\nt1,b\n")
    assert "'t1' more than one gene" in get_error_message(read_tx2gene, path)
