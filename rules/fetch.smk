# Downloads. They run on the submitting host, since a cluster's nodes often have no network.


if DOWNLOAD_SLOTS:

    rule fetch_plan:
        """Report the size of the downloads, and check that all are available and usable."""
        output:
            temp(touch(paths.DOWNLOAD_SLOTS / "planned")),
        log:
            paths.get_log_path("fetch_plan"),
        localrule: True
        conda:
            "../envs/sra-tools.yaml"
        params:
            command=get_script_command("fetch_plan.py"),
            runs=list(DOWNLOAD_SLOTS),
            accepted=[
                key
                for key, run in STUDY.runs.items()
                if run.sample in CONFIG.accept_samples and key in DOWNLOAD_SLOTS
            ],
        shell:
            "{params.command:q} {params.runs:q} --accepted {params.accepted:q}"

    rule await_download_slot:
        """Allow a download once an earlier run is counted and its reads are deleted."""
        input:
            paths.DOWNLOAD_SLOTS / "planned",
            get_awaited_counts,
        output:
            touch(paths.DOWNLOAD_SLOTS / "{run}"),
        wildcard_constraints:
            run="|".join(DOWNLOAD_SLOTS),
        localrule: True
        threads: 0


rule fetch_reads:
    """Download a sequencing run from ENA, or else from SRA."""
    input:
        get_download_slot,
    output:
        declare_reads_directory(),
        paths.get_record_path("fetch_reads/{run}"),
    log:
        paths.get_log_path("fetch_reads/{run}"),
    localrule: True
    conda:
        "../envs/sra-tools.yaml"
    threads: 0
    resources:
        downloads=1,
    params:
        command=make_command_param("fetch_reads/{run}", "fetch_reads.py"),
    shell:
        JOB_COMMAND


for job_name in (name for name in JOBS if name.startswith("fetch_file/")):

    rule:
        """Download a reference, a count table or gene sets."""
        name:
            paths.sanitize_name(job_name)
        output:
            JOBS[job_name].outputs,
            paths.get_record_path(job_name),
        log:
            paths.get_log_path(job_name),
        priority: 20
        localrule: True
        conda:
            get_no_environment
        threads: 0
        resources:
            downloads=1,
        params:
            command=make_command_param(job_name, "fetch_file.py"),
        shell:
            JOB_COMMAND
