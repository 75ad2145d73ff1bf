"""Joining scans to the clinical tables: each scan's participant, and each scan's visit."""

import re
from collections import defaultdict

import numpy as np
import pandas as pd

from boldcast.clinical.cells import KEYS
from boldcast.clinical.headings import UNTIMED
from boldcast.clinical.identifiers import id_key, match_ids
from boldcast.clinical.tables import Clinical
from boldcast.clinical.timeline import Timeline, parse_dates
from boldcast.study.errors import StudyError, listed
from boldcast.study.scans import Scan
from boldcast.study.visits import is_start_visit, visit_key, visit_time

SCAN_WINDOW_DAYS = 7
"""How long after a visit a scan still belongs to it."""
_IMAGING_ID_HEADING = re.compile(r"bids|scan|mri|imag|file|xnat")
_ID_HEADING = re.compile(r"(id|no|nr|num|number|code|subject|participant|label|name)$")
_DATE_SESSION = re.compile(r"(19|20)\d\d-?[01]\d-?[0-3]\d(T\d{4,6})?")


def match_participants(scans: list[Scan], clinical: Clinical) -> dict[str, str]:
    """Return the ID in the clinical tables of each scanned participant who has one."""
    scanned = sorted({scan.participant_id for scan in scans})
    if "imaging_id" in clinical:
        return _match_column(scanned, clinical, "imaging_id", is_required=True)
    matched = match_ids(scanned, clinical.participants)
    if "imaging_id" in clinical.settings.columns:  # It names the participant column itself.
        return matched
    # A bare number, or a match that ignores prefixes and padding, may be a coincidence.
    distinctive = {name for name in scanned if not name.isdigit()}
    exact_count = len(distinctive.intersection(clinical.participants))
    is_exact, rivals = 2 * exact_count > len(matched), {}
    for measure in clinical.measures if scanned else []:
        names_imaging = _IMAGING_ID_HEADING.search(measure) and _ID_HEADING.search(measure)
        has_exact_ids = len(distinctive & clinical.get_texts(measure)) > exact_count
        if names_imaging or (not is_exact and (has_exact_ids or _ID_HEADING.search(measure))):
            other = _match_column(scanned, clinical, measure, has_exact_ids and not is_exact)
            # Any other column, such as a row number, must fit as many scans as the first does.
            least_count = 1 if names_imaging or has_exact_ids else max(len(matched), 1)
            if len(other) >= least_count and not other.items() <= matched.items():
                rivals[measure] = other, has_exact_ids or (bool(names_imaging) and not matched)
    certain = [measure for measure, (_, is_certain) in rivals.items() if is_certain]
    if len(certain) == 1 and not is_exact:
        clinical.notes.append(f"Scans were matched to the table by its column {certain[0]}.")
        return rivals[certain[0]][0]
    if rivals:
        raise StudyError(
            f"{clinical.files}: the scans' IDs, such as {listed(scanned, 3)}, fit the column "
            f"{listed(rivals)}, which pairs them with other rows than the participant ID does. "
            "Name the column that the scans are named by: `clinical.columns: {imaging_id: ...}`."
        )
    if scanned and not matched:
        raise StudyError(
            f"No participant in {clinical.files} has a scan. The table has "
            f"{listed(clinical.participants, 3)}; the scans have {listed(scanned, 3)}. If another "
            "column holds the scans' IDs, name it: `clinical.columns: {imaging_id: ...}`."
        )
    return matched


def _match_column(
    scanned: list[str], clinical: Clinical, measure: str, is_required: bool = False
) -> dict[str, str]:
    """Match through a second ID column. One that is not one-to-one is refused, or matches none."""
    cells = clinical.get_cells(measure).drop_duplicates(["participant_id", "text"])
    matched = match_ids(scanned, cells["text"])
    cells = cells[cells["text"].isin(matched.values())]
    if len(shared := cells[cells["text"].duplicated(keep=False)]) and is_required:
        raise StudyError(
            f"{clinical.files}: {shared['text'].iloc[0]} in column {measure} is on the lines of "
            f"more than one participant: {listed(shared['line'])}."
        )
    if len(twice := cells[cells["participant_id"].duplicated(keep=False)]) and is_required:
        raise StudyError(
            f"{clinical.files}: {twice['participant_id'].iloc[0]} has more than one ID in "
            f"column {measure}. Give their scans one ID, and tell them apart by session."
        )
    owners = dict(zip(cells["text"], cells["participant_id"], strict=True))
    return (
        {}
        if len(shared) or len(twice)
        else {scanned_id: owners[text] for scanned_id, text in matched.items()}
    )


