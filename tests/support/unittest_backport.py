"""Gives Python 3.10's TestCase two methods of 3.11's. scripts/common.sh has that Python's environment load this."""

import sys
import unittest
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from typing import Any


def enter(manager: AbstractContextManager[Any], add_cleanup: Callable[..., None]) -> Any:
    stack = ExitStack()
    add_cleanup(stack.close)
    return stack.enter_context(manager)


if sys.version_info < (3, 11):
    case: Any = unittest.TestCase
    case.enterContext = lambda self, manager: enter(manager, self.addCleanup)
    case.enterClassContext = classmethod(lambda cls, manager: enter(manager, cls.addClassCleanup))
