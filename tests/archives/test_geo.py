"""`reads2de geo` up to the written study. Series are recorded where `recorded` is used."""

import gzip
import io
import random
import shlex
import tarfile

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from reads2de.archives import hosts
from reads2de.archives.matching import match_columns
from reads2de.archives.soft import Sample
from reads2de.inputs.sheet import read_sheet
from support.archives import get_series_url, read_rows

DESIGN = ("--condition", "group", "--control", "a")
COUNTS = (*DESIGN, "--from", "counts")


@pytest.fixture
def recorded(archives, public_data):
    directory = public_data / "services"
    archives.add_soft("GSE95477", (directory / "geo" / "GSE95477_family.soft.gz").read_bytes())
    for name in ("GSE146540", "GSE146583"):
        views = [
            (directory / "geo" / f"{name}_{view}.soft").read_bytes() for view in ("GSE", "GSM")
        ]
        archives.add_soft(name, gzip.compress(b"\n".join(views)))
    return directory


@pytest.fixture
def study(tmp_path):
    return tmp_path / "study"


def load_rows(study):
    return read_sheet(study / "samples.tsv").rows


def load_config(study):
    return yaml.safe_load((study / "config.yaml").read_text())


def add_four_samples(archives, files=None, per_sample=({},) * 4, **shared):
    samples = [
        {"characteristics_ch1": f"group: {group}"} | shared | overrides
        for group, overrides in zip("aabb", per_sample, strict=True)
    ]
    archives.add_series("GSE1", samples, files)
    for number in range(1, 5):
        archives.add_run(f"SRR{number}", {"": b"reads"}, f"SRX{number}")


def make_count_table(columns, scale=1, seed=1):
    numbers = random.Random(seed)
    lines = [["gene", *columns]]
    lines += [[f"g{n}", *(str(numbers.randrange(900) * scale) for _ in columns)] for n in range(50)]
    return gzip.compress("".join("\t".join(line) + "\n" for line in lines).encode())


def test_geo_without_condition_prints_overview_and_writes_nothing(geo, recorded, study):
    status, output = geo("gse95477", "--select", "age_category=young")
    assert status == 0
    assert "developmental stage  germinal vesicle (5), metaphase II (5)" in output
    assert "oocyte (10)" not in output
    assert f"GSE95477 {study} --select age_category=young --condition KEY --control LEVEL" in output
    assert not study.exists()
    assert geo("GSE95477", "--run")[0] == 2


def test_geo_writes_runs_and_matched_design_of_gse95477(geo, archives, recorded, study):
    runs = recorded / "sra" / "GSE95477_SraRunTable.csv"
    archives.add_run_table(runs)
    status, output = geo(
        *("GSE95477", "--condition", "Developmental stage", "--control", "germinal vesicle"),
        *("--title-pattern", r"(?P<patient>\d+)$", "--subject", "age category"),
        *("--subject", "patient", "--go"),
    )
    assert status == 0, output
    rows = load_rows(study)
    assert set(zip(rows["sample"], rows["run"], rows["condition"], strict=True)) == {
        (row["Sample Name"], row["Run"], row["Developmental_stage"]) for row in read_rows(runs, ",")
    }
    assert set(rows["subject"].value_counts()) == {2}
    assert {"age category", "maternal age", "tissue", "developmental stage"} < set(rows)
    assert "20 sequencing runs" in output
    assert load_config(study)["reference"] == "ensembl:homo_sapiens:115"
    assert load_config(study)["go_annotations"].endswith("/gaf/HUMAN-uniprot.gaf.gz")


def test_geo_matches_columns_of_gse146540_by_description(geo, archives, recorded, study):
    soft = (recorded / "geo" / "GSE146540_GSM.soft").read_text().splitlines()
    names = [line.split(" = ")[1] for line in soft if line.startswith("!Sample_description")][1::2]
    series = (recorded / "geo" / "GSE146540_GSE.soft").read_text()
    url = series.split("supplementary_file = ")[1].split()[0].replace("ftp:", "https:")
    archives.files[url] = make_count_table([f"X{name}" for name in reversed(names)])  # synthetic
    options = ("--condition", "genotype", "--control", "SETD2-proficient", "--from", "counts")
    status, output = geo("GSE146540", *options)
    assert status == 0, output
    rows = load_rows(study)
    assert list(rows["counts_column"]) == [f"X{name}" for name in names]
    assert list(rows["condition"]) == ["SETD2-deficient"] * 3 + ["SETD2-proficient"] * 3
    assert load_config(study)["checksums"][url].startswith("sha256:")


