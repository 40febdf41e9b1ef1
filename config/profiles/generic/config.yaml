# SGE, PBS, LSF or SLURM, as READS2DE_SCHEDULER says (sge, pbs, torque, lsf, slurm).
__use_yte__: true
__definitions__:
  - from reads2de.layout import WORKFLOW_ROOT
__variables__:
  # Absolute, because Snakemake runs these commands from the study's directory.
  profile_directory: ?WORKFLOW_ROOT / "config/profiles/generic"

executor: cluster-generic
cluster-generic-submit-cmd: ?f"{profile_directory}/submit.sh"
cluster-generic-status-cmd: ?f"{profile_directory}/status.sh"
cluster-generic-cancel-cmd: ?f"{profile_directory}/cancel.sh"
jobs: 100
# Without this, the submitting host's CPU count would cap the threads of every job.
cores: 1024
local-cores: 4
scheduler: greedy
rerun-incomplete: true
keep-going: true
latency-wait: 60
max-status-checks-per-second: 2
