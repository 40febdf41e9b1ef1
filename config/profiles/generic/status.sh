#!/usr/bin/env bash
# Print a job's status for Snakemake: running, success or failed. A job that has left the queue is
# reported as a success: outputs are written atomically, so Snakemake then detects a failure itself.
set -uo pipefail
job_id=$1

# bjobs may list a new job up to 5 minutes late (MBD_REFRESH_TIME).
unlisted_timeout_minutes=10

get_lsf_status() {
    local output marker=logs/cluster/$job_id.unlisted
    output=$(bjobs -a -w "$job_id" 2>&1)
    case $(awk -v id="$job_id" '$1 == id { print $3 }' <<<"$output") in
    DONE) echo success ;;
    EXIT | ZOMBI) echo failed ;;
    ?*) rm -f "$marker"; echo running ;;
    *)
        if [[ $output == *"is not found"* && ! -e $marker ]]; then touch "$marker"; fi
        if [[ $output == *"is not found"* && $(find "$marker" -mmin +$unlisted_timeout_minutes) ]]; then
            echo success
        else
            echo running
        fi
        ;;
    esac
}

# The job ID is in column 1, and for qstat the state is in column 5.
list_jobs() {
    case $READS2DE_SCHEDULER in
    sge | pbs) qstat ;;
    torque) qstat | awk '$5 != "C"' ;;
    slurm) squeue --me --noheader --format %i ;;
    esac
}

if [[ $READS2DE_SCHEDULER == lsf ]]; then
    get_lsf_status
elif ! jobs=$(list_jobs); then
    echo running # the scheduler did not respond
elif ! row=$(grep -E "^ *$job_id([. ]|$)" <<<"$jobs"); then
    echo success
elif [[ $READS2DE_SCHEDULER == sge && $(awk '{ print $5 }' <<<"$row") == *E* ]]; then
    # A job in an error state (Eqw) never starts. Delete it, so that a retry is the only copy.
    qdel "$job_id" >&2
    echo failed
else
    echo running
fi
