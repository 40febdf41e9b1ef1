"""After random user actions, a successful run gives the results of a fresh run.

READS2DE_TEST_SEQUENCES sets the number of sequences.
"""

import contextlib
import os
import random
import shutil
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pytest

from reads2de.core.files import compute_digest
from support.studies import (
    build_once,
    copy_inputs,
    kill_process_tree,
    read_contents,
    read_tables,
    replace_text,
    run_reads2de,
    set_config,
    start_run,
)

SEQUENCE_COUNT = int(os.environ.get("READS2DE_TEST_SEQUENCES", 2))
# Each input has two states, so that sequences share their fresh runs.
CONFIG_EDITS = {
    "statistics": ({"fdr": 0.05, "normalization": "tmm"}, {"fdr": 0.2, "normalization": "median"}),
    "alignment": ({"trim": "auto"}, {"trim": "always"}),
}


@dataclass
class User:
    study: Path
    rng: random.Random
    changed_inputs: set[str] = field(default_factory=set)
    contents_to_keep: set[bytes] = field(default_factory=set)

    def toggle_input(self, name):
        self.changed_inputs ^= {name}
        return name in self.changed_inputs

    def edit_config(self):
        name = self.rng.choice(list(CONFIG_EDITS))
        set_config(self.study, **CONFIG_EDITS[name][self.toggle_input(name)])

    def edit_sheet(self):
        rows = ["h2\thigh", "x2\tcontrol"]
        replace_text(self.study / "samples.tsv", *rows[:: 1 if self.toggle_input("sheet") else -1])

    def replace_fastq(self):
        self.toggle_input("fastq")
        reads = self.study / "reads"
        current, other = reads / "high_dose_3.fastq", reads / "low_dose_3.fastq"
        mtime = self.rng.choice([1e9, current.stat().st_mtime, time.time()])
        content = current.read_bytes()
        current.write_bytes(other.read_bytes())
        other.write_bytes(content)
        os.utime(current, (mtime, mtime))

    def kill_run(self):
        process = start_run(self.study)
        for _ in range(self.rng.randint(1, 6)):
            process.stderr.readline()
        time.sleep(self.rng.uniform(0, 0.5))
        kill_process_tree(process)

    def kill_job(self):
        process = start_run(self.study, "--", "--retries", "0")
        deadline = time.monotonic() + self.rng.uniform(0, 4)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                descendants = psutil.Process(process.pid).children(recursive=True)
                jobs = [job for job in descendants if "".join(job.cmdline()[2:3]).endswith(".py")]
                if jobs and time.monotonic() > deadline:
                    jobs[0].kill()
                    break
            time.sleep(0.1)
        process.communicate()

    def delete_file(self):
        if path := self.select_file():
            self.contents_to_keep.discard(path.read_bytes())
            path.unlink()

    def edit_file(self):
        if path := self.select_file():
            content = path.read_bytes()
            self.contents_to_keep.discard(content)
            status = path.stat()
            path.write_bytes(edited := content[: len(content) // 2] + self.rng.randbytes(8))
            os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
            if "results" in path.relative_to(self.study).parts and not path.name.startswith("."):
                self.contents_to_keep.add(edited)

    def delete_directory(self):
        names = ["work", "work/records", "work/stages", "work/annotation", "logs", ".snakemake"]
        shutil.rmtree(self.study / self.rng.choice(names), ignore_errors=True)

    def move_study(self):
        self.study = self.study.rename(f"{self.study}-moved")

    def select_file(self):
        pattern = self.rng.choice(["work/**/*", "results/*", "results/de/*"])
        files = sorted(path for path in self.study.glob(pattern) if path.is_file())
        return self.rng.choice(files) if files else None


INPUT_ACTIONS = [User.edit_config, User.edit_sheet, User.replace_fastq]
ACTIONS = [*INPUT_ACTIONS, User.kill_run, User.kill_job, User.delete_directory, User.move_study]
ACTIONS += [User.delete_file, User.edit_file] * 2


def read_outputs(study):
    return read_tables(study) | {"methods": (study / "results" / "methods.txt").read_bytes()}


def run_fresh_copy(user, tmp_path_factory):
    def build(directory):
        run_reads2de("run", copy_inputs(user.study, directory))

    name = f"fresh-{compute_digest(sorted(user.changed_inputs))}"
    return build_once(tmp_path_factory, name, build)


@pytest.mark.parametrize("seed", range(SEQUENCE_COUNT))
def test_results_equal_those_of_fresh_run(finished_study, tmp_path_factory, seed):
    user = User(finished_study, random.Random(seed))
    for _ in range(user.rng.choice([1, 1, 2])):
        for action in [user.rng.choice(INPUT_ACTIONS), *user.rng.choices(ACTIONS, k=4)][seed % 2 :]:
            print(action.__name__)
            action(user)
        run_reads2de("run", user.study)
        assert read_outputs(user.study) == read_outputs(run_fresh_copy(user, tmp_path_factory))
        assert user.contents_to_keep <= set(read_contents(user.study / "results").values())
