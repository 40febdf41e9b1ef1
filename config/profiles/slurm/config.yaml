# SLURM. The account and partition come from READS2DE_ACCOUNT and READS2DE_PARTITION, if set.
__use_yte__: true
__definitions__:
  - import os
  - from reads2de.workflow.slurm import select_status_command

executor: slurm
jobs: 100
# Without this, the submitting host's CPU count would cap the threads of every job.
cores: 1024
local-cores: 4
scheduler: greedy
rerun-incomplete: true
keep-going: true
latency-wait: 60
slurm-status-command: ?select_status_command()
slurm-init-seconds-before-status-checks: 10
slurm-logdir: logs/slurm
default-resources:
  mem_mb: 2000
  ?if os.environ.get("READS2DE_ACCOUNT"):
    slurm_account: ?repr(os.environ["READS2DE_ACCOUNT"])
  ?if os.environ.get("READS2DE_PARTITION"):
    slurm_partition: ?repr(os.environ["READS2DE_PARTITION"])
