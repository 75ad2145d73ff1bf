"""Each scan's site, motion, TR and exclusion, from the clinical tables. It needs no outcome."""

from collections import defaultdict

import pandas as pd

from boldcast.clinical.headings import UNTIMED
from boldcast.clinical.identifiers import match_ids
from boldcast.clinical.outcomes import as_cells
from boldcast.clinical.scan_matching import match_participants
from boldcast.clinical.tables import Clinical
from boldcast.study.acquisition import repetition_time
from boldcast.study.discovery import exclude_scans
from boldcast.study.errors import ScanFault, StudyError
from boldcast.study.scans import Dataset, Scan
from boldcast.study.schema import Study
from boldcast.study.visits import visit_key


def apply_table(study: Study, dataset: Dataset, clinical: Clinical) -> dict[str, list]:
    """Give the scans their TRs and exclusions. Return the columns scan_id, site and mean_fd."""
    scans, matched = dataset.scans, match_participants(dataset.scans, clinical)
    scan_ids = defaultdict(list)
    for scan in scans:
        scan_ids[matched.get(scan.participant_id)].append(scan.scan_id)
    # A name that a scan has means that scan, even where the table uses it for someone else.
    names = set(study.exclude).difference(*((s.scan_id, s.participant_id) for s in scans))
    rated = {name: match_ids([name], clinical.participants).get(name) for name in names}
    exclude_scans(
        dataset,
        study.exclude,
        {name: scan_ids[table_id] for name, table_id in rated.items() if table_id},
    )
    traits = {
        name: _get_scan_values(name, scans, matched, clinical) for name in ("site", "mean_fd")
    }
    _fill_trs(scans, matched, clinical)
    if limit_mm := study.denoising.max_mean_displacement_mm:
        _limit_series_motion(scans, traits["mean_fd"], limit_mm, clinical)
    return as_cells(pd.DataFrame({"scan_id": [scan.scan_id for scan in scans], **traits}))


def _get_scan_values(
    measure: str, scans: list[Scan], matched: dict[str, str], clinical: Clinical
) -> list:
    """Return the value at each scan's session, or else the participant's own, or their first."""
    values = clinical.values(measure)
    by_visit, first = values.to_dict(), values.groupby("participant_id").first().to_dict()
    stated = {
        visit_key(name): visit_key(visit) for name, visit in clinical.settings.sessions.items()
    }
    by_scan = []
    for scan in scans:
        participant, key = matched.get(scan.participant_id), visit_key(scan.session or "baseline")
        fallback = by_visit.get((participant, UNTIMED), first.get(participant))
        by_scan.append(by_visit.get((participant, stated.get(key, key)), fallback))
    return by_scan


def _fill_trs(scans: list[Scan], matched: dict[str, str], clinical: Clinical) -> None:
    by_column = defaultdict(list)
    for scan in scans:
        if isinstance(column := scan.acquisition.get("tr"), str):
            by_column[column].append(scan)
    for column, column_scans in by_column.items():
        trs = _get_scan_values(
            clinical.find(column, "scans.tr")[0], column_scans, matched, clinical
        )
        for scan, tr in zip(column_scans, trs, strict=True):
            scan.acquisition["tr"] = None
            try:
                if tr is not None or scan.acquisition["denoise"] or scan.acquisition["min_seconds"]:
                    scan.acquisition["tr"] = repetition_time(tr)
            except ScanFault as fault:
                scan.fault = scan.fault or str(fault)


def _limit_series_motion(
    scans: list[Scan], displacements_mm: list[float | None], limit_mm: float, clinical: Clinical
) -> None:
    series = [
        pair for pair in zip(scans, displacements_mm, strict=True) if pair[0].source == "timeseries"
    ]
    if series and all(mean_mm is None for _, mean_mm in series):
        raise StudyError(
            f"denoising.max_mean_displacement_mm needs each series' motion, and {clinical.files} "
            "has none. Name its column with `clinical.columns: {mean_fd: ...}`."
        )
    for scan, mean_mm in series:
        if mean_mm is None:
            scan.fault = scan.fault or "unknown motion: no mean_fd for max_mean_displacement_mm"
        elif mean_mm > limit_mm:
            reason = f"too much motion: mean displacement {mean_mm:.2f} mm, over {limit_mm:g}"
            scan.fault = scan.fault or reason
