from reads2de.core.output_directory import replace_outputs
from reads2de.core.subprocesses import capture_output
from reads2de.study.paths import MULTIQC_MANIFEST, MULTIQC_REPORT
from reads2de.workflow.jobs import parse_job_arguments, run_job

job, _ = parse_job_arguments()

with run_job(job), replace_outputs(MULTIQC_MANIFEST) as staging:
    options = ["--no-data-dir", "--no-version-check", "--no-ai"]
    output = ["--filename", str(staging / MULTIQC_REPORT.name)]
    capture_output("MultiQC", ["multiqc", *options, *output, *job.inputs])
