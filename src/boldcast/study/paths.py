"""Every path that Boldcast writes. Results are relative to the study's output folder."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the workflow inside the package; a checkout has it at the top level.
SHARE = _PACKAGE / "share" if (_PACKAGE / "share").is_dir() else _PACKAGE.parents[1]
RESOURCES = SHARE / "resources"
REFERENCES = RESOURCES / "references.toml"
NIIMATH = _PACKAGE / "bin" / "niimath"
PAGES = _PACKAGE / "report" / "pages"

SCANS = Path("scans.parquet")
DUPLICATES = Path("duplicates.parquet")
OUTCOMES = Path("outcomes.parquet")
SPLITS = Path("splits.parquet")
COMPARISONS = Path("comparisons.parquet")
COHORT_TABLE = Path("cohort.parquet")
PREDICTIONS = Path("predictions.parquet")
REPORT = Path("report.html")
CAPTIONS = Path("figures", "captions.txt")
IMAGING = Path("imaging")
WORK = Path("work")
RECORDS = WORK / "records"
FINGERPRINTS = WORK / "fingerprints.json"
COMPARED = WORK / "compared.json"
CLAIMS = WORK / "claims.json"
FIGURE_NAMES = WORK / "figures.txt"
LOCK = WORK / "lock"
UNFINISHED = WORK / "unfinished"
DIRECTORIES = ("work", "logs", "imaging", "features", "models", "figures")


def cache() -> Path:
    return Path(os.environ.get("BOLDCAST_HOME") or "~/.cache/boldcast").expanduser().absolute()


def derivative(name: str, folder: str, suffix: str) -> Path:
    """A BIDS derivative of the image whose entities are `name`, such as sub-01_ses-2_task-rest."""
    levels = [entity for entity in name.split("_") if entity.startswith(("sub-", "ses-"))]
    return IMAGING.joinpath(*levels, folder, f"{name}_{suffix}")


def raw_signals(scan_id: str) -> Path:
    return derivative(scan_id, "func", "desc-rois_timeseries.npz")


def feature_table(atlas: str, table: str) -> Path:
    return Path("features", atlas, f"{table}.parquet")


def feature_part(atlas: str, table: str, bucket: int) -> Path:
    return feature_table(atlas, table) / f"part-{bucket:02}.parquet"


def scan_rows(bucket: int) -> Path:
    return WORK / "scans" / f"part-{bucket:02}.parquet"


def atlases_of(model: str) -> list[str]:
    """`model` is <id>/<inputs>, here and below."""
    inputs = model.partition("/")[2]
    return [] if inputs == "clinical" else inputs.split("+")


def model_table(model: str, table: str) -> Path:
    return Path("models", model, f"{table}.parquet")


def bundle(model: str, split: int = -1) -> Path:
    """The final model's. Those of the numbered splits are kept only for interpretation."""
    return Path("models", model, "bundle") if split < 0 else WORK / "splits" / model / str(split)


def figure(name: str) -> Path:
    return CAPTIONS.with_name(f"{name}.png")


def plan(stage: str) -> Path:
    return WORK / "plan" / f"{stage}.json"


def record(stage: str, job: str = "{job}") -> str:
    return f"{RECORDS}/{stage}/{job}.json"


def log(stage: str, job: str = "{job}") -> str:
    return f"logs/{stage}/{job}.log"
