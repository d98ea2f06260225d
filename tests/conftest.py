import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("STEREOLINE_EXAMPLES", 25)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of public datasets."""
    if "STEREOLINE_DATA" not in os.environ:
        pytest.skip("STEREOLINE_DATA is not set")
    return Path(os.environ["STEREOLINE_DATA"]).resolve()
