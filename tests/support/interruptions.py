"""Ending a run as a kill would, at a chosen step."""

import contextlib
import itertools

import pytest


class Interrupted(BaseException):
    pass


@contextlib.contextmanager
def interrupted_after(owner, name, calls):
    original, count = getattr(owner, name), itertools.count(1)

    def counting(*arguments, **keywords):
        result = original(*arguments, **keywords)
        if next(count) == calls:
            raise Interrupted
        return result

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, counting)
        yield
