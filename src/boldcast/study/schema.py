"""The study file's one schema. A field's docstring is its entry in the manual."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

TR_RANGE_S = (0.2, 10.0)


def _get_study_file(context: Any) -> Path:
    return (context or {}).get("file", Path.cwd() / "study.yaml")


def _beside_study_file(path: Path, info: ValidationInfo) -> Path:
    if "\0" in str(path):
        raise ValueError("a path cannot hold a NUL character")
    return _get_study_file(info.context).parent / os.path.expanduser(path)  # noqa: PTH111


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


def _with_reasons(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    if not all(isinstance(name, str | int) for name in _as_list(value)):
        raise ValueError("give a list of IDs, or each ID with its reason")
    return dict.fromkeys(_as_list(value), "")


def _group_codes(value: Any) -> Any:
    return value if isinstance(value, dict) else {"all": value}


Location = Annotated[Path, AfterValidator(_beside_study_file)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$", max_length=60)]
Seconds = Annotated[float, Field(ge=TR_RANGE_S[0], le=TR_RANGE_S[1])]
Space = Literal["MNI152NLin2009cAsym", "MNI152NLin6Asym", "MNI152NLin2009aSym"]
Connectivity = Literal["pearson", "partial", "tangent"]
OneOrMore = BeforeValidator(_as_list)
Texts = Annotated[list[str], OneOrMore]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        defer_build=True,
    )


class ImageSource(Section):
    """Raw BIDS, or fMRIPrep derivatives."""

    source: Literal["bids", "fmriprep"]
    """The kind of dataset."""
    path: Location
    """The folder that holds the `sub-*` folders."""
    task: str | None = None
    """The task to take. Without it: `rest`, or else the only task there is."""
    tr: Seconds | None = None
    """Seconds between volumes, for every scan, in place of the sidecars' value. It is refused
    where the sidecars give several valid TRs."""


class SeriesSource(Section):
    """ROI time series made elsewhere: .1D, .tsv, .csv, .txt, .npy or DPARSF's .mat."""

    source: Literal["timeseries"]
    """The kind of dataset."""
    path: Location
    """The folder that holds the files."""
    pattern: str
    """File names under `path`, with `{participant}` and, if needed, `{session}`, `{run}`,
    `{atlas}` and `*`. Without `{atlas}`, the files belong to `atlas`."""
    atlas: str | None = None
    """The atlas of these series. Needed only if the study has several."""
    tr: Annotated[float | str, Field(union_mode="left_to_right")] | None = None
    """Seconds between volumes, or the clinical column that holds them."""
    layout: Literal["time-by-roi", "roi-by-time"] | None = None
    """Needed only where a file is square, or its time axis is in doubt."""
    match_header: bool = True
    """A header sets the ROI order, or else excludes the scan. With `false` it is skipped."""
    denoise: bool = False
    """Detrend and band-pass the series. By default they count as already denoised. Beside images,
    `false` also says that the images' `denoising` and `imaging` settings are not for the series."""

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if "{participant}" not in self.pattern:
            raise ValueError("pattern must hold {participant}, as in '{participant}.1D'")
        if isinstance(self.tr, float) and not TR_RANGE_S[0] <= self.tr <= TR_RANGE_S[1]:
            raise ValueError(f"tr must be in seconds, from {TR_RANGE_S[0]} to {TR_RANGE_S[1]}")
        if self.denoise and self.tr is None:
            raise ValueError("denoise needs tr")
        return self


