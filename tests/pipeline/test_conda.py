"""A small study under `--sdm conda`. `make test-conda` runs this."""

import os
import shutil

import pandas as pd
import pytest
from studies import boldcast, result

from boldcast.simulate.demo import ATLAS, Design, write_demo

pytestmark = pytest.mark.skipif(
    not os.environ.get("BOLDCAST_TEST_CONDA"), reason="run `make test-conda`"
)


def test_jobs_in_an_environment_give_the_tables_of_those_outside_it(tmp_path):
    study = write_demo(tmp_path / "conda", Design(raw=1, series=20))
    study.write_text(study.read_text().partition("clinical:")[0])
    plain = shutil.copytree(study.parent, tmp_path / "plain") / study.name
    boldcast("run", study, "--", "--sdm", "conda")
    boldcast("run", plain, "features")
    assert list(study.parent.glob("results/.snakemake/conda/*/bin/python"))
    pd.testing.assert_frame_equal(
        *(result(each, f"features/{ATLAS}/connectivity") for each in (study, plain)), atol=1e-4
    )
