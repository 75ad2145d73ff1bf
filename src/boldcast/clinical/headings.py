"""What a clinical table's headings mean: the participant, the visit, or a measure at a visit."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from boldcast.clinical.scales import SCALES, standard_name, starts_with_scale_name
from boldcast.study.errors import StudyError, listed
from boldcast.study.schema import ClinicalData
from boldcast.study.tables import Table, column_key
from boldcast.study.visits import is_ordinary_word, visit_key, visit_time

UNTIMED = ""
_USUAL_NAMES = {
    "participant_id": "participant subject_id subject subjectid sub_id subid src_subject_id "
    "usubjid patient_id patient record_id subjid id",
    "visit": "avisit visit_id visit_name redcap_event_name event_name week timepoint time_point "
    "visitnum session_id session",
    "sex": "gender",
    "site": "site_id siteid centre center redcap_data_access_group data_access_group poolinv",
    "arm": "treatment trt drug trtp trt01p armcd",
    "study": "studyid",
    "mean_fd": "func_mean_fd mean_framewise_displacement",
}


@dataclass(frozen=True)
class Headings:
    participant: str
    visit: str | None
    measures: dict[str, tuple[str, str | None]]
    """For each other heading, its measure and, in a wide table, its visit."""


def interpret(table: Table, settings: ClinicalData, scale: str | None) -> Headings:
    present = list(table.columns)
    stated = {column_key(ours): column_key(theirs) for ours, theirs in settings.columns.items()}
    imaging_id = stated.pop("imaging_id", None)
    names = {theirs: ours for ours, theirs in stated.items()}
    for ours, usual in _USUAL_NAMES.items():
        if ours not in [names.get(heading, heading) for heading in present]:
            found = (name for name in usual.split() if name in present and name not in names)
            names[next(found, ours)] = ours
    if scale and {"basval", "change"} <= set(present):  # The names that trial data sets use.
        names = {"basval": f"{scale}_baseline", "change": f"{scale}_change"} | names
    renamed = {names.get(heading, heading): heading for heading in present if heading not in names}
    renamed |= {ours: theirs for theirs, ours in names.items() if theirs in present}
    if "participant_id" not in renamed:
        raise StudyError(
            f"{table.location} has no participant_id column, only {listed(present)}. "
            "Name yours with `clinical.columns: {participant_id: ...}`."
        )
    participant, visit = renamed.pop("participant_id"), renamed.pop("visit", None)
    timed = {theirs: split_visit(ours, settings.visits) for ours, theirs in renamed.items()}
    bare = {theirs: names.get(measure, measure) for theirs, (measure, _) in timed.items()}
    bare = {theirs: _with_own_items(measure, settings) for theirs, measure in bare.items()}
    others = set(bare.values())
    measures = {}
    for theirs, (_, own_visit) in timed.items():
        measure = standard_name(bare[theirs], others)
        # Of QIDS-SR and QIDS-C, the one that `columns` names is the scale.
        is_other_form = measure in stated and measure != bare[theirs]
        measures[theirs] = bare[theirs] if is_other_form else measure, own_visit
    if imaging_id in measures:
        measures[imaging_id] = "imaging_id", None
    return Headings(participant, visit, measures)


def split_visit(heading: str, visits: Collection[str]) -> tuple[str, str | None]:
    """hamd17_week_8 and week8_hamd17 are both hamd17 at week8."""
    words, stated = heading.split("_"), {visit_key(visit) for visit in visits}
    for count in range(min(3, len(words) - 1), 0, -1):
        for part, rest in ((words[-count:], words[:-count]), (words[:count], words[count:])):
            if count > 1 and sum(any(map(str.isdigit, word)) for word in part) > 1:
                continue
            if count > 1 and part[0].isdigit() and part == words[-count:] and len(part[1]) < 4:
                continue
            key = visit_key("_".join(part))
            time = visit_time(key)
            if is_ordinary_word(key) and not starts_with_scale_name("_".join(rest)):
                time = None  # As in last_name.
            if key in stated or (time and time[0] in ("days", "visit", "v", "t")):
                return "_".join(rest), key
    return heading, None


def format_heading(measure: str, visit: str) -> str:
    """The inverse of `split_visit`. A bare number is spelled out, since hamd17_1 is an item."""
    return f"{measure}_{'visit' * visit[0].isdigit()}{visit}"


def _with_own_items(measure: str, settings: ClinicalData) -> str:
    """Applies `columns: {hamd17_items: "q{item}"}`."""
    for key, scale in SCALES.items():
        if pattern := settings.columns.get(f"{key}_items"):
            expression = column_key(pattern.replace("{item}", "0item0")).replace("0item0", r"(\d+)")
            if own := re.fullmatch(expression, measure):
                return scale.item(int(own[1]))
    return measure
