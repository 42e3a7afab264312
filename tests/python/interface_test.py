"""Pins the package's public names. Lines are only added to interface.txt, so it has each released signature too."""

import ast
import dataclasses
import inspect
import subprocess
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_case import THIMBLE

import thimble

PROTOCOLS = {"__init__", "__call__", "__len__", "__iter__", "__next__", "__enter__", "__exit__", "__array__"}


def signature(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def members(owner: type) -> Iterator[str]:
    yield from (f"({base.__name__})" for base in owner.__bases__ if issubclass(base, Exception))
    yield from (f".{name}" for name in inspect.get_annotations(owner) if not name.startswith("_"))
    for name, member in vars(owner).items():
        if (name.startswith("_") and name not in PROTOCOLS) or name in inspect.get_annotations(owner):
            continue
        if not inspect.isfunction(member):
            yield f".{name}"
        elif name != "__init__" or not (dataclasses.is_dataclass(owner) or "self, _" in signature(member)):
            yield f".{name}{signature(member)}"


def ray_functions() -> Iterator[str]:
    """From the source, as Ray need not be installed."""
    for node in ast.parse(Path(thimble.__file__).with_name("ray.py").read_text()).body:
        if isinstance(node, ast.FunctionDef) and not node.name.startswith("_"):
            for argument in node.args.args + node.args.kwonlyargs:
                argument.annotation = None
            yield f"ray.{node.name}({ast.unparse(node.args)})"


def interface() -> Iterator[str]:
    for name in dir(thimble):
        item = getattr(thimble, name)
        if not name.startswith("_"):
            yield from (name + part for part in (members(item) if isinstance(item, type) else [signature(item)]))
    yield from ray_functions()


def parameters(line: str) -> list[str]:
    return line.partition("(")[2][:-1].split(", ")


def has_grown_into(earlier: str, now: str) -> bool:
    """Whether `now` differs only by new defaults, and by parameters at the end that have one."""
    old, new = parameters(earlier), parameters(now)
    return (
        earlier.partition("(")[0] == now.partition("(")[0]
        and len(new) >= len(old)
        and all(was in (each, each.partition("=")[0]) for was, each in zip(old, new, strict=False))
        and all("=" in each for each in new[len(old) :])
    )


class InterfaceTest(unittest.TestCase):
    maxDiff = None

    def test_the_interface_is_the_one_promised(self) -> None:
        present, pinned = set(interface()), set(Path(__file__).with_name("interface.txt").read_text().splitlines())
        self.assertEqual(present - pinned, set(), "add these to interface.txt")
        broken = [line for line in pinned - present if not any(has_grown_into(line, now) for now in present)]
        self.assertEqual(broken, [], "programs rely on these")
        self.assertEqual(thimble.__all__, [name for name in dir(thimble) if not name.startswith("_")])

    def test_the_version_is_the_commands(self) -> None:
        self.assertEqual(subprocess.check_output([THIMBLE, "--version"], text=True), f"thimble {thimble.__version__}\n")


if __name__ == "__main__":
    unittest.main()
