"""A study: its config and sample sheet, and the runs and files that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from reads2de.analysis.inputs import Analysis, prepare_analysis
from reads2de.archives.references import get_reference_sources
from reads2de.config.model import Config, Source
from reads2de.config.sources import list_analysis_sources, localize_sources
from reads2de.core.files import compute_digest
from reads2de.inputs.sheet import Run, SampleSheet
from reads2de.study.paths import READS, get_download_path, sanitize_name


def get_run_key(run: Run) -> str:
    """Return a run's name in work/. It depends on no label, so relabelling recomputes nothing."""
    files = get_run_files(run)
    if not files:
        return str(run.accession)
    return f"{sanitize_name(files[0].name.split('.')[0])}-{compute_digest(files)[:8]}"


def get_run_files(run: Run) -> list[Path]:
    return [run.bam] if run.bam else list(run.fastq)


run_files = get_run_files


def get_read_paths(run: Run) -> list[Path]:
    """Return a run's own files, or the directory into which it is downloaded."""
    return get_run_files(run) or [READS / get_run_key(run)]


def get_local_path(source: Source) -> Path:
    """Return where a source is, or will be once downloaded."""
    return source if isinstance(source, Path) else get_download_path(source)


@dataclass(frozen=True)
class Study:
    config: Config
    sheet: SampleSheet

    @cached_property
    def analysis(self) -> Analysis:
        return prepare_analysis(self.sheet.samples, self.config)

    @property
    def design(self):  # type: ignore[no-untyped-def]
        return self.analysis.design

    @property
    def methods(self) -> list[str]:
        return self.analysis.methods

    @property
    def local_config(self) -> Config:
        """The config with the local path of each analysis source."""
        return localize_sources(self.config, get_local_path)

    @property
    def starts_from_counts(self) -> bool:
        return self.config.counts is not None or all(run.counts for run in self.sheet.runs)

    @cached_property
    def runs(self) -> dict[str, Run]:
        """The sequencing runs to count, by key, in the sheet's order."""
        return {} if self.starts_from_counts else {get_run_key(run): run for run in self.sheet.runs}

    @cached_property
    def aligned_runs(self) -> list[str]:
        return [key for key, run in self.runs.items() if not run.bam]

    @cached_property
    def data_sources(self) -> dict[str, Source]:
        """Those of `counts`, `tx2gene`, `annotation` and `genome` that the study uses."""
        config = self.config
        sources = {"counts": config.counts}
        if self.starts_from_counts:
            sources["tx2gene"] = config.tx2gene or config.annotation
        else:
            named = get_reference_sources(config.reference) if config.reference else (None, None)
            needs_genome = self.aligned_runs and not config.index
            sources["annotation"] = config.annotation or named[1]
            sources["genome"] = config.genome or (named[0] if needs_genome else None)
        return {key: source for key, source in sources.items() if source}

    @cached_property
    def sources(self) -> list[Source]:
        sources = [*self.data_sources.values(), *list_analysis_sources(self.config)]
        return list(dict.fromkeys(sources))

    @property
    def count_files(self) -> list[Path]:
        """The per-sample count files that the sheet lists, if they are used."""
        return [] if self.config.counts else [run.counts for run in self.sheet.runs if run.counts]

    def get_data_path(self, key: str) -> Path | None:
        """Return the local path of one of `data_sources`."""
        return get_local_path(self.data_sources[key]) if key in self.data_sources else None
