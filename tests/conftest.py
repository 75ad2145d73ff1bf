import os

for library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{library}_NUM_THREADS"] = "1"

# As pyproject.toml has it for this process, for those that tests start.
os.environ["PYTHONWARNINGS"] = (
    "error::DeprecationWarning,error::FutureWarning,ignore:numpy.isfortran"
)

from pathlib import Path  # noqa: E402

import numpy as np  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("real_data") and not os.environ.get("BOLDCAST_TEST_DATA"):
        pytest.skip("set BOLDCAST_TEST_DATA to the folder of real data")
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("there is no CUDA device")


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["BOLDCAST_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def real_data():
    return Path(os.environ["BOLDCAST_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def template(own_cache):
    from boldcast.atlases.catalogue import MNI_2009A
    from boldcast.atlases.template import Template
    from boldcast.stages.fetch import fill

    fill(MNI_2009A, [], [], None)
    return Template.load(MNI_2009A)


@pytest.fixture(scope="session")
def head(template):
    from boldcast.simulate.heads import simulate_head

    return simulate_head(template, np.random.default_rng(1))


@pytest.fixture(scope="session")
def anatomy(head, template):
    from boldcast.imaging.engines import load_engine
    from boldcast.imaging.normalization import normalize

    return normalize(head.t1w, template, load_engine("niimath-greedy"))