def test_geo_lists_subseries_of_gse146583(geo, recorded):
    status, output = geo("GSE146583", "--condition", "genotype")
    assert status == 2
    assert "SuperSeries" in output
    assert "GSE146540 (6 samples; Homo sapiens)" in output
    assert "(6 samples; Mus musculus)" in output
    assert "ChIP-Seq (26)" in output
    assert "--select 'organism=Mus musculus'" in geo("GSE146583", "--batch", "series")[1]
    status, output = geo("GSE146583", "--select", "organism=Mus musculus")
    assert status == 0
    assert "6 samples of Mus musculus" in output


def test_geo_embryo_example_lists_38_runs_as_9_samples(geo, recorded, study):
    assert geo("embryo", "--example")[0] == 0
    expected = set()
    for row in read_rows(recorded / "sra" / "GSE36552_SraRunTable.csv", ","):
        name = row["Library Name"].partition(": ")[2]
        if name[1:6] == "-cell":
            sample = f"{name[0]}cell_e{name.partition('#')[2][0]}"
            expected.add((sample, f"{name[0]}cell", row["Run"], row["Sample Name"]))
    rows = load_rows(study)
    assert set(rows.itertuples(index=False, name=None)) == expected
    assert (len(rows), rows["sample"].nunique()) == (38, 9)
    assert load_config(study)["reference"] == "hg19:refGene"


def test_geo_sums_cells_by_title_pattern(geo, archives, study):
    titles = [f"{s}-cell embryo#{e} -Cell#{c}" for s in (2, 4) for e in (1, 2) for c in (1, 2)]
    source = {"library_source": "transcriptomic single cell"}
    archives.add_series("GSE1", [{"title": title} | source for title in [*titles, "Oocyte #1"]])
    for number in range(1, 10):
        archives.add_run(f"SRR{number}", {"": b"reads"}, f"SRX{number}")
    pattern = r"(?P<condition>\d-cell) embryo#(?P<embryo>\d)"
    options = ["GSE1", "--title-pattern", pattern, "--control", "2-cell"]
    assert "Cells of one individual are not replicates" in geo(*options)[1]
    options += ["--sum-by", "embryo"]
    assert "GSM9 (Oocyte #1). Leave such samples out with --drop" in geo(*options)[1]
    options += ["--drop", "title embryo="]
    assert "Add --sum-by condition" in geo(*options)[1]
    assert geo(*options, "--sum-by", "condition")[0] == 0
    assert load_rows(study)["sample"].value_counts().to_dict() == dict.fromkeys(
        ["1_2-cell", "2_2-cell", "1_4-cell", "2_4-cell"], 2
    )


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"type": "RNA", "library_strategy": []}, "microarray (4). Microarray intensities"),
        ({"data_processing": "Cell Ranger 7"}, "barcode-aware"),
        ({"library_strategy": "ChIP-Seq"}, "they are ChIP-Seq (4)"),
        ({"organism_ch1": "Escherichia coli"}, "no reference to propose for Escherichia coli"),
        ({"relation": []}, "controlled access"),
        ({"relation": "SRA: ?term=SRX77"}, "Neither ENA nor SRA lists public reads for GSM1"),
        ({"relation": "SRA: ?term=SRX1"}, "The same reads are listed"),
        ({"characteristics_ch1": "kind: a"}, "no characteristic 'group'"),
        ({"characteristics_ch1": "group: A"}, "Give --control with one of: A (4)"),
    ],
)
def test_geo_rejects_unusable_series(geo, archives, study, attributes, message):
    add_four_samples(archives, **attributes)
    status, output = geo("GSE1", *DESIGN)
    assert status == 2
    assert message in output
    assert not study.exists()


def test_geo_writes_analysis_options_to_config(geo, archives, study):
    ages = [
        [f"group: {group}", f"Mouse_Age: {age}"]
        for group, age in zip("aabb", ("3.5", "9", "4", "8.2"), strict=True)
    ]
    add_four_samples(archives, per_sample=[{"characteristics_ch1": cells} for cells in ages])
    assert "--fdr 0.1 --condition KEY" in geo("GSE1", "--fdr", "0.1")[1]
    status, output = geo("GSE1", *DESIGN, "--fdr", "0.1", "--covariate", "mouse age")
    assert status == 0, output
    assert (load_config(study)["fdr"], load_config(study)["covariates"]) == (0.1, ["mouse age"])
    assert list(load_rows(study)["mouse age"]) == ["3.5", "9", "4", "8.2"]