def assign_visits(
    scans: list[Scan],
    participants: pd.Series,
    clinical: Clinical,
    timeline: Timeline,
    now: str,
    is_concurrent: bool,
) -> list[str | None]:
    """Return each scan's visit, or None for one that is too late or, if concurrent, at no visit."""
    stated = {
        visit_key(session): visit_key(visit)
        if not timeline.visits or (visit_key(visit) == "post" and now == timeline.start)
        else clinical.visit(visit, "clinical.sessions")
        for session, visit in clinical.settings.sessions.items()
    }
    # A table that has both a visit and a session column maps them for each participant.
    cells = pd.concat([clinical.get_cells(name) for name in ("session", "session_id")])
    cells = cells[cells["visit"] != UNTIMED].assign(key=lambda frame: frame["text"].map(visit_key))
    cells = cells.drop_duplicates([*KEYS, "key"]).drop_duplicates(
        ["participant_id", "key"], keep=False
    )
    by_participant = cells.set_index(["participant_id", "key"])["visit"].to_dict()
    sessions = [_get_session(scan) for scan in scans]
    dated = {s for s in sessions if s and _DATE_SESSION.fullmatch(s) and visit_key(s) not in stated}
    cohort_keys = {stated.get(visit_key(s), visit_key(s)) for s in sessions if s and s not in dated}
    by_date = _assign_dated_visits(
        scans, participants, dated, clinical, timeline, now, is_concurrent
    )
    visits: list[str | None] = []
    for index, (session, participant) in enumerate(zip(sessions, participants, strict=True)):
        key = visit_key(session) if session else None
        if key and (participant, key) in by_participant:
            visits.append(by_participant[participant, key])
        elif index in by_date:
            visits.append(by_date[index])
        elif key is None:
            visits.append(timeline.start if is_concurrent or now else UNTIMED)
        elif by_participant and key not in stated and key not in timeline.visits:
            visits.append(None)
        else:
            key = stated.get(key, key)
            visits.append(_find_visit(key, cohort_keys, clinical, timeline, now, is_concurrent))
    if is_concurrent:
        return visits
    known = timeline.find_known_visits(participants, pd.Series(now, participants.index), [])
    in_time = {visit: known[visit].to_numpy() for visit in known}
    return [v if v is not None and in_time[v][index] else None for index, v in enumerate(visits)]


def _get_session(scan: Scan) -> str | None:
    """Return the session, or else a run or acquisition label that names a time, as `post` does."""
    labels = re.findall(r"_(?:run|acq|rec)-([A-Za-z][A-Za-z0-9]{2,})", scan.scan_id)
    timed = (label for label in labels if (visit_time(visit_key(label)) or "?")[0] == "days")
    return scan.session or next(timed, None)


def _find_visit(
    key: str,
    cohort_keys: set[str],
    clinical: Clinical,
    timeline: Timeline,
    now: str,
    is_concurrent: bool,
) -> str | None:
    """Return the visit of a session, from its name and those of the cohort's other sessions."""
    if key in timeline.visits and (now or is_concurrent or not is_start_visit(key)):
        return key
    start = timeline.start if now or is_concurrent else UNTIMED
    time, limit = visit_time(key), visit_time(now or "baseline")
    is_at_start = timeline.ranks[now] <= timeline.ranks[timeline.start]
    if time and time[0] == "days" and (time[1] <= 0 or is_at_start or is_concurrent):
        is_first = time[1] <= 0 or (len(cohort_keys) == 1 and is_start_visit(key, is_only=False))
        return start if is_first and not (is_concurrent and len(cohort_keys) > 1) else None
    if time and limit and time[0] == limit[0]:
        return None if is_concurrent or time[1] > limit[1] else start
    if len(cohort_keys) == 1 and (not time or time[1] <= 1):
        return start
    times = [visit_time(other) for other in cohort_keys]
    is_numbered = all(other and time and other[0] == time[0] for other in times)
    first = min((other[1] for other in times if other), default=np.inf)
    if time and is_numbered and first <= 1 and not timeline.visits:
        return start if time[1] == first else None
    visits = listed(timeline.visits, 20) or "baseline, before treatment, and post, after it"
    raise StudyError(
        f"The session {key} cannot be placed in time: it is none of the visits in "
        f"{clinical.files} ({visits}). Give each of {listed(sorted(cohort_keys))} its visit, as "
        "`clinical.sessions: {SESSION: VISIT}`."
    )


def _assign_dated_visits(
    scans: list[Scan],
    participants: pd.Series,
    dated_sessions: set[str],
    clinical: Clinical,
    timeline: Timeline,
    now: str,
    is_concurrent: bool,
) -> dict[int, str | None]:
    """Return the visit, by index in `scans`, of each scan whose session is named by its date."""
    indices = [index for index, scan in enumerate(scans) if scan.session in dated_sessions]
    if not indices:
        return {}
    sessions = pd.Series([scans[index].session for index in indices], indices, str)
    readings, dates = parse_dates(sessions), timeline.dates
    if dates.empty or not readings:
        by_participant = defaultdict(set)
        for scan in scans:
            by_participant[id_key(scan.participant_id)].add(scan.session)
        if is_concurrent or max(map(len, by_participant.values())) > 1:
            raise StudyError(
                f"Sessions such as {sessions.iloc[0]} are dates, and {clinical.files} has no visit "
                "date to compare them with. Name that column: `clinical.columns: {date: ...}`."
            )
        return dict.fromkeys(indices, timeline.start if now else UNTIMED)
    visit_days = dates.reindex(participants.iloc[indices]).to_numpy(float)
    visits: dict[int, str | None] = {}
    for index, delays in zip(indices, readings[0].to_numpy()[:, None] - visit_days, strict=True):
        nearest = int(np.argmin(np.nan_to_num(abs(delays), nan=np.inf)))
        is_before_prediction = not is_concurrent and bool(now) and delays[timeline.ranks[now]] <= 0
        is_near = delays[nearest] <= SCAN_WINDOW_DAYS and (
            not is_concurrent or delays[nearest] >= -SCAN_WINDOW_DAYS
        )
        visits[index] = timeline.visits[nearest] if is_near or is_before_prediction else None
    return visits
