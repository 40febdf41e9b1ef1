"""The choice of status command for the SLURM profile."""

import re
import subprocess
import sys

# The executor plugin polls at intervals of up to 180 seconds, and waits forever for a job that
# left squeue's list between two polls.
_MIN_JOB_AGE_SECONDS = 240


def select_status_command() -> str:
    """Return sacct if the cluster has an accounting database, else squeue if that is reliable."""
    try:
        config = subprocess.check_output(["scontrol", "show", "config"], text=True)
    except OSError, subprocess.CalledProcessError:
        return "squeue"  # the plugin reports that SLURM is unavailable
    if re.search(r"^AccountingStorageType\s*= \S*slurmdbd", config, re.MULTILINE):
        return "sacct"
    match = re.search(r"^MinJobAge\s*= (\d+)", config, re.MULTILINE)
    if match and 0 < int(match[1]) < _MIN_JOB_AGE_SECONDS:
        sys.exit(
            f"reads2de: error: This cluster has no accounting database and its MinJobAge is "
            f"{match[1]} seconds, so the slurm profile could miss the end of a job. Use "
            "--profile generic with READS2DE_SCHEDULER=slurm."
        )
    return "squeue"