def test_geo_takes_a_formula_without_condition(geo, archives, study):
    cells = [[f"cell type: {t}", f"dose: {d}"] for t in "ab" for d in ("low", "high") for _ in "12"]
    table = make_count_table([f"GSM{n}" for n in range(1, 9)])
    archives.add_series("GSE1", [{"characteristics_ch1": pair} for pair in cells], {"a.tsv": table})
    status, output = geo("GSE1", "--from", "counts", "--formula", "~ cell_type * dose")
    assert status == 0, output
    assert list(read_rows(study / "samples.tsv")[0])[-2:] == ["cell_type", "dose"]
    assert load_config(study)["formula"] == "~ cell_type * dose"


def test_geo_rejects_unhandled_platforms(geo, archives, study):
    add_four_samples(archives, per_sample=[{}, {"platform_id": "GPL2"}] * 2)
    assert "GPL1 (2), GPL2 (2). Add --batch platform" in geo("GSE1", *DESIGN)[1]
    assert geo("GSE1", *DESIGN, "--batch", "platform")[0] == 0
    assert list(load_rows(study)["batch"]) == ["GPL1", "GPL2"] * 2


def test_geo_rejects_invalid_accessions_and_responses(geo, archives):
    assert "unknown, private or withdrawn" in geo("GSE2")[1]
    assert "not a GEO series accession" in geo("GSM1/../x")[1]
    archives.add_soft("GSE2", b"<html>reCAPTCHA</html>")
    status, output = geo("GSE2")
    assert (status, "web page instead of data" in output) == (1, True)
    archives.add_soft("GSE2", b"")
    assert "does not describe GSE2" in geo("GSE2")[1]


def test_geo_keeps_reserved_characteristics_out_of_design(geo, archives, study):
    odd = ["batch: 1", "Subject ID: x", "dose: 1", "Dose: 2", "no key", "note: =1+1\r\x1b[2J"]
    add_four_samples(
        archives, per_sample=[{"characteristics_ch1": [*odd, f"condition: {c}"]} for c in "aabb"]
    )
    assert geo("GSE1", "--condition", "condition", "--control", "a")[0] == 0
    first = load_rows(study).iloc[0]
    assert not {"batch", "subject"} & set(first.index)
    assert list(first[["geo batch", "dose", "Dose (2)", "characteristic"]]) == [*"112", "no key"]
    assert "\t'=1+1 [2J\t" in (study / "samples.tsv").read_text()


def test_geo_writes_sheet_despite_similar_levels(geo, archives, study):
    add_four_samples(archives, per_sample=[{}, {"characteristics_ch1": "group: A"}, {}, {}])
    status, output = geo("GSE1", *DESIGN)
    assert (status, "differ only in case" in output) == (2, True)
    assert len(read_rows(study / "samples.tsv")) == 4


def test_geo_does_not_overwrite_edited_sheet(geo, archives, study):
    add_four_samples(archives)
    assert geo("GSE1", *DESIGN)[0] == geo("GSE1", *DESIGN)[0] == 0
    (study / "samples.tsv").write_text("mine")
    assert geo("GSE1", *DESIGN)[0] == 2
    assert (study / "samples.tsv").read_text() == "mine"


def test_geo_prefers_ncbi_counts_and_lists_unmatched_samples(geo, archives, study):
    add_four_samples(archives, {"own.tsv.gz": b""}, organism_ch1="Homo sapiens")
    url = f"{hosts.GEO}/rnaseq_counts/GSEnnn/GSE1_raw_counts_GRCh38.p13_NCBI.tsv.gz"
    archives.files[url] = make_count_table(["GSM4", "GSM1", "GSM3", "GSM22"])
    status, output = geo("GSE1", *COUNTS)
    assert status == 2
    assert "matches GSM2 (sample 2)" in output
    assert "match no sample: 'GSM22'" in output
    assert list(load_rows(study)["counts_column"]) == ["GSM1", "", "GSM3", "GSM4"]
    assert load_config(study)["symbols"].endswith("Human.GRCh38.p13.annot.tsv.gz")


