"""A worker process: runs each pickled (study, job) from standard input, and confirms it."""

import os
import pickle
import sys

from reads2de.workflow.analysis_jobs import run_analysis_job
from reads2de.workflow.jobs import run_job

with os.fdopen(0, "rb") as requests, os.fdopen(int(sys.argv[1]), "wb", buffering=0) as replies:
    while requests.peek():
        study, job = pickle.load(requests)
        with run_job(job):
            run_analysis_job(study, job)
        replies.write(b"\n")
