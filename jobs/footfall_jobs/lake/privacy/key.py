"""The secret under which visitors' ids are hashed. It never enters MLflow."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from footfall.serving.user_key import KEY_FILE_NAME, key_from_environment, read_key
from footfall.settings import Settings


def key_path(settings: Settings) -> Path:
    return settings.home / settings.site / KEY_FILE_NAME


def find_user_key(settings: Settings) -> bytes | None:
    path = key_path(settings)
    return key_from_environment() or (read_key(path) if path.exists() else None)


def make_user_key(settings: Settings) -> bytes:
    if key := find_user_key(settings):
        return key
    path = key_path(settings)
    path.parent.mkdir(parents=True, exist_ok=True)
    # A temporary file is its owner's alone, and a link appears whole and never replaces a key.
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
        print(secrets.token_hex(32), file=draft, flush=True)
        os.link(draft.name, path)
    return read_key(path)
