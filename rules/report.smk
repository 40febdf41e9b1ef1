rule report:
    """Check the housekeeping genes, test gene sets, and write the tables and the report."""
    input:
        make_input_function("report"),
    output:
        declare_results("report"),
        paths.get_record_path("report"),
    log:
        paths.get_log_path("report"),
    localrule: True
    threads: 1
    resources:
        **make_resources("report"),
    run:
        run_analysis_job("report", wildcards)


if "multiqc" in JOBS:

    rule multiqc:
        """Summarize the logs of the aligner, trimmer and counter with MultiQC."""
        input:
            make_input_function("multiqc"),
        output:
            declare_results("multiqc"),
            paths.get_record_path("multiqc"),
        log:
            paths.get_log_path("multiqc"),
        localrule: True
        conda:
            "../envs/multiqc.yaml"
        threads: 1
        resources:
            mem_mb=2000,
            runtime=30,
        params:
            command=make_command_param("multiqc", "run_multiqc.py"),
        shell:
            JOB_COMMAND
