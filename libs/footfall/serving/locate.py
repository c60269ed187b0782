"""The registered locate model."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from ..locate.model import REQUIREMENTS, LocateModel
from ..privacy.pseudonyms import key_check_of
from ..reading import kinds
from ..tables import LOCATE_PREDICTIONS, SCANS
from .service import Service, log
from .user_key import KEY_FILE_NAME, KEY_FILE_VARIABLE, key_from_environment


class LocateService(Service):
    kinds = (kinds.SCANS,)
    predictions = LOCATE_PREDICTIONS
    requirements = (*Service.requirements, *REQUIREMENTS)

    def load(self, folder: Path) -> None:
        super().load(folder)
        self.model = LocateModel.load(folder / "model")
        self.default_options = {"user_key": key_from_environment()}
        self._has_warned = False

    def rank(self, rows: pa.Table, top_k: int, **options: Any) -> pa.Table:
        # A trial of the packaging names no key, and has no need of one.
        if "user_key" in options and not self._has_warned:
            self._warn_unless_users_are_known(options["user_key"])
        options = {**self.default_options, **options}
        return self.model.predict(rows.select(SCANS.names), top_k, **options)

    def _warn_unless_users_are_known(self, key: bytes | None) -> None:
        if self.model.key_check not in (None, key_check_of(key)):
            self._has_warned = True
            log.warning(
                "The locate model (version %s) has users' past shops, but %s, so every user counts "
                "as unseen and it answers less well. Set %s to the %s that it was trained with.",
                self.version,
                "was given another key than theirs" if key else "no key to them",
                KEY_FILE_VARIABLE,
                KEY_FILE_NAME,
            )
