"""Where a site's MLflow store is: on a server, or embedded in `home`."""

import uuid
from pathlib import Path

from filelock import FileLock

from footfall.settings import Settings

_TOKEN_NAME = ".mlflow-id"


def tracking_uri(settings: Settings) -> str:
    return settings.tracking.uri or f"sqlite:///{_embedded(settings)}"


def has_store(settings: Settings) -> bool:
    return bool(settings.tracking.uri) or _embedded(settings).exists()


def create_store(settings: Settings) -> str:
    """Unless there is one. Returns its identity, which changes when it is made anew."""
    if settings.tracking.uri:
        return settings.tracking.uri
    store = _embedded(settings)
    token = store.with_name(_TOKEN_NAME)
    with FileLock(store.with_name(".mlflow.lock")):
        if not store.exists():
            token.write_text(uuid.uuid4().hex)
            _create_database(store)
    return token.read_text() if token.exists() else store.name


def _embedded(settings: Settings) -> Path:
    return settings.home / "mlflow.db"


def _create_database(store: Path) -> None:
    """MLflow can't resume a schema that it half made, so the store appears only once whole."""
    from mlflow.store.db.utils import _initialize_tables, create_sqlalchemy_engine

    draft = store.with_name(".mlflow-draft.db")
    for leftover in store.parent.glob(f"{draft.name}*"):
        leftover.unlink()
    engine = create_sqlalchemy_engine(f"sqlite:///{draft}")
    _initialize_tables(engine)
    engine.dispose()
    draft.rename(store)
