"""Where a site's MLflow store is: on a server, or embedded in `home`, which may move."""

import json
import uuid
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from filelock import FileLock

from footfall.settings import Settings

from ..lake.files import Files

_OWNER_FILE_NAME = ".owner.json"
_LOCATION_COLUMNS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def tracking_uri(settings: Settings) -> str:
    return settings.tracking.uri or f"sqlite:///{_embedded(settings)}"


def is_embedded(settings: Settings) -> bool:
    return not settings.tracking.uri


def is_server(settings: Settings) -> bool:
    return tracking_uri(settings).startswith(("http", "databricks"))


def has_store(settings: Settings) -> bool:
    return not is_embedded(settings) or _embedded(settings).exists()


def artifacts_uri(settings: Settings) -> str:
    """Where files go unless a server chooses."""
    return (settings.home / "mlartifacts").as_uri()


def create_store(settings: Settings) -> None:
    """Unless there is one."""
    if has_store(settings):
        return
    store = _embedded(settings)
    with FileLock(store.with_name(".mlflow.lock")):
        if not store.exists():
            _create_database(store)


def follow_folder(settings: Settings, recorded: str) -> None:
    """MLflow records absolute paths, which a moved or copied `home` has left behind.

    `recorded` is the artifact location of one of the site's experiments.
    """
    import sqlalchemy as sql

    old, _, name = recorded.rpartition("/")
    new = artifacts_uri(settings)
    if is_server(settings) or not old.endswith("/mlartifacts") or old == new:
        return
    # A database elsewhere still serves the original of a copy.
    has_moved = _path_of(f"{new}/{name}").exists() and not _path_of(old).exists()
    if not (is_embedded(settings) or has_moved):
        return
    engine = sql.create_engine(tracking_uri(settings), poolclass=sql.NullPool)
    with engine.begin() as connection:
        for table, name in _LOCATION_COLUMNS.items():
            column = sql.column(name, sql.String)
            moved = sql.table(table, column).update().where(column.startswith(old, autoescape=True))
            connection.execute(moved.values({name: sql.func.replace(column, f"{old}/", f"{new}/")}))


def owner_id(settings: Settings) -> str:
    """Names this folder of the site in a shared registry. A move keeps it, and a copy doesn't."""
    folder = settings.home / settings.site
    with FileLock(folder / ".owner.lock"):
        owner = _read_owner(folder)
        if owner.get("folder") != str(folder):
            is_copy = not owner or _read_owner(Path(owner["folder"])) == owner
            owner = {"id": uuid.uuid4().hex if is_copy else owner["id"], "folder": str(folder)}
            Files(str(folder)).write(_OWNER_FILE_NAME, json.dumps(owner).encode())
    return owner["id"]


def _read_owner(folder: Path) -> dict[str, str]:
    path = folder / _OWNER_FILE_NAME
    return json.loads(path.read_text()) if path.exists() else {}


def _path_of(uri: str) -> Path:
    return Path(url2pathname(urlsplit(uri).path))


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
