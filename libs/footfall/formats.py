"""The version of everything that is stored: lake manifests and saved models."""

from .errors import FootfallError

FORMAT_VERSION = 2


def check_format(version: int, what: object) -> None:
    if version > FORMAT_VERSION:
        raise FootfallError(
            f"{what} has format version {version}, but this footfall reads up to "
            f"{FORMAT_VERSION}. Upgrade footfall."
        )
