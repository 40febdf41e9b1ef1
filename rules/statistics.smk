# A rule per analysis stage: filter_genes, normalize, estimate_dispersions, test_genes and so on.

from reads2de.analysis.stages import list_tasks

for task in list_tasks(["{method}"]):

    rule:
        """Run one stage of reads2de.analysis.stages."""
        name:
            task.name.partition("/")[0]
        input:
            make_input_function(task.name),
        output:
            paths.get_stage_path(task.key),
            paths.get_record_path(task.name),
        log:
            paths.get_log_path(task.name),
        localrule: True
        conda:
            get_method_environment
        threads: 1
        resources:
            **make_resources(task.name),
        params:
            job_name=task.name,
        run:
            # Only shell() activates the rule's conda environment.
            search_path = shell("printenv PATH", read=True).strip() if conda_env else None
            run_analysis_job(params.job_name, wildcards, search_path)
