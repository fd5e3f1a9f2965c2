import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["pytester", "tests.support.cli", "tests.support.cluster", "tests.support.node"]

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# Nothing under test, nor any process that it starts, may find the developer's own cluster.
os.environ["KUBECONFIG"] = os.devnull
os.environ.pop("KUBERNETES_SERVICE_HOST", None)


@pytest.fixture(scope="session")
def data():
    """Real manifests and reviews, which are not part of this repository."""
    folder = Path(os.environ.get("KUBEWRIGHT_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip(f"no test data at {folder}; see CONTRIBUTING.md")
    return folder