def test_geo_requires_counts_option_and_rejects_normalized_tables(geo, archives, study):
    columns = [f"sample.{n}" for n in range(1, 5)]
    both = [f"{column}_{unit}" for column in columns for unit in ("count", "FPKM")]
    add_four_samples(
        archives,
        {"a.tsv.gz": make_count_table(both), "b.tsv.gz": make_count_table(columns, -0.0137)},
    )
    assert "--counts the file that holds raw counts:\n  a.tsv.gz\n" in geo("GSE1", *COUNTS)[1]
    status, output = geo("GSE1", *DESIGN, "--counts", "b.tsv.gz")
    assert (status, study.exists(), "error: b.tsv.gz" in output) == (2, False, True)
    assert geo("GSE1", *DESIGN, "--counts", "a.tsv.gz")[0] == 0
    assert list(load_rows(study)["counts_column"]) == both[::2]


def test_geo_writes_nothing_to_paths_in_archive_names(geo, archives, tmp_path, monkeypatch):
    temporary_directory = tmp_path / "deep" / "scratch"
    temporary_directory.mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(temporary_directory))
    names = ["../GSM1.txt.gz", "../../GSM2_x.txt.gz", f"{tmp_path}/GSM3.txt.gz", "GSM4.txt.gz"]
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name in names:
            member = tarfile.TarInfo(name)
            table = make_count_table(["count"], seed=names.index(name))
            member.size = len(table)
            archive.addfile(member, io.BytesIO(table))
    add_four_samples(archives, {"..%2F..%2FRAW.tar": content.getvalue()})
    status, output = geo("GSE1", *COUNTS)
    assert status == 0, output
    assert list(load_rows(tmp_path / "study")["counts_column"]) == names
    assert load_config(tmp_path / "study")["counts"].startswith(get_series_url("GSE1"))
    assert {path.name for path in tmp_path.iterdir()} == {"cache", "deep", "study"}
    assert list((tmp_path / "deep").rglob("*")) == [temporary_directory]


@pytest.mark.parametrize("lane", [" lane{}", "_L00{}", " (Lane {})", ", technical replicate {}"])
def test_geo_rejects_lanes_as_replicates_and_sums_them_on_request(geo, archives, study, lane):
    samples = [
        {"title": f"{group} mouse{mouse}{lane.format(n)}", "characteristics_ch1": f"group: {group}"}
        for group in "ab"
        for mouse in (1, 2)
        for n in (1, 2)
    ]
    table = make_count_table([f"GSM{n}" for n in range(1, 9)])
    archives.add_series("GSE1", samples, {"counts.tsv.gz": table})
    status, output = geo("GSE1", *COUNTS)
    assert (status, study.exists()) == (2, False)
    assert "Add --sum-by library to sum 8 GEO samples into 4" in output
    assert "the groups in the titles, a (4), b (4)" in geo("GSE1")[1].replace(" mouse", "")
    assert geo("GSE1", *COUNTS, "--sum-by", "library")[0] == 0
    assert list(load_rows(study)["sample"][:3]) == ["a mouse1", "a mouse1", "a mouse2"]


def test_geo_keeps_samples_apart_with_sum_by_gsm(geo, archives, study):
    cells = [[f"group: {group}", f"technical replicate: {n}"] for group in "ab" for n in (1, 2)]
    add_four_samples(archives, per_sample=[{"characteristics_ch1": pair} for pair in cells])
    assert "technical replicates are not independent" in geo("GSE1", *DESIGN)[1]
    assert geo("GSE1", *DESIGN, "--sum-by", "gsm")[0] == 0
    assert load_rows(study)["sample"].nunique() == 4


def test_geo_finds_lanes_and_result_tables_of_gse123753(geo, archives, recorded):
    archives.add_soft("GSE123753", (recorded / "geo" / "GSE123753_family.soft.gz").read_bytes())
    status, output = geo("GSE123753", "--condition", "genotype", "--control", "wild type")
    assert status == 2
    assert "(RNASeq iPSC WT rep1 Lane 3) look like lanes of one library" in output
    assert "_gene_statistics.csv.gz" in geo("GSE123753")[1]


