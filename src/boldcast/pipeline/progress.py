"""One progress bar for a run, and the summary that closes it."""

import threading
from collections import Counter
from pathlib import Path

from boldcast.pipeline.plan import Plan
from boldcast.study import paths
from boldcast.study.errors import kind_of
from boldcast.study.jobs import Job, Record


class ProgressBar(threading.Thread):
    """Watches for records, so it works for any executor. Jobs count by their expected cost."""

    def __init__(self, jobs: list[Job], output: Path) -> None:
        super().__init__(daemon=True)
        self._jobs, self._output, self._stopped = jobs, output, threading.Event()

    def run(self) -> None:
        from tqdm import tqdm

        pending, last = self._jobs, False
        layout = "{percentage:3.0f}%|{bar:30}| {elapsed}, about {remaining} left{postfix}"
        total = sum(job.cost["seconds"] for job in pending)
        with tqdm(total=total, bar_format=layout, smoothing=0, disable=None) as bar:
            while not last:
                last = self._stopped.wait(max(1, len(pending) / 500))
                pending = [job for job in pending if not (self._output / job.record).exists()]
                done = len(self._jobs) - len(pending)
                bar.set_postfix_str(
                    f"{done} of {len(self._jobs)} jobs{self._training(pending)}", False
                )
                bar.update(total - sum(job.cost["seconds"] for job in pending) - bar.n)

    def stop(self) -> None:
        self._stopped.set()
        self.join()

    def _training(self, pending: list[Job]) -> str:
        for job in pending:
            log = self._output / paths.log(job.stage, job.name)
            if job.stage == "train_gpu" and log.exists():
                lines = [line for line in log.read_text().splitlines() if " Epoch " in line]
                return f"; {job.key}: {lines[-1].split(' ', 2)[2].split(':')[0]}" if lines else ""
        return ""


def summary(plan: Plan) -> str:
    output, lines = plan.study.output, []

    def finished(stage: str) -> list[Record]:
        records = [output / job.record for job in plan.of(stage)]
        return [Record.read(record) for record in records if record.exists()]

    for record in finished("feature_tables"):
        excluded = record.quality["excluded"]
        lines.append(f"Scans: {record.quality['included']} included, {len(excluded)} excluded.")
        lines += exclusion_lines(excluded)
        if record.quality["copies"]:
            lines.append(f"Pairs of scans that are copies: {record.quality['copies']}.")
    if not lines and (anatomies := finished("normalize_anatomy")):
        failed = [record.fault for record in anatomies if record.fault]
        lines.append(f"T1w images: {len(anatomies) - len(failed)} normalized, {len(failed)} not.")
        lines += [f"  {count} x {fault}" for fault, count in Counter(failed).most_common(10)]
    for record in finished("evaluate"):
        lines.append(
            "AUC on held-out participants" + " (simulated data)" * plan.study.simulated + ":"
        )
        for model, cohorts in record.quality["auc"].items():
            values = ", ".join(f"{value:.3f} {cohort}" for cohort, value in cohorts.items())
            lines.append(f"  {model}: {values or 'none, since no test part has both outcomes'}")
    where = f"Report: {output / paths.REPORT}" if finished("report") else f"Results: {output}"
    return "\n".join([*lines, where])


def exclusion_lines(reasons: dict[str, str]) -> list[str]:
    if len(reasons) <= 10:
        return [f"  {scan_id}: {reason}" for scan_id, reason in reasons.items()]
    kinds: dict[str, list[str]] = {}
    for scan_id, reason in reasons.items():
        kinds.setdefault(kind_of(reason), []).append(scan_id)
    return [f"  {len(ids)} such as {ids[0]}: {reasons[ids[0]]}" for ids in kinds.values()]
