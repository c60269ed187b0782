import pytest

from support.senders import Sender


@pytest.fixture
def site(tmp_path):
    return Sender(tmp_path / "site")