class AtlasChoice(Section):
    """A built-in atlas by name, or your own."""

    name: Name
    """The folder name under `features/`."""
    rois: Location | None = None
    """Your table, one row per ROI. `index`, `name`, `network`, `x`, `y` and `z` are optional."""
    image: Location | None = None
    """Your label image. Its values are the table's `index`, or else the row numbers from 1."""
    radius_mm: float | None = Field(None, ge=2, le=20)
    """In place of `image`: spheres of this radius around the table's `x`, `y` and `z`."""
    space: Space | None = None
    """The space of `image` or of the centres."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.image and self.radius_mm:
            raise ValueError("give image or radius_mm, not both")
        if (self.image or self.radius_mm) and not (self.space and self.rois):
            raise ValueError("an atlas with image or radius_mm needs rois and space too")
        return self


class Imaging(Section):
    """How raw images are processed."""

    engine: Literal["niimath-greedy", "afni-ants"] = "niimath-greedy"
    """The programs that estimate motion and registrations."""
    dummy_scans: Literal["auto"] | Annotated[int, Field(ge=0)] = "auto"
    """Leading volumes to drop. `auto` drops those that are not yet in a steady state."""
    slice_timing: bool = True
    """Correct slice timing where the sidecar gives it."""
    field_maps: bool = True
    """Correct distortion where a B0 field map is meant for the scan."""


class Denoising(Section):
    """What is removed from ROI signals, and when a scan is too poor to keep."""

    preset: Literal["default", "36p", "acompcor", "none"] = "default"
    """The regressors. `none` also turns the band-pass and censoring off."""
    high_pass_hz: float | None = Field(0.01, gt=0)
    """Slower changes are removed."""
    low_pass_hz: float | None = Field(0.1, gt=0)
    """Faster changes are removed."""
    censor_mm: float | None = Field(0.5, gt=0)
    """Frames with more framewise displacement than this are censored."""
    min_seconds: float = Field(240, ge=0)
    """A scan with fewer kept seconds is excluded."""
    min_degrees_of_freedom: int = Field(15, ge=3)
    """A scan with fewer left after denoising is excluded."""
    max_mean_displacement_mm: float | None = Field(None, gt=0)
    """A scan with a higher mean framewise displacement is excluded."""
    min_coverage: float = Field(0.5, gt=0, le=1)
    """An ROI with a smaller share of its volume covered is missing."""
    max_missing_rois: float = Field(0.75, ge=0, lt=1)
    """A scan with a larger share of an atlas's ROIs missing is excluded."""

    @model_validator(mode="before")
    @classmethod
    def _none_turns_all_off(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("preset") == "none":
            return dict.fromkeys(("high_pass_hz", "low_pass_hz", "censor_mm")) | given
        return given

    @model_validator(mode="after")
    def _has_a_band(self) -> Self:
        if self.high_pass_hz and self.low_pass_hz and self.high_pass_hz >= self.low_pass_hz:
            raise ValueError("high_pass_hz must be below low_pass_hz")
        if self.preset == "acompcor" and (self.high_pass_hz or 0) < 1 / 128:
            raise ValueError("acompcor needs high_pass_hz of 0.008 or more, as its components had")
        return self


class ClinicalData(Section):
    """Clinical tables, and your names for what is in them."""

    table: Annotated[list[Location], OneOrMore, Field(min_length=1)]
    """One or more text files or workbooks, long or wide."""
    sheets: Texts = []
    """The worksheets to read. Needed only where several visible ones list participants."""
    columns: dict[str, str] = {}
    """Boldcast's name to yours, as in `{participant_id: PATIENT, hamd17: HRSD}`."""
    missing: Annotated[dict[str, Texts], BeforeValidator(_group_codes)] = {}
    """Codes that mean no value, beside empty cells, `n/a`, `NA`, `NaN` and `null`: a list for all
    columns, or lists by column, as in `{hamd17_items: [9], all: [-999]}`."""
    visits: Texts = []
    """Visits in time order. Needed only where their names do not tell."""
    sessions: dict[str, str] = {}
    """Scan session to visit. Needed only where their names differ."""
    features: Texts | None = None
    """The columns that clinical models may read. Without it: severity, arm, age and sex."""


class Outcome(Section):
    """What is predicted. Label 1 is always remission."""

    column: str | None = None
    """A ready 0/1 column."""
    scale: Literal["hamd17", "madrs", "qids", "phq9"] | None = None
    """In place of `column`: remission is a low total on this scale."""
    threshold: float | None = None
    """The highest total that is remission. Without it: HAM-D17 7, MADRS 10, QIDS 5, PHQ-9 4."""
    visit: Texts = []
    """The visit of the outcome; or a list, of which a participant's first rated one counts; or
    `concurrent`, for each scan's own visit."""
    predict_from: str | None = None
    """The time of prediction: nothing later is any model's input. Without it: the first visit."""

    @property
    def concurrent(self) -> bool:
        return self.visit == ["concurrent"]

    @model_validator(mode="after")
    def _names_one_outcome(self) -> Self:
        if bool(self.column) == bool(self.scale):
            raise ValueError("give either column or scale")
        if self.scale and not self.visit:
            raise ValueError("scale needs visit, such as week8 or concurrent")
        if self.concurrent and self.predict_from:
            raise ValueError("a concurrent outcome is predicted at each scan: drop predict_from")
        return self


class ModelChoice(Section):
    """A model by name. Any other key is one of that model's settings."""

    model_config = ConfigDict(extra="allow")

    name: str
    """The model."""
    id: Name | None = None
    """Tells two variants apart, and names the folder under `models/`. Without it: the name."""
    atlases: Texts | None = None
    """The atlases to run on. Without it: each that the model can use."""


class Evaluation(Section):
    """How participants are split. All models share the splits."""

    scheme: Literal["kfold", "balanced", "leave-site-out", "holdout"] = "kfold"
    """Stratified k-fold, repeated balanced splits, each site in turn, or held-out cohorts only."""
    folds: int = Field(5, ge=2, le=100)
    """For `kfold`."""
    repeats: int | None = Field(None, ge=1, le=100)
    """Rounds of `kfold` (1 without it), or the number of `balanced` splits (10 without it)."""
    test_share: float = Field(0.15, gt=0, le=0.5)
    """For `balanced`: the share of participants in each test part."""
    validation_share: float = Field(0.165, gt=0, le=0.5)
    """The share of the other participants that picks epochs, settings and thresholds."""
    cohort_column: str = "cohort"
    """The clinical column that names each participant's cohort."""
    held_out: Texts = []
    """Cohorts kept out of all training, and scored once by the final model."""
    harmonise: bool = False
    """Remove site differences from imaging features, as estimated on training participants."""
    seed: int = Field(0, ge=0, lt=2**31)
    """Fixes the splits, the training and the intervals."""

    @model_validator(mode="after")
    def _has_something_to_test(self) -> Self:
        if self.scheme == "holdout" and not self.held_out:
            raise ValueError("scheme holdout needs held_out, the cohorts to test on")
        return self


Source = Annotated[ImageSource | SeriesSource, Field(discriminator="source")]


class Study(Section):
    """The top level. Only `scans` or `clinical` is required. Paths are relative to the file."""

    output: Location = Field(Path("results"), validate_default=True)
    """The folder for all results."""
    title: str | None = None
    """The report's heading."""
    simulated: bool = False
    """Makes the report say that the data are simulated."""
    scans: Annotated[list[Source], OneOrMore] = []
    """One source of scans, or a list of them."""
    exclude: Annotated[dict[str, str], BeforeValidator(_with_reasons)] = {}
    """Scan or participant IDs to leave out: a list, or each with its reason."""
    template: Literal["MNI152NLin2009cAsym", "bundled"] = "MNI152NLin2009cAsym"
    """`bundled` is the ICBM 2009a brain that nilearn ships, and needs no download."""
    atlases: Annotated[
        list[Annotated[AtlasChoice, _short_for("name")]], OneOrMore, Field(min_length=1)
    ] = Field([{"name": "schaefer400-tian3"}], validate_default=True)  # type: ignore[assignment]
    """Built-in names, or your own atlases."""
    imaging: Imaging = Field(default_factory=Imaging)
    """See below."""
    denoising: Annotated[Denoising, _short_for("preset")] = Field(default_factory=Denoising)
    """A preset's name, or see below."""
    connectivity: Connectivity = "tangent"
    """What `linear` learns from. `partial` also adds `partial_z` to the connectivity tables."""
    clinical: Annotated[ClinicalData, _short_for("table")] | None = None
    """A table's path, or see below."""
    outcome: Outcome | None = None
    """Without it, a study stops at features and their quality report."""
    models: Annotated[list[Annotated[ModelChoice, _short_for("name")]], OneOrMore] = []
    """`linear`, `clinical` and `confounds` are added wherever the study has their inputs."""
    evaluation: Evaluation = Field(default_factory=Evaluation)
    """See below."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where neural models train. Only `cuda` fails where there is no GPU."""

    _file: Path = PrivateAttr()

    @property
    def file(self) -> Path:
        """The study file's absolute path, with no symbolic link resolved."""
        return self._file

    def model_post_init(self, context: Any) -> None:
        self._file = _get_study_file(context)

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if not self.scans and not self.clinical:
            raise ValueError("give scans or clinical")
        if self.outcome and not self.clinical:
            raise ValueError("outcome needs clinical, the table that holds it")
        names = [atlas.name.lower() for atlas in self.atlases]
        if len(set(names)) < len(names):
            raise ValueError("an atlas is named twice")
        return self
