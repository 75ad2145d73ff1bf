"""Finding scans in raw BIDS and in fMRIPrep derivatives."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from boldcast.study import acquisition
from boldcast.study.bids_names import BidsFile, Tree, of_task
from boldcast.study.errors import ScanFault, StudyError, listed
from boldcast.study.field_maps import attach_field_map
from boldcast.study.scans import Dataset, Scan
from boldcast.study.schema import ImageSource, Imaging
from boldcast.study.visits import session_order

FMRIPREP_SPACES = ("MNI152NLin2009cAsym", "MNI152NLin6Asym")
_OF_THE_OUTPUT = ("space", "cohort", "res", "den", "desc", "echo", "part")


def find_raw(source: ImageSource, imaging: Imaging) -> Dataset:
    tree, dataset = Tree(source.path), Dataset()
    runs = _runs(tree, source, ("echo", "part"))
    for subject in tree.subjects:
        anatomies = sorted(
            (image for image in tree.images(subject, "anat") if image.suffix == "T1w"),
            key=lambda image: (session_order(image.entities.get("ses")), *_plainest(image)),
        )
        dataset.anatomies += [image.path for image in anatomies[:1]]
        maps = list(tree.images(subject, "fmap")) if imaging.field_maps else []
        for name, echoes in runs[subject.name].items():
            scan = _new_scan(name, echoes[0], "bids")
            dataset.scans.append(scan)
            with _faults_excluding(scan):
                _describe_raw(scan, echoes, tree, source, imaging)
                scan.files["t1w"] = _t1w_for(scan, anatomies).path
                with _faults_noted(scan, "distortion was not corrected"):
                    attach_field_map(scan, echoes[0], maps, tree)
    _require_single_tr(dataset, source)
    dataset.notes = _passed_over(tree, runs)
    return dataset


def find_preprocessed(source: ImageSource) -> Dataset:
    tree, dataset = Tree(source.path), Dataset()
    runs = _runs(tree, source, _OF_THE_OUTPUT)
    for subject in runs.values():
        for name, versions in subject.items():
            scan = _new_scan(name, versions[0], "fmriprep")
            dataset.scans.append(scan)
            with _faults_excluding(scan):
                _describe_preprocessed(scan, versions, tree, source)
    _require_single_tr(dataset, source)
    dataset.notes = _passed_over(tree, runs)
    return dataset


Runs = dict[str, dict[str, list[BidsFile]]]


def _runs(tree: Tree, source: ImageSource, ignoring: Iterable[str]) -> Runs:
    """For each participant, each run's BOLD files: its echoes, or its output spaces."""
    images = [image for subject in tree.subjects for image in tree.images(subject, "func")]
    runs: Runs = {subject.name: defaultdict(list) for subject in tree.subjects}
    for image in of_task([i for i in images if i.suffix == "bold"], source.task, tree.root):
        runs[f"sub-{image.entities['sub']}"][image.name(*ignoring)].append(image)
    return runs


def _new_scan(name: str, bold: BidsFile, source: str) -> Scan:
    return Scan(name, f"sub-{bold.entities['sub']}", bold.entities.get("ses"), source)


def _describe_raw(
    scan: Scan, echoes: list[BidsFile], tree: Tree, source: ImageSource, imaging: Imaging
) -> None:
    if len(echoes) > 1:
        if len({echo.entities.get("echo") for echo in echoes}) < len(echoes):
            raise ScanFault(f"the run is there twice: {listed(e.path.name for e in echoes)}")
        echoes.sort(key=lambda echo: acquisition.echo_time(tree.metadata(echo)))
        scan.acquisition["echo_times"] = [acquisition.echo_time(tree.metadata(e)) for e in echoes]
        if len(set(scan.acquisition["echo_times"])) < len(echoes):
            raise ScanFault("two echoes have the same EchoTime")
    scan.files |= {f"echo-{number}": echo.path for number, echo in enumerate(echoes, start=1)}
    metadata = tree.metadata(echoes[0])
    tr = _choose_tr(scan, metadata, source)
    scan.acquisition["tr"] = tr
    if imaging.slice_timing and "SliceTiming" in metadata:
        with _faults_noted(scan, "slice timing was not corrected"):
            scan.acquisition |= acquisition.slice_timing(metadata, tr)


