import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import io

from boldcast.connectome.series_layout import read_series
from boldcast.study.errors import ScanFault

NAMES = ["Left A", "Right A", "B", "C", "D"]
ROIS = [{"index": index, "name": name} for index, name in enumerate(NAMES, start=1)]
SERIES = np.random.default_rng(0).normal(size=(40, 5)).round(4)
FRAME = pd.DataFrame(SERIES, columns=NAMES)
WRITERS = {
    "afni.1D": lambda p: np.savetxt(p, SERIES, header="1 2 3 4 5"),
    "padded.txt": lambda p: np.savetxt(p, SERIES, "%16.7e", newline="\r\n"),
    "trailing.txt": lambda p: np.savetxt(p, SERIES, delimiter="\t", newline="\t\n"),
    "numbered.csv": lambda p: pd.DataFrame(SERIES).to_csv(p),
    "european.csv": lambda p: FRAME.to_csv(p, sep=";", decimal=",", index=False),
    "shuffled.tsv": lambda p: FRAME.iloc[:, ::-1].to_csv(p, sep="\t"),
    "named rows.csv": lambda p: FRAME.T.iloc[::-1].to_csv(p),
    "titled.csv": lambda p: p.write_text(
        "Signals, run 1\n\n" + FRAME.to_csv(index=False), "utf-16"
    ),
    "turned.npy": lambda p: np.save(p, SERIES.T),
    "dparsf.mat": lambda p: io.savemat(p, {"ROISignals": SERIES, "other": np.eye(3)}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_reads_the_same(tmp_path, name):
    WRITERS[name](tmp_path / name)
    np.testing.assert_allclose(read_series(tmp_path / name, ROIS, None), SERIES)


@given(
    st.integers(0, 4), st.sampled_from(["", "n/a", "NaN"]), st.sampled_from(",\t"), st.booleans()
)
def test_an_empty_roi_keeps_its_place(tmp_path_factory, roi, mark, separator, header):
    assume(mark or header or 0 < roi < 4)  # Otherwise it looks like a stray separator.
    holed, path = FRAME.copy(), tmp_path_factory.mktemp("s") / "s.txt"
    holed.iloc[:, roi] = np.nan
    holed.to_csv(path, sep=separator, na_rep=mark, index=False, header=header)
    np.testing.assert_allclose(read_series(path, ROIS, None), holed)


@given(st.integers(0, 39), st.sampled_from(["", "n/a"]), st.sampled_from(",\t"))
def test_empty_frame_is_censored_and_blank_line_is_skipped(
    tmp_path_factory, frame, mark, separator
):
    holed, path = FRAME.copy(), tmp_path_factory.mktemp("s") / "s.txt"
    holed.iloc[frame] = np.nan
    path.write_text(holed.to_csv(sep=separator, na_rep=mark, index=False).replace("\n", "\n\n", 3))
    np.testing.assert_allclose(read_series(path, ROIS, None), holed)


@pytest.mark.parametrize(
    ("name", "content", "reason"),
    [
        ("a.tsv", b"", "empty"),
        ("a.tsv", b"1.5\t2\t3\n4\t5\t1\n1\t2", "rows have 2 to 3 cells"),
        ("a.tsv", b"1.5\t2\n4\t5\n", "is 2 by 2, but its atlas has 5"),
        ("a.csv", b"1.1,#DIV/0!,3.2,4.3,1\n4.5,5,1,2,3", "mixes numbers"),
        ("a.npy", b"nonsense", "damaged"),
        ("a.mat", b"nonsense", "damaged"),
    ],
)
def test_a_bad_file_is_a_fault_of_its_scan(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ScanFault, match=f"{name}.*{reason}"):
        read_series(tmp_path / name, ROIS, None)


def test_a_square_file_needs_its_layout(tmp_path):
    np.save(tmp_path / "a.npy", SERIES[:5])
    with pytest.raises(ScanFault, match="square"):
        read_series(tmp_path / "a.npy", ROIS, None)
    np.testing.assert_array_equal(
        read_series(tmp_path / "a.npy", ROIS, "roi-by-time"), SERIES[:5].T
    )


ORDER = [3, 0, 4, 2, 1]
LABELLED_ROIS = [
    roi | {"index": label} for roi, label in zip(ROIS, (11, 21, 12, 22, 30), strict=True)
]


@pytest.mark.parametrize(
    "headings",
    [
        ["left_a", "RIGHT-A", "b", "c", "d"],
        ["atlas.Left A", "atlas.Right A", "atlas.B", "atlas.C", "atlas.D"],
        ["11", "21", "12", "22", "30"],
        ["11.0", "21.0", "12.0", "22.0", "30.0"],
        ["#11", "#21", "#12", "#22", "#30"],
        ["Mean_11", "Mean_21", "Mean_12", "Mean_22", "Mean_30"],
        ["V1", "V2", "V3", "V4", "V5"],
        ["0", "1", "2", "3", "4"],
    ],
)
@pytest.mark.parametrize("has_time_column", [False, True])
def test_every_header_form_sets_roi_order(tmp_path, headings, has_time_column):
    table = pd.DataFrame(SERIES, pd.Index(np.arange(40) * 0.8, name="time"), headings).iloc[
        :, ORDER
    ]
    table.to_csv(tmp_path / "s.tsv", sep="\t", index=has_time_column)
    np.testing.assert_allclose(read_series(tmp_path / "s.tsv", LABELLED_ROIS, None), SERIES)
    if headings[0][0] != "#":
        table.T.to_csv(tmp_path / "s.tsv", sep="\t", header=has_time_column)
        np.testing.assert_allclose(read_series(tmp_path / "s.tsv", LABELLED_ROIS, None), SERIES)


def test_header_above_integer_signals_is_no_frame(tmp_path):
    signals = (1000 + 50 * SERIES).round()
    np.save(tmp_path / "s.npy", np.vstack([[11, 21, 12, 22, 30], signals])[:, ORDER])
    np.testing.assert_array_equal(read_series(tmp_path / "s.npy", LABELLED_ROIS, None), signals)


@pytest.mark.parametrize("headings", [list("vwxyz"), [7, 3, 9, 8, 50], [*NAMES[:4], "B"]])
def test_unmatched_header_is_refused_unless_skipped(tmp_path, headings):
    pd.DataFrame(SERIES, columns=headings).to_csv(tmp_path / "s.csv", index=False)
    with pytest.raises(ScanFault, match=r"do not give the ROI order.*match_header"):
        read_series(tmp_path / "s.csv", ROIS, None)
    np.testing.assert_allclose(read_series(tmp_path / "s.csv", ROIS, None, False), SERIES)


def test_summary_row_and_footer_are_no_frames(tmp_path):
    text = FRAME.to_csv() + "Mean,0.1,0.2,0.3,0.4,0.5\n\nExported by the lab\n"
    (tmp_path / "s.csv").write_text(text)
    np.testing.assert_allclose(read_series(tmp_path / "s.csv", ROIS, None), SERIES)


def test_decimal_commas_between_spaces(tmp_path):
    FRAME.to_csv(tmp_path / "s.1D", sep=" ", decimal=",", index=False, header=False)
    np.testing.assert_allclose(read_series(tmp_path / "s.1D", ROIS, None), SERIES)


def make_rois(count):
    return [{"index": index, "name": f"roi{index}"} for index in range(1, count + 1)]


@pytest.mark.parametrize("transform", [np.asarray, np.triu, lambda r: np.arctanh(r - np.eye(40))])
def test_connectivity_matrix_is_never_a_series(tmp_path, transform):
    np.save(tmp_path / "s.npy", transform(np.corrcoef(SERIES)))
    with pytest.raises(ScanFault, match="matrix, not a time series"):
        read_series(tmp_path / "s.npy", make_rois(40), "time-by-roi")


@pytest.mark.parametrize("transpose", [False, True])
def test_frame_count_is_not_taken_for_roi_count(tmp_path, random, transpose):
    signals = pd.DataFrame(random.normal(size=(90, 60))).ewm(alpha=0.4).mean().to_numpy()
    np.save(tmp_path / "s.npy", signals.T if transpose else signals)
    np.testing.assert_array_equal(read_series(tmp_path / "s.npy", make_rois(60), None), signals)
    with pytest.raises(ScanFault, match="seems to have 60 ROIs and 90 frames"):
        read_series(tmp_path / "s.npy", make_rois(90), None)


@pytest.mark.parametrize("shape", [(32, 16), (150, 20), (100, 60)])
def test_white_noise_in_networks_is_not_refused_for_its_layout(tmp_path, random, shape):
    for _ in range(150):
        networks = random.normal(size=(shape[0], shape[1] // 4)).repeat(4, axis=1)
        np.save(tmp_path / "s.npy", random.normal(size=shape) + random.uniform(0, 2) * networks)
        assert read_series(tmp_path / "s.npy", make_rois(shape[1]), None).shape == shape


@pytest.mark.parametrize("shape", [(10**10, 5), (2**40, 2**40), (-1, 5)])
def test_declared_shape_is_not_allocated(tmp_path, shape):
    with (tmp_path / "s.npy").open("wb") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(stream, header)
        stream.write(bytes(80))
    with pytest.raises(ScanFault, match=r"s\.npy is damaged"):
        read_series(tmp_path / "s.npy", ROIS, None)


def test_damaged_matlab_type_code_does_not_crash(tmp_path):
    io.savemat(tmp_path / "s.mat", {"x": SERIES})
    content = bytearray((tmp_path / "s.mat").read_bytes())
    content[-SERIES.nbytes - 8] = 0  # The first byte of the data element's tag.
    (tmp_path / "s.mat").write_bytes(content)
    with pytest.raises(ScanFault, match=r"s\.mat is damaged"):
        read_series(tmp_path / "s.mat", ROIS, None)


def test_oversized_matlab_matrix_is_refused_and_missing_file_is_an_io_error(tmp_path):
    io.savemat(tmp_path / "s.mat", {"x": np.zeros((30_000, 5), "i1")}, do_compression=True)
    with pytest.raises(ScanFault, match="over the limit"):
        read_series(tmp_path / "s.mat", ROIS, None)
    with pytest.raises(FileNotFoundError):
        read_series(tmp_path / "absent.tsv", ROIS, None)
