import pytest

from tests.live.ollama import obstacle, serve


@pytest.fixture(scope="session")
def ollama():
    """The address of a real Ollama that serves the model "smol" with a window of 2,048 tokens."""
    if reason := obstacle():
        pytest.skip(reason)
    with serve() as address:
        yield address
