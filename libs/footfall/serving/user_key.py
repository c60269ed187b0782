"""How a loaded model finds the key to users' past shops."""

import os
from pathlib import Path

from ..errors import FootfallError

KEY_FILE_NAME = "user.key"
KEY_FILE_VARIABLE = "FOOTFALL_USER_KEY_FILE"


def key_from_environment() -> bytes | None:
    path = os.environ.get(KEY_FILE_VARIABLE)
    return read_key(Path(path)) if path else None


def read_key(path: Path) -> bytes:
    try:
        key = bytes.fromhex(path.read_text())
    except (OSError, ValueError) as error:
        raise FootfallError(f"Can't read the user key {path}: {error}.") from None
    if len(key) != 32:
        raise FootfallError(f"The user key {path} must be 64 hexadecimal digits.")
    return key
