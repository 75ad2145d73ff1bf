"""Boldcast: snakemake --configfile study.yaml --cores N [anatomy|features|models|report]"""

from snakemake.utils import min_version

from boldcast.pipeline.workflow import StudyWorkflow
from boldcast.study.paths import log, record

min_version("9.27")
study = StudyWorkflow(workflow)


workdir: study.output


wildcard_constraints:
    job=r"[^/]+",


onstart:
    study.start()


onsuccess:
    study.finish(succeeded=True)


onerror:
    study.finish(succeeded=False)


include: "workflow/rules/targets.smk"
include: "workflow/rules/imaging.smk"
include: "workflow/rules/features.smk"
include: "workflow/rules/models.smk"
include: "workflow/rules/report.smk"