@pytest.mark.parametrize(
    ("titles", "conditions"),
    [
        (["WT_rep1", "WT_rep2", "KO_rep1", "KO_rep2"], ["WT", "KO"]),
        (
            ["Day 0, replicate 1", "Day 0, replicate 2", "Day 7 Rep1", "Day 7 Rep2"],
            ["Day 0", "Day 7"],
        ),
        (["YNG GV - 1", "YNG GV - 2", "YNG MII - 1", "YNG MII - 2"], ["YNG GV", "YNG MII"]),
        (["mock_A", "mock_B", "virus_A", "virus_B"], ["mock", "virus"]),
        (["S1", "S2", "S3", "S4"], None),
        (["WT_rep1", "WT_rep2", "KO_rep1", "input"], None),
    ],
)
def test_geo_suggests_only_a_title_pattern_that_works(geo, archives, study, titles, conditions):
    add_four_samples(archives, per_sample=[{"title": title} for title in titles])
    commands = [line for line in geo("GSE1")[1].splitlines() if "--title-pattern '" in line]
    assert len(commands) == bool(conditions)
    for command in commands:
        assert geo("GSE1", *shlex.split(command)[4:-1], conditions[0])[0] == 0
        assert list(load_rows(study)["condition"].unique()) == conditions


def test_geo_points_out_result_tables_and_does_not_take_them_for_counts(geo, archives, study):
    results = ["GSE1_DESeq2_results.csv.gz", "GSE1_KO_vs_WT.xlsx", "GSE1_gene_exp.diff.gz"]
    files = dict.fromkeys([*results, "GSE1_KO_vs_WT.bw", "GSE1_fpkm.txt.gz"], b"unused")
    files["GSE1_KO_vs_WT_raw_counts.txt.gz"] = make_count_table([f"GSM{n}" for n in range(1, 5)])
    add_four_samples(archives, files)
    status, output = geo("GSE1", *COUNTS)
    assert status == 0, output
    lines = [line for line in output.splitlines() if "--published-results" in line]
    assert [line.rpartition("/")[2] for line in lines] == results


def test_geo_checks_members_of_raw_tar_before_download(geo, archives):
    files = [{"supplementary_file_1": f"ftp://host/GSM{n}.bigWig"} for n in range(1, 5)]
    add_four_samples(archives, {"GSE1_RAW.tar": b"unused"}, files)
    assert "holds no raw counts, only 'GSM1.bigWig'" in geo("GSE1", *COUNTS)[1]
    archives.files[f"{get_series_url('GSE1')}/suppl/filelist.txt"] = (
        b"#Archive/File\tName\tTime\tSize\tType\nArchive\tGSE1_RAW.tar\t.\t3000000900\tTAR\n"
        b"File\tGSM1.bigWig\t.\t3000000000\tBIGWIG\nFile\tGSM1.txt.gz\t.\t900\tTXT\n"
    )
    assert "holds 3.0 GB of files that are not counts" in geo("GSE1", *COUNTS)[1]
    assert not archives.find_requests("_RAW.tar")


def make_samples(titles):
    return [Sample(f"GSM{n}", {"title": [title]}) for n, title in enumerate(titles)]


@pytest.mark.parametrize(
    ("titles", "columns", "expected"),
    [
        (["K1_2", "K4_2"], ["Sample_K4-2", "Sample_PDM_K1_2"], {0: 1, 1: 0}),
        (["WT 1", "WT 10"], ["s_WT_10"], {1: 0}),
        (["CD4+ 1", "CD4- 1"], ["CD4..1", "CD4..1.1"], {}),
        (["KO 1", "KO 1 drug"], ["s_KO_1_drug"], {}),
        (["KO 1", "KO 1 drug"], ["KO_1_drug"], {1: 0}),
        (["1", "2"], ["lane_1", "lane_2"], {}),
        (["liver [A7]", "lung [B2]"], ["B2", "A7"], {0: 1, 1: 0}),
    ],
)
def test_match_columns_accepts_only_unique_matches(titles, columns, expected):
    matched = match_columns(make_samples(titles), columns)
    assert matched == {f"GSM{sample}": columns[index] for sample, index in expected.items()}


@given(st.permutations([f"{group}_{n}" for group in ("WT", "KO", "dKO") for n in (1, 2, 11, 12)]))
def test_match_columns_is_independent_of_order(titles):
    columns = sorted(f"Sample.{title}.bam" for title in titles)
    matched = match_columns(make_samples(titles), columns)
    assert matched == {f"GSM{n}": f"Sample.{title}.bam" for n, title in enumerate(titles)}
