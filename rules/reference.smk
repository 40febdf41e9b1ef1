rule prepare_annotation:
    """Parse the annotation once, for the aligner and the counter."""
    input:
        make_input_function("prepare_annotation"),
    output:
        directory(paths.ANNOTATION),
        paths.get_record_path("prepare_annotation"),
    log:
        paths.get_log_path("prepare_annotation"),
    localrule: True
    conda:
        get_no_environment
    threads: 1
    resources:
        **make_resources("prepare_annotation"),
    params:
        command=make_command_param("prepare_annotation", "prepare_annotation.py"),
    shell:
        JOB_COMMAND


rule build_index:
    """Build the aligner's index in the shared cache, unless it is there."""
    input:
        make_input_function("build_index"),
    output:
        paths.INDEX_LINK,
        paths.get_record_path("build_index"),
    log:
        paths.get_log_path("build_index"),
    retries: 2
    conda:
        get_aligner_environment
    threads: make_threads_function("build_index")
    resources:
        **make_resources("build_index"),
    params:
        command=make_command_param("build_index", "build_index.py"),
    shell:
        JOB_COMMAND
