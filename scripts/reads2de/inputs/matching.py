"""Match samples by name to candidates: the columns of a count table, or files."""

import logging
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from reads2de.core.errors import InputError
from reads2de.core.formatting import find_closest_match, format_values, quote_value
from reads2de.inputs.sheet import SampleSheet

logger = logging.getLogger(__name__)

NORMALIZED_UNIT = re.compile(
    r"(?<![a-z])(tpm|fpkm|rpkm|(?:log2?)?cpm|rlog|vst|log2|(?<!non.)normali[sz]ed)s?(?![a-z0-9])",
    re.I,
)
# What aligners and counters append to a sample's name.
_TOOL_SUFFIX = re.compile(
    r"(?:[._-](?:gz|bam|sam|cram|txt|tsv|csv|tab|out|sf|sorted|sort|markdup|dedup|genes|results"
    r"|raw|counts?|htseq|quant|featurecounts|isoforms|abundance|salmon|kallisto|rsem)"
    r"|[._-]?(?:Aligned|sortedByCoord|ReadsPerGene))\Z",
    re.I,
)
_COLUMN_SUFFIX = re.compile(
    r"/?(?: reads)? \([\d.e+]+ total\)\Z"  # HOMER
    r"|(?: \([GT]E\))? - Total (?:counts|gene reads)\Z",  # CLC Genomics Workbench
    re.I,
)

type Aliases = Mapping[str, Iterable[str]]  # the alternative names of each sample


@dataclass(frozen=True)
class MatchRule:
    """A name matches a candidate if its key is one of the candidate's keys."""

    make_name_key: Callable[[str], Hashable]
    list_candidate_keys: Callable[[str], Iterable[Hashable]]
    is_ranked: bool = True  # only the first key that matches any name counts

    def find_matches(self, aliases: Aliases, candidates: Mapping[int, str]) -> dict[str, list[int]]:
        """Return the candidate indices of each sample that matches any."""
        owners = defaultdict(list)
        for sample, names in aliases.items():
            for key in filter(None, map(self.make_name_key, names)):
                owners[key].append(sample)
        matches = defaultdict(list)
        for index, text in candidates.items() if owners else ():
            groups = [owners[key] for key in self.list_candidate_keys(text) if key in owners]
            groups = groups[:1] if self.is_ranked else groups
            for sample in {sample for group in groups for sample in group}:
                matches[sample].append(index)
        return matches


def _list_stems(text: str) -> list[str]:
    """List a path, then its name and its directories, with one more suffix removed each time."""
    *directories, name = re.split(r"[/\\]", path := _COLUMN_SUFFIX.sub("", text))
    stems = _strip_suffixes(name)
    if len(stems) == 1 and path == text:  # not a path: a slash is part of a label such as CR/PR
        return [text]
    return [text, *stems, *(stem for part in directories[::-1] for stem in _strip_suffixes(part))]


def _strip_suffixes(name: str) -> list[str]:
    suffix = _TOOL_SUFFIX.search(name, max(0, len(name) - 16))
    return (
        [name, *_strip_suffixes(name[: suffix.start()])] if suffix and len(name) < 300 else [name]
    )


def _fold_name(text: str) -> str:
    return re.sub(r"[-_. ]", ".", unicodedata.normalize("NFKC", text).casefold())


def _split_replicate(text: str) -> tuple[str, ...] | None:
    """Return ("wt", "1") for each of wt1, wt_1, wt_R1 and WT_rep1."""
    match = re.fullmatch(r"(.*?\D)(?:\.(?:rep|r)?\.?)?(\d+)", _fold_name(text[:300]))
    return match.groups() if match else None


def _make_r_name(name: str) -> str:
    """Rewrite a header as R's read.table does."""
    return re.sub(r"\W", ".", name if re.match(r"[^\W\d_]|\.\D", name) else "X" + name)


def _list_prefixes(text: str) -> list[str]:
    """List the leading tokens of a name, longest first: wt.1 for GSM12_WT_1_L002.txt."""
    stem = _fold_name(_list_stems(text[:300])[:2][-1])
    return [
        start[: boundary.start()]
        for start in dict.fromkeys([re.sub(r"^gsm\d+\.", "", stem), stem])
        for boundary in reversed(list(re.finditer(r"\.|\Z", start)))
    ]


def _split_tokens(text: str) -> tuple[str, ...]:
    """R and spreadsheets rewrite punctuation, and R puts an X before a leading digit."""
    return tuple(re.findall(r"[^\W_]+", re.sub(r"^X(?=[0-9])", "", text).casefold()))


def _list_token_ranges(text: str) -> list[tuple[str, ...]]:
    tokens = _split_tokens(text[:300])
    return [tokens[start:end] for end in range(len(tokens) + 1) for start in range(end)]


