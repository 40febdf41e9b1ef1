rule align_and_count:
    """Stream one sequencing run through trimming and the aligner into the counter."""
    input:
        make_input_function("align_and_count/{run}"),
    output:
        paths.get_run_counts_path("{run}"),
        directory(paths.METRICS / "{run}"),
        paths.get_record_path("align_and_count/{run}"),
        declare_bam_outputs(),
    log:
        paths.get_log_path("align_and_count/{run}"),
    priority: 10
    retries: 2
    conda:
        get_aligner_environment
    threads: make_threads_function("align_and_count/{run}")
    resources:
        **make_resources("align_and_count/{run}"),
    params:
        command=make_command_param("align_and_count/{run}", "align_and_count.py"),
    shell:
        JOB_COMMAND


rule count_alignments:
    """Count a run that was given as a BAM file."""
    input:
        make_input_function("count_alignments/{run}"),
    output:
        paths.get_run_counts_path("{run}", from_bam=True),
        paths.get_record_path("count_alignments/{run}"),
    log:
        paths.get_log_path("count_alignments/{run}"),
    retries: 2
    conda:
        get_no_environment
    threads: 2
    resources:
        **make_resources("count_alignments/{run}"),
    params:
        command=make_command_param("count_alignments/{run}", "count_alignments.py"),
    shell:
        JOB_COMMAND


rule count_table:
    """Join the runs' counts, or read the user's table, in the order of the sample sheet."""
    input:
        make_input_function("count_table"),
    output:
        JOBS["count_table"].outputs,
        paths.get_record_path("count_table"),
    log:
        paths.get_log_path("count_table"),
    localrule: True
    threads: 1
    resources:
        **make_resources("count_table"),
    run:
        run_analysis_job("count_table", wildcards)
