import argparse

from reads2de.archives.reads import describe_volume, measure_downloads
from reads2de.study.preflight.archived_reads import check_archived_runs
from reads2de.workflow.jobs import log_job

parser = argparse.ArgumentParser()
parser.add_argument("runs", nargs="+")
parser.add_argument("--accepted", nargs="*", default=[], help="runs whose reads are not checked")
args = parser.parse_args()

with log_job("fetch_plan"):
    print(f"Reads: {describe_volume(measure_downloads(args.runs))}.")
    check_archived_runs(run for run in args.runs if run not in args.accepted)
