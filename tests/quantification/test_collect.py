from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reads2de.core.errors import InputError
from reads2de.core.strandedness import StrandBias, select_strandedness
from reads2de.quantification.collect import collect_counts
from reads2de.quantification.run_counts import RunCounts
from reads2de.simulate.genome import Gene, Genome
from support.alignment import Reference, make_run


def make_counts(forward, reverse, intergenic=0, unaligned=0):
    """A run on one gene."""
    assigned = np.array([[forward + reverse], [forward], [reverse]])
    unassigned = np.array(
        [[intergenic + other, 0, 0, unaligned, 0, 0] for other in (0, reverse, forward)]
    )
    return RunCounts(gene_counts=assigned, unassigned_counts=unassigned, layout="single")


@pytest.mark.slow
def test_collect_counts_infers_strandedness_with_antisense_overlaps(reference, tmp_path):
    genes = reference.genome.genes[:20]
    opposite = {"+": "-", "-": "+"}
    antisense = [Gene(f"Z{g.identifier}", "", g.contig, opposite[g.strand], g.exons) for g in genes]
    compact = Reference.write(Genome(reference.genome.contigs, genes + antisense[:16]), tmp_path)
    runs = []
    for strandedness in ("yes", "reverse", "no"):
        reads = compact.write_reads(
            tmp_path, [60] * 20 + [0] * 16, mates=1, strandedness=strandedness
        )
        runs.append((make_run(strandedness), compact.quantify(reads)))
    genes = [gene.identifier for gene in compact.genome.genes]
    counts, quality, _, _ = astuple(collect_counts(runs[:2], genes, ()))
    assert quality["strandedness"].tolist() == ["yes", "reverse"]
    assert counts.iloc[:20].to_numpy().min() >= 55
    fractions = [counts.strand_bias.forward_fraction for _, counts in runs]
    assert fractions == pytest.approx([0.98, 0.02, 0.5], abs=0.08)


def test_collect_counts_sums_runs_by_sample():
    runs = [
        (make_run("007"), make_counts(990, 10)),
        (make_run("NA"), make_counts(5, 520)),
        (make_run("007", row=4), make_counts(20, 700)),
    ]
    counts, quality, _, _ = astuple(collect_counts(runs, ["g"], ()))
    assert counts.loc["g"].to_dict() == {"007": 1690, "NA": 520}
    assert quality[["fragments", "assigned", "no_feature"]].iloc[2].tolist() == [720, 700, 20]


@pytest.mark.parametrize(
    ("stated", "source"), [(None, "mixed study"), ("reverse", "mixed study"), ("no", "sheet")]
)
def test_collect_counts_counts_mixed_study_as_unstranded(caplog, stated, source):
    """With 10% antisense expression, two rules would give 900 against 1000."""
    runs = [(make_run("a", stated), make_counts(100, 900)), (make_run("b"), make_counts(500, 500))]
    counts, quality, _, _ = astuple(collect_counts(runs, ["g"], ()))
    assert counts.loc["g"].tolist() == [1000, 1000]
    assert quality["strandedness_source"].tolist() == [source, "inferred"]
    assert ("all are counted as unstranded" in caplog.text) == (stated != "no")


def test_collect_counts_rejects_copied_run_unless_accepted():
    original = replace(make_counts(0, 0), gene_counts=np.full((3, 30), 9))
    runs = [(make_run("a"), original), (make_run("b", row=3), original)]
    genes = [f"g{number}" for number in range(30)]
    with pytest.raises(
        InputError, match="'b': row 3 has exactly the counts of sample 'a' in row 2"
    ):
        collect_counts(runs, genes, ())
    assert collect_counts(runs, genes, ["b"]).counts.shape == (30, 2)


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([(0, 0)], ("no", "inferred")),
        ([(3, 0)], ("no", "inferred")),
        ([(0, 15)], ("reverse", "inferred")),
        ([(7000, 3000)], ("no", "inferred")),
        ([(0, 3), (10, 900)], ("reverse", "other runs")),
        ([(3000, 7000), (10, 900)], ("reverse", "other runs")),
        ([(9, 1), (480, 500)], ("no", "other runs")),
        ([(79_000, 21_000), (81_000, 19_000)], ("yes", "other runs")),
        ([(40, 0), (10, 900)], ("yes", "inferred")),
        ([(500, 500), (10, 900)], ("no", "inferred")),
    ],
)
def test_select_strandedness_resolves_ambiguous_run_by_majority(runs, expected):
    samples = [str(number) for number in range(len(runs))]
    assert (
        select_strandedness([StrandBias(*run) for run in runs], samples, [None] * len(runs))[0]
        == expected
    )


def test_select_strandedness_prefers_same_sample():
    runs = [
        StrandBias(1, 1),
        StrandBias(900, 9),
        StrandBias(9, 900),
        StrandBias(9, 900),
    ]
    assert select_strandedness(runs, "aabc", [None] * 4)[0] == ("yes", "other runs")


@given(st.integers(0, 10**9), st.integers(0, 10**9))
def test_infer_value_is_plausible_and_symmetric(forward, reverse):
    bias, mirrored = StrandBias(forward, reverse), StrandBias(reverse, forward)
    assert bias.infer_value() in bias.get_plausible_values()
    assert (
        mirrored.infer_value()
        == {"no": "no", "yes": "reverse", "reverse": "yes"}[bias.infer_value()]
    )


def test_collect_counts_rejects_all_failed_samples_unless_accepted():
    runs = [
        *((make_run(f"good{n}", "reverse"), make_counts(1000, 99_000)) for n in range(5)),
        (make_run("wrong strand", "yes", row=9), make_counts(1000, 99_000)),
        (make_run("wrong species"), make_counts(10, 4490, unaligned=995_500)),
        (make_run("genomic"), make_counts(40, 3960, intergenic=996_000)),
        (make_run("shallow"), make_counts(1, 200)),
    ]
    with pytest.raises(InputError) as caught:
        collect_counts(runs, ["g"], ())
    expected = [
        "'wrong strand': row 9 of the sheet calls it forward-stranded, but its reads look reverse",
        "'wrong species': only 4,500 of its 1,000,000 fragments aligned",
        "'genomic': only 3,960 of its 1,000,000 fragments were assigned",
        "'shallow': only 200 fragments were assigned",
    ]
    for message, start in zip(caught.value.args, expected, strict=True):
        assert start in message
        assert "`exclude_samples`" in message and "`accept_samples`" in message
    counts, quality, _, _ = astuple(
        collect_counts(runs, ["g"], [run.sample for run, _ in runs[5:]])
    )
    assert counts.loc["g", "wrong strand"] == 1000
    assert quality["strandedness_source"].tolist()[5:7] == ["sheet", "inferred"]


def test_collect_counts_keeps_stated_strandedness_with_few_reads():
    counts, _, _, _ = astuple(
        collect_counts([(make_run("a", "yes"), make_counts(2, 3))], ["g"], ())
    )
    assert counts.loc["g", "a"] == 2


def test_collect_counts_rejects_study_without_alignments():
    with pytest.raises(InputError, match="only 0 of its 0 fragments aligned"):
        collect_counts([(make_run("a"), make_counts(0, 0))], ["g"], ())
