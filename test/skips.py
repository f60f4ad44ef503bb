"""Skips a test that this machine cannot run, in a way that `./dev test` shows and counts."""

import os
import unittest
from collections.abc import Callable
from pathlib import Path


def report(line: str) -> None:
    with Path(os.environ.get("TEST_WARNINGS_OUTPUT_FILE", os.devnull)).open("a") as warnings:
        print(line, file=warnings)


def needs[Test: Callable[..., object]](present: object, lack: str) -> Callable[[Test], Test]:
    """Decorates a test, or a class of them."""

    def decorate(test: Test) -> Test:
        if present:
            return test
        report(f"skipped {test.__name__}, as {lack}")
        return unittest.skip(lack)(test)

    return decorate
