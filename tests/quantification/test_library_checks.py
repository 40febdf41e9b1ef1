import random
from contextlib import closing

import pytest

from reads2de.core.errors import InputError
from reads2de.quantification.batch import BASES, make_batch
from reads2de.quantification.fastq import read_batches
from reads2de.quantification.library_checks import check_library_type
from reads2de.quantification.trimming import ADAPTERS, detect_adapter, trim_batch


def generate_bases(length, count=100):
    rng = random.Random(length)
    return ["".join(rng.choices("ACGT", k=length)) for _ in range(count)]


def read_first_batch(paths):
    with closing(read_batches(paths)) as batches:
        return next(batches)


def concatenate_mates(batch):
    first, second = (reads.list_texts(BASES) for reads in batch.mates)
    return make_batch([a + b for a, b in zip(first, second, strict=True)])


@pytest.mark.parametrize(
    ("mates", "message"),
    [
        ((generate_bases(16), generate_bases(50)), "read 1 .* only 16 bases"),
        ((generate_bases(28), generate_bases(90)), "read 1 .* only 28 bases"),
        ((generate_bases(60), generate_bases(14)), "read 2 .* only 14 bases"),
        ((generate_bases(8),), "read 1 .* only 8 bases"),
        (([b + "T" * 30 + b for b in generate_bases(28)], generate_bases(86)), "poly-T"),
    ],
)
def test_check_library_type_rejects_barcode_read(mates, message):
    with pytest.raises(InputError, match=message):
        check_library_type(make_batch(*mates), "run")


@pytest.mark.parametrize(("read_length", "fragment_mean"), [(36, 200), (50, 250), (100, 170)])
def test_check_library_type_rejects_only_concatenated_mates(
    reference, tmp_path, read_length, fragment_mean
):
    library = {"read_length": read_length, "fragment_mean": fragment_mean}
    batch = read_first_batch(reference.write_reads(tmp_path, 40, **library))
    check_library_type(batch, "run")
    single = batch.mates[0].list_texts(BASES)
    check_library_type(make_batch(single), "run")
    check_library_type(make_batch([b[:53] + "NNN" + b[56:] for b in single]), "run")
    with pytest.raises(InputError, match=f"two mates of {read_length} bases"):
        check_library_type(concatenate_mates(batch), "run")


@pytest.mark.parametrize("study", ["arabidopsis", "human"])
def test_check_library_type_classifies_real_reads(public_data, study):
    first = sorted((public_data / "reads" / study).glob("*1.fastq.gz"))[0]
    batch = read_first_batch([first, first.with_name(first.name.replace("1.fastq", "2.fastq"))])
    check_library_type(batch, "run")
    check_library_type(read_first_batch([first]), "run")
    with pytest.raises(InputError, match="concatenated"):
        check_library_type(concatenate_mates(batch), "run")


@pytest.mark.parametrize("kit", list(ADAPTERS))
def test_each_kit_is_detected_and_trimmed_from_both_mates(kit):
    inserts = [bases + "ACAC" for bases in generate_bases(30)]
    batch = make_batch(
        *([bases + adapter for bases in inserts[:5]] + inserts[5:] for adapter in ADAPTERS[kit])
    )
    adapter = detect_adapter([batch])
    assert (adapter.kit, adapter.fraction) == (kit, 0.05)
    assert [reads.list_texts(BASES) for reads in trim_batch(batch, kit).mates] == [inserts] * 2
