"""Match the columns of a submitter's count table to GEO samples."""

import re
from collections.abc import Collection, Sequence

from reads2de.archives.soft import Sample
from reads2de.inputs.matching import CONTAINED, EXACT, SAME_TOKENS, match_uniquely


def match_columns(samples: Collection[Sample], columns: Sequence[str]) -> dict[str, str]:
    """Map GSM -> column, trying the most specific names first.

    A match must be unique on both sides, so `samples` must be the complete series: otherwise the
    column of an unselected sample could be matched to a sample with a similar name.
    """
    accessions = {sample.accession: [sample.accession, *sample.experiments] for sample in samples}
    titles = {sample.accession: sample.get_values("title") for sample in samples}
    aliases = {sample.accession: _list_aliases(sample) for sample in samples}
    distinctive_titles = {
        gsm: [title for title in names if len(title) > 2 and re.search(r"[^\W\d_]", title)]
        for gsm, names in titles.items()
    }
    passes = [
        (accessions, CONTAINED),
        (titles, EXACT),
        (titles, SAME_TOKENS),
        (aliases, SAME_TOKENS),
        (distinctive_titles, CONTAINED),
    ]
    return match_uniquely(columns, passes)


def _list_aliases(sample: Sample) -> list[str]:
    described = [
        re.sub(r"(?i)^(library|column|sample) name: ", "", line)
        for line in sample.get_values("description")
    ]
    bracketed = re.findall(r"\[([^\]]+)\]$", sample.get_text("title"))
    return [name for name in described + bracketed if not name.isdigit()]