EXACT = MatchRule(str, lambda text: [text])
SAME_TOKENS = MatchRule(_split_tokens, lambda text: [_split_tokens(text)])
CONTAINED = MatchRule(_split_tokens, _list_token_ranges, is_ranked=False)
_STEM_RULES = (
    MatchRule(str, _list_stems),
    MatchRule(_make_r_name, _list_stems),
    MatchRule(_fold_name, lambda text: map(_fold_name, _list_stems(text))),
)
_LOOSE_RULES = (
    MatchRule(_split_replicate, lambda text: map(_split_replicate, _list_stems(text))),
    MatchRule(_fold_name, _list_prefixes),
)


def match_uniquely(
    candidates: Sequence[str], rules: Iterable[tuple[Aliases, MatchRule]]
) -> dict[str, str]:
    """Map samples to candidates by `rules` in order, accepting only one-to-one matches."""
    unmatched = dict(enumerate(dict.fromkeys(candidates)))
    matched: dict[str, str] = {}
    for aliases, rule in rules:
        matches = rule.find_matches(aliases, unmatched)
        claims = Counter(index for indices in matches.values() for index in indices)
        for sample in aliases.keys() - matched.keys():
            if [claims[index] for index in matches.get(sample, ())] == [1]:
                matched[sample] = unmatched.pop(matches[sample][0])
    return matched


def match_sheet_names(sheet: SampleSheet, candidates: Sequence[str]) -> dict[str, list[int]]:
    """Return, for each of the sheet's count names that matches, its best candidates' indices."""
    # Excluded samples take part, so that their columns do not go to a sample of a similar name.
    pairs = zip(
        sheet.rows.get("counts_column", sheet.rows["sample"]), sheet.rows["sample"], strict=True
    )
    names = [column or sample for column, sample in pairs]
    matches: dict[str, list[int]] = {}

    def apply_rule(rule: MatchRule, indices: Iterable[int]) -> None:
        claimed = {index for claims in matches.values() for index in claims}
        aliases = {name: [name] for name in names if name not in matches}
        matches.update(
            rule.find_matches(aliases, {i: candidates[i] for i in indices if i not in claimed})
        )

    all_indices = [index for index, text in enumerate(candidates) if text]
    apply_rule(EXACT, all_indices)
    # Beside exact matches, a longer name is another sample.
    rules = _STEM_RULES if matches else _STEM_RULES + _LOOSE_RULES
    # A table may hold FPKM beside its counts. Those columns are matched only if no others are.
    raw_indices = [index for index in all_indices if not NORMALIZED_UNIT.search(candidates[index])]
    for indices in (raw_indices, all_indices)[any(map(NORMALIZED_UNIT.search, names)) :]:
        for rule in rules:
            apply_rule(rule, indices)
        if matches:
            break
    included = {run.count_name for run in sheet.runs}
    return {name: indices for name, indices in matches.items() if name in included}


def join_samples(
    sheet: SampleSheet, candidates: Sequence[str], label: str, noun: str
) -> dict[str, dict[str, int]]:
    """Return sample -> count name -> candidate index. `noun` is "column" or "file"."""
    matches = match_sheet_names(sheet, candidates)
    pairs = list(dict.fromkeys((run.sample, run.count_name) for run in sheet.runs))
    hint = f"Give each sample's exact {noun} name in a sheet column 'counts_column'"
    errors = []
    if missing := [name for _, name in pairs if name not in matches]:
        claimed = {index for indices in matches.values() for index in indices}
        unmatched = [text for index, text in enumerate(candidates) if text and index not in claimed]
        closest = find_closest_match(missing[0], unmatched[:2000])
        errors.append(
            f"{label} has no {noun} for {format_values(missing, None)} of {sheet.label}. "
            + (f"Its unmatched {noun}s are {format_values(unmatched, 50)}. " if unmatched else "")
            + (f"Is {quote_value(missing[0])} its {quote_value(closest)}? " if closest else "")
            + f"{hint}, or remove the sample from the sheet."
        )
    joined: dict[str, dict[str, int]] = defaultdict(dict)
    owners = defaultdict(list)
    for sample, name in pairs:
        if len(indices := matches.get(name, [])) > 1:
            errors.append(
                f"{label}: {quote_value(name)} matches more than one {noun} "
                f"({format_values(candidates[i] for i in indices)}). {hint}, and make it unique."
            )
        elif indices:
            joined[sample][name] = indices[0]
            owners[indices[0]].append(sample)
    errors += [
        f"{label}: {quote_value(candidates[i])} matches each of {format_values(samples)}. {hint}."
        for i, samples in owners.items()
        if len(samples) > 1
    ]
    if errors:
        raise InputError(*errors)
    if inexact := [
        f"{quote_value(name)} is {quote_value(candidate)}"
        for _, name in pairs
        if (candidate := candidates[matches[name][0]]) != name
    ]:
        omitted = f" and likewise {len(inexact) - 12} more" if len(inexact) > 12 else ""
        logger.info("In %s, %s%s.", label, ", ".join(inexact[:12]), omitted)
    return dict(joined)