def _t1w_for(scan: Scan, anatomies: list[BidsFile]) -> BidsFile:
    """The session's own T1w, or else the earliest, so that later sessions change nothing."""
    if not anatomies:
        raise ScanFault(f"no T1w image for {scan.participant_id}")
    return next((t1w for t1w in anatomies if t1w.entities.get("ses") == scan.session), anatomies[0])


def _plainest(image: BidsFile) -> tuple[int, int, str]:
    return len(image.entities), len(image.name()), image.name()


def _describe_preprocessed(
    scan: Scan, versions: list[BidsFile], tree: Tree, source: ImageSource
) -> None:
    usable = [
        image
        for space in FMRIPREP_SPACES
        for image in versions
        if (image.entities.get("space"), image.entities.get("desc")) == (space, "preproc")
    ]
    if not usable:
        raise ScanFault(f"no preprocessed BOLD in {' or '.join(FMRIPREP_SPACES)} space")
    bold = usable[0]
    for file in tree.files(bold.path.parent):
        kind = (file.entities.get("desc"), file.extension)
        if kind[0] == "confounds" and file.name(*_OF_THE_OUTPUT) == scan.scan_id:
            scan.files["confounds" if kind[1] == ".tsv" else "confounds_sidecar"] = file.path
        elif (
            file.suffix == "mask" and kind[1] != ".json" and file.name("desc") == bold.name("desc")
        ):
            scan.files["mask"] = file.path
    if "confounds" not in scan.files:
        raise ScanFault(f"no confounds table beside {bold.path.name}")
    scan.files["bold"] = bold.path
    tr = _choose_tr(scan, tree.metadata(bold), source)
    scan.acquisition |= {"tr": tr, "space": bold.entities["space"]}


def _choose_tr(scan: Scan, metadata: dict[str, Any], source: ImageSource) -> float:
    tr = acquisition.repetition_time(source.tr or metadata.get("RepetitionTime"))
    with suppress(ScanFault):
        sidecar_tr = acquisition.repetition_time(metadata.get("RepetitionTime"))
        scan.acquisition["sidecar_tr"] = round(sidecar_tr, 2)
        if abs(sidecar_tr - tr) > 0.01 * tr:
            scan.notes.append(f"the sidecar's TR is {sidecar_tr:g} s; scans.tr, {tr:g} s, was used")
    return tr


def _require_single_tr(dataset: Dataset, source: ImageSource) -> None:
    """One `scans.tr` can correct one wrong TR, but would hide a real difference between scans."""
    sidecar_trs = {scan.acquisition.pop("sidecar_tr", None) for scan in dataset.scans} - {None}
    if source.tr and len(sidecar_trs) > 1:
        raise StudyError(
            f"scans.tr is {source.tr:g}, but the sidecars in {source.path} give the TRs "
            f"{listed(sorted(sidecar_trs))}. Remove scans.tr, and correct any wrong sidecar."
        )


def _passed_over(tree: Tree, runs: Runs) -> list[str]:
    notes = []
    if tree.misnamed:
        names = listed(path.name for path in tree.misnamed)
        notes.append(f"Images without a valid BIDS name were passed over: {names}.")
    if without := [subject for subject, found in runs.items() if not found]:
        notes.append(f"No BOLD run of this task for {listed(without)}.")
    return notes


@contextmanager
def _faults_excluding(scan: Scan) -> Iterator[None]:
    try:
        yield
    except ScanFault as fault:
        scan.fault = str(fault)


@contextmanager
def _faults_noted(scan: Scan, consequence: str) -> Iterator[None]:
    try:
        yield
    except ScanFault as fault:
        scan.notes.append(f"{consequence}: {fault}")
