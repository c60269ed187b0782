"""The base of every table in the configuration file."""

import difflib
from typing import Any

from pydantic import BaseModel, ConfigDict, model_validator


class Section(BaseModel):
    """Immutable settings that refuse a key they don't know, and suggest the likely one."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'; {suggest(key, list(cls.model_fields))}")
        return values


def suggest(name: str, known: list[str], or_else: str = "") -> str:
    """The end of a message about a misspelt `name`."""
    if close := difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.5):
        return f"did you mean '{close[0]}'?"
    return or_else or f"choose from {', '.join(known)}"
