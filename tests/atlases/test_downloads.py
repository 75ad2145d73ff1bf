import hashlib
from types import SimpleNamespace

import nibabel as nb
import numpy as np
import pytest
import requests

from boldcast.atlases import cache, downloads
from boldcast.atlases.volume import Volume
from boldcast.study.errors import StudyError

CONTENT = b"an image"


@pytest.fixture
def served(tmp_path, monkeypatch):
    """Stands in for the network: notes each address, and answers with `served.content`."""
    monkeypatch.setenv("BOLDCAST_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("TEMPLATEFLOW_HOME", str(tmp_path / "templateflow"))
    monkeypatch.setattr(downloads, "RETRY_DELAY_SECONDS", 0)
    check = {"bytes": len(CONTENT), "sha256": hashlib.sha256(CONTENT).hexdigest()}
    real = downloads.sources()
    fetched = {n: s | check for n, s in real.items() if "templateflow" in s or "url" in s}
    monkeypatch.setattr(downloads, "sources", lambda: real | fetched)
    server = SimpleNamespace(content=CONTENT, asked=[], sources=fetched, failure_count=0)

    def get(url, **_):
        server.asked.append(url)
        if server.content is None or len(server.asked) <= server.failure_count:
            raise requests.ConnectionError
        response = requests.Response()
        response.status_code, response._content, response._content_consumed = (
            200,
            server.content,
            True,
        )
        return response

    monkeypatch.setattr(requests, "get", get)
    return server


@pytest.mark.parametrize(
    "name", ["schaefer-17", "MNI152NLin2009cAsym-head", "MNI152NLin6Asym-head", "tian"]
)
def test_exactly_the_named_file_is_asked_for_once(served, name):
    assert downloads.obtain(name).read_bytes() == CONTENT
    downloads.obtain(name)
    assert [url.rsplit("/")[-1] for url in served.asked] == [served.sources[name]["file"]]


@pytest.mark.parametrize("name", ["tian", "schaefer-7"])
def test_download_is_retried_after_connection_errors(served, tmp_path, name):
    served.failure_count = downloads.DOWNLOAD_ATTEMPTS - 1
    assert downloads.obtain(name).read_bytes() == CONTENT
    assert len(served.asked) == downloads.DOWNLOAD_ATTEMPTS
    assert not (tmp_path / "templateflow").exists()


@pytest.mark.parametrize(("content", "request_count"), [(CONTENT, 0), (b"", 1), (b"altered!", 1)])
def test_templateflow_home_is_verified_and_never_written(served, tmp_path, content, request_count):
    directory = tmp_path / "templateflow" / "tpl-MNI152NLin2009cAsym"
    directory.mkdir(parents=True)
    path = directory / served.sources["schaefer-17"]["file"]
    path.write_bytes(content)
    assert downloads.obtain("schaefer-17").read_bytes() == CONTENT
    assert len(served.asked) == request_count
    assert set(directory.parent.rglob("*")) == {directory, path}
    assert path.read_bytes() == content


def test_a_damaged_cache_file_is_fetched_again(served):
    downloads.obtain("tian").write_bytes(b"")
    assert downloads.obtain("tian").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "could not be downloaded"), (b"x", "fails its check")]
)
def test_a_failed_download_names_the_next_step_and_leaves_nothing(served, content, cause):
    served.content = content
    with pytest.raises(StudyError, match=f"{cause}.*--from DIR"):
        downloads.obtain("tian")
    assert not cache.download("tian").exists()


def test_a_folder_is_searched_by_contents_without_the_network(served, tmp_path):
    with pytest.raises(StudyError, match="No file under"):
        downloads.obtain("tian", tmp_path)
    (tmp_path / "renamed.nii.gz").write_bytes(CONTENT)
    assert downloads.obtain("tian", tmp_path).read_bytes() == CONTENT
    with pytest.raises(StudyError, match=r"atlas\.brainnetome\.org"):
        downloads.obtain("brainnetome")
    assert not served.asked


def test_a_label_image_is_recognised_in_another_type_and_orientation(tmp_path, random):
    labels = Volume(random.integers(0, 9, (4, 5, 6), np.uint8), np.diag([2.0, 2, 2, 1]))
    other = nb.Nifti1Image(labels.data.astype("f4"), labels.affine)
    other.as_reoriented(np.array([[0, -1], [2, 1], [1, 1]])).to_filename(tmp_path / "other.nii")
    assert downloads.voxel_digest(Volume.load(tmp_path / "other.nii")) == downloads.voxel_digest(
        labels
    )
