# reads2de: from reads or counts to differential expression results and a report.
#
# Run it on a study directory that `reads2de init` or `reads2de geo` has set up:
#
#     snakemake --directory STUDY --profile config/profiles/local

from snakemake.utils import min_version

min_version("9.27")


report: "rules/captions/workflow.rst"


include: "rules/common.smk"
include: "rules/fetch.smk"
include: "rules/reference.smk"
include: "rules/quantify.smk"
include: "rules/statistics.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    input:
        get_final_outputs(),
    localrule: True
