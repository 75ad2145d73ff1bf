import gzip
import shutil

import pytest

from boldcast.study import fingerprints
from boldcast.study.files import atomic
from boldcast.study.fingerprints import Fingerprints


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
def test_a_fingerprint_follows_the_contents_alone(tmp_path, random, name):
    def write(content):
        packed = gzip.compress(content, 0, mtime=0) if name.endswith("gz") else content
        (tmp_path / name).write_bytes(packed)

    content = bytearray(random.bytes(200_000))
    write(content)
    prints = Fingerprints(tmp_path / "store.json")
    before = prints.of(tmp_path / name)
    prints.save()
    assert prints.of(shutil.copy(tmp_path / name, tmp_path / f"copy-{name}")) == before
    content[100_000] ^= 1
    write(content)
    assert Fingerprints(tmp_path / "store.json").of(tmp_path / name) != before


def test_a_stage_covers_the_code_that_it_imports_and_no_other():
    sources = {}
    fingerprints._collect(["stages.coregister"], sources)
    assert {"imaging.fitting", "imaging.distortion", "atlases.volume"} <= sources.keys()
    assert not [name for name in sources if name.startswith(("models", "connectome", "study"))]


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "table").write_text("old")
    with pytest.raises(OSError, match="full"), atomic(tmp_path / "table") as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
