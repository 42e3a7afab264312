"""Gives Python 3.10 the TestCase.enterContext() of 3.11. scripts/common.sh has that Python's environment load it."""

import contextlib
import sys
import unittest
from typing import TypeVar

Entered = TypeVar("Entered")


def enter_context(case: unittest.TestCase, manager: contextlib.AbstractContextManager[Entered]) -> Entered:
    stack = contextlib.ExitStack()
    case.addCleanup(stack.close)
    return stack.enter_context(manager)


if sys.version_info < (3, 11):
    vars(unittest)["TestCase"].enterContext = enter_context
