#!/usr/bin/env bash
# Submit one Snakemake job script with the resources that it states, and print the job's ID.
set -euo pipefail
script=$1

get_property() { sed -n "s/^# properties = .*\"$1\": \([0-9][0-9]*\).*/\1/p" "$script"; }
threads=$(get_property threads)
memory=$(get_property mem_mb)
minutes=$(get_property runtime)
walltime=$(printf '%d:%02d:00' $((minutes / 60)) $((minutes % 60)))
account=${READS2DE_ACCOUNT:-}
queue=${READS2DE_PARTITION:-}
read -ra extra_options <<<"${READS2DE_SUBMIT_OPTIONS:-}"
logs=$PWD/logs/cluster
mkdir -p "$logs"

case ${READS2DE_SCHEDULER:-} in
sge)
    resource=${READS2DE_SGE_MEMORY:-h_vmem}
    # h_vmem limits the summed virtual size of the job's processes, which exceeds their resident
    # size by their libraries, thread stacks and malloc arenas.
    if [[ $resource == h_vmem ]]; then memory=$((memory + 3000 + 100 * threads)); fi
    export MALLOC_ARENA_MAX=2 OPENBLAS_NUM_THREADS=1 POLARS_MAX_THREADS=$threads
    # Limits are per slot. Without h_stack, each thread's stack may be as large as h_vmem.
    qsub -terse -V -cwd -j y -o "$logs" -pe "${READS2DE_SGE_ENVIRONMENT:-smp}" "$threads" \
        -l "$resource=$((memory / threads + 1))M,h_stack=8M,h_rt=$walltime" \
        ${account:+-A "$account"} ${queue:+-q "$queue"} "${extra_options[@]}" "$script"
    ;;
pbs | torque)
    size=select=1:ncpus=$threads:mem=${memory}mb
    [[ $READS2DE_SCHEDULER == pbs ]] || size=nodes=1:ppn=$threads,mem=${memory}mb
    qsub -V -j oe -o "$logs/" -l "$size" -l "walltime=$walltime" \
        ${account:+-A "$account"} ${queue:+-q "$queue"} "${extra_options[@]}" "$script" | cut -d. -f1
    ;;
lsf)
    bsub -o "$logs/%J.log" -n "$threads" -W "$minutes" -M "${memory}MB" \
        -R "span[hosts=1] rusage[mem=${memory}MB]" \
        ${account:+-P "$account"} ${queue:+-q "$queue"} "${extra_options[@]}" <"$script" |
        sed -n 's/^Job <\([0-9]*\)>.*/\1/p'
    ;;
slurm)
    sbatch --parsable --output "$logs/%j.log" --cpus-per-task "$threads" --mem "$memory" \
        --time "$minutes" ${account:+--account "$account"} ${queue:+--partition "$queue"} \
        "${extra_options[@]}" "$script" | cut -d';' -f1
    ;;
*)
    echo "reads2de: error: set READS2DE_SCHEDULER to sge, pbs, torque, lsf or slurm." >&2
    exit 2
    ;;
esac
