"""report.html, and its figures as files."""

from boldcast.report.figures import claim_files, delete_previous_files
from boldcast.report.page import render, sections
from boldcast.study import paths
from boldcast.study.files import write_text
from boldcast.study.jobs import Job, Record


def run(job: Job) -> Record:
    delete_previous_files()
    claim_files(paths.CAPTIONS)
    parts = sections(job.settings, job.context)
    write_text(paths.REPORT, render(job.settings, parts))
    pictures = [picture for part in parts for picture in part.pictures()]
    figures = [picture for picture in pictures if picture.path.parent == paths.CAPTIONS.parent]
    write_text(paths.CAPTIONS, "".join(f"{own.path.stem}: {own.caption}\n\n" for own in figures))
    files = [paths.REPORT, paths.CAPTIONS, *(picture.path for picture in pictures)]
    files += [figure.path.with_suffix(".pdf") for figure in figures]
    return Record({str(path): path for path in files})
