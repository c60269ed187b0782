import pytest

from support.trips import ring_trips, train_on, visits_of


@pytest.fixture(scope="session")
def ring_training():
    return train_on(visits_of(ring_trips(400)))
