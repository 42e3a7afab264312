"""Runs ONNX's own backend node tests, and holds docs/operators.md to the results.

Every test of the operators that the page lists must pass, unless the page's table of exclusions names it.
A test of any other operator must be refused, so the list is complete.
"""

import re
import sys
import tempfile
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import cases
import onnx
from onnx.backend.test.case import node

PAGE = Path(__file__).resolve().parents[3] / "docs" / "operators.md"
PACKAGED_TESTS = Path("/usr/share/libonnx-testdata/data/node")


@dataclass(frozen=True)
class Exclusion:
    """A row of the table: tests with one of these names may fail, if their error holds `message`."""

    patterns: tuple[str, ...]
    message: str
    release: str
    """The release of ONNX whose tests are mistaken, if that is the reason."""

    def covers(self, name: str, result: cases.Result) -> bool:
        return self.message in result.detail and any(fnmatchcase(name, f"test_{each}") for each in self.patterns)


def section(page: str, title: str) -> str:
    return page.split(f"\n## {title}\n")[1].split("\n## ")[0]


def table_rows(text: str) -> Iterator[list[str]]:
    for line in text.splitlines():
        if line.startswith("| "):
            yield [cell.strip() for cell in line.strip("|").split("|")]


def quoted(text: str) -> list[str]:
    return re.findall(r"`([^`]+)`", text)


def release_in(text: str) -> str:
    found = re.search(r"ONNX (\d+\.\d+)", text)
    return found[1] if found else ""


def operators_in(graph: onnx.GraphProto) -> set[str]:
    inner = (operators_in(attribute.g) for each in graph.node for attribute in each.attribute)
    return {f"{each.domain}.{each.op_type}".lstrip(".") for each in graph.node}.union(*inner)


def write_generated_tests(root: Path) -> list[Path]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Some tests overflow on purpose.
        tests = node.collect_testcases()
    for test in tests:
        assert test.model is not None and test.data_sets is not None
        inputs, outputs = test.data_sets[0]
        cases.write_data(root / test.name, inputs, outputs, test.rtol, test.atol)
        onnx.save(test.model, root / test.name / "model.onnx")
    return [root / test.name for test in tests]


class Checker:
    def __init__(self, program: str, page: str) -> None:
        self.program = program
        self.page = page
        self.operators = {name for row in table_rows(section(page, "Supported operators")) for name in quoted(row[1])}
        rows = [row for row in table_rows(section(page, "Excluded tests")) if quoted(row[0])]
        self.exclusions = [Exclusion(tuple(quoted(row[0])), quoted(row[1])[0], release_in(row[2])) for row in rows]
        self.listed_releases: list[str] = []
        self.used_exclusions: set[Exclusion] = set()
        self.tested: set[str] = set()
        self.problems: list[str] = []

    def check_suite(self, folders: list[Path]) -> str:
        """Returns the end of the suite's row in the table of results."""
        results = cases.run(self.program, folders)
        passed = excluded = 0
        for folder in folders:
            operators, result = operators_in(onnx.load(folder / "model.onnx").graph), results[folder.name]
            if not operators <= self.operators:
                if result.passed or result.detail.startswith("crashed"):
                    self.problems.append(f"{folder.name}: {operators - self.operators} is neither listed nor refused")
            elif result.passed:
                passed += 1
                self.tested |= operators
            elif reasons := {each for each in self.exclusions if each.covers(folder.name, result)}:
                excluded += 1
                self.used_exclusions |= reasons
            else:
                self.problems.append(f"{folder.name}: {result.detail}")
        return f"| {passed:,} | {excluded:,} |"

    def check_row(self, title: str, folders: list[Path]) -> None:
        counts = self.check_suite(folders)
        print(f"{title.strip()}, passed and excluded: {counts}")
        rows = [line for line in self.page.splitlines() if line.startswith(f"| {title}")]
        # Another release of the tests has other counts, and the page has no row for it.
        if not rows:
            return
        self.listed_releases.append(release_in(rows[0]))
        if not rows[0].endswith(counts):
            self.problems.append(f"{PAGE.name} should say {counts} for {title}")


def main(program: str) -> int:
    checker = Checker(program, PAGE.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        checker.check_row(f"ONNX {onnx.__version__} ", write_generated_tests(Path(scratch)))
    packaged = sorted(PACKAGED_TESTS.glob("test_*"))
    if packaged:
        checker.check_row(f"`libonnx-testdata`, {len(packaged)} tests", packaged)
    else:
        print(f"{PACKAGED_TESTS} is absent, so the older tests did not run")
    # Other releases than the page's may lack the tests of an exclusion or an operator.
    if len(checker.listed_releases) == 2:
        needed = {each for each in checker.exclusions if each.release in ("", *checker.listed_releases)}
        checker.problems += [f"no test needs {each}" for each in needed - checker.used_exclusions]
        checker.problems += [f"no test of {name} passed" for name in sorted(checker.operators - checker.tested)]
    print(*checker.problems, sep="\n")
    return 1 if checker.problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
