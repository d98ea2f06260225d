import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

from stereoline import StereolineError
from stereoline.devices import uses_card

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    phases=[Phase.generate],  # a seed has nothing to shrink
    max_examples=int(os.environ.get("STEREOLINE_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("card"):
        try:
            uses_card("cuda")
        except StereolineError as error:
            pytest.skip(str(error))


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets."""
    if "STEREOLINE_DATA" not in os.environ:
        pytest.skip("STEREOLINE_DATA is not set")
    return Path(os.environ["STEREOLINE_DATA"]).resolve()
