import pytest

from periop.commands.simulate import simulate


@pytest.fixture(scope="session")
def hospital(tmp_path_factory):
    """Two batches, so that what must hold across parts is tested too."""
    return simulate(6000, tmp_path_factory.mktemp("simulated") / "hospital", seed=1)
