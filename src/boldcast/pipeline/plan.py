"""A study's jobs, each named by a digest of everything that decides its result."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from boldcast.atlases.catalogue import TEMPLATE_SPACES, Atlas, resolve
from boldcast.study import fingerprints, paths
from boldcast.study.discovery import find_scans
from boldcast.study.files import digest
from boldcast.study.jobs import Job
from boldcast.study.schema import Study


@dataclass(frozen=True)
class Cost:
    """What a job is expected to take on one core, and how many it can use."""

    seconds: float
    memory_mb: float
    threads: int = 1


@dataclass
class Plan:
    study: Study
    jobs: dict[str, dict[str, Job]] = field(default_factory=lambda: defaultdict(dict))
    """By stage, then by key."""

    def __post_init__(self) -> None:
        self.space = TEMPLATE_SPACES[self.study.template]
        self.dataset = find_scans(self.study)
        choices = self.study.atlases if self.study.scans else []
        self.atlases = {choice.name: resolve(choice, self.space) for choice in choices}
        self.notes = list(self.dataset.notes)
        self.prints = fingerprints.Fingerprints(self.study.output / paths.FINGERPRINTS)
        self.scan_digests: dict[str, str] = {}
        """For each scan, a digest of all that decides its features."""
        self.obstacle: str | None = None
        """Why no model can be trained yet. It stops only the targets that need models."""

    @property
    def drawn_atlases(self) -> list[Atlas]:
        """Those that images are extracted with."""
        return [atlas for atlas in self.atlases.values() if atlas.is_drawable]

    def add(
        self,
        stage: str,
        key: str,
        settings: dict[str, Any],
        cost: Cost,
        *,
        files: dict[str, Path] | None = None,
        needs: Iterable[Job] = (),
        after: Iterable[Job] = (),
        covers: Any = None,
        context: dict[str, Any] | None = None,
        modules: tuple[str, ...] = (),
        tools: tuple[str, ...] = (),
    ) -> Job:
        """Any change in `needs` reruns the job. It only waits for `after`; `covers` then stands
        for the part of their results, and of `context`, that it uses."""
        files, needs = files or {}, list(needs)
        fingerprint = digest(
            settings,
            {role: self.prints.of(path) for role, path in files.items()},
            [job.name for job in needs],
            covers,
            fingerprints.code((f"stages.{stage}", *modules), tools),
        )
        records = defaultdict(list)
        for job in (*needs, *after):
            records[job.stage].append(job.record)
        located = {role: str(path) for role, path in files.items()}
        job = Job(
            stage, key, fingerprint, settings, located, dict(records), context or {}, vars(cost)
        )
        self.jobs[stage][key] = job
        return job

    def of(self, *stages: str) -> list[Job]:
        return [job for stage in stages or self.jobs for job in self.jobs.get(stage, {}).values()]
