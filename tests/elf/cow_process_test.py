"""`thimble cow --pid`, on a program that writes to known variables and then waits."""

import os
import platform
import re
import subprocess
import unittest
from pathlib import Path

from cow_case import PAGE, CowCase, Json, advice, variables

LOADS_PACKED_RELOCATIONS = [int(part) for part in platform.libc_ver()[1].split(".")] >= [2, 36]

PROGRAM = f"""
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>
#define PAGE {PAGE}
#define ALIGNED __attribute__((aligned(PAGE)))
ALIGNED volatile char written[4 * PAGE] = {{1}}, only_read[2 * PAGE] = {{1}}, restored[PAGE] = {{1}};
ALIGNED volatile char zero_written[6 * PAGE], zero_read[3 * PAGE], untouched[2 * PAGE];
const char *kept[] = {{"a", "b"}}, *moved[] = {{"a", "b"}};

int main(int argc, char **argv) {{
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  /* Under Yama, lets its sibling read its memory. */
  written[PAGE] = written[4 * PAGE - 1] = 7;
  zero_written[2 * PAGE] = zero_written[3 * PAGE] = 7;
  restored[0] = 1;
  moved[1] = moved[0];
  int sum = only_read[0] + only_read[PAGE] + zero_read[0] + zero_read[PAGE];
  /* A plain view of a program is not a loaded one. */
  mmap(NULL, 32 * PAGE, PROT_READ, MAP_PRIVATE, open(argv[0], O_RDONLY), 0);
  if (argc > 1 && fork() == 0) return read(0, &sum, 1);
  return write(1, "ready", 5) + read(0, &sum, 1);
}}
"""
TABLES = ("written", "only_read", "restored", "zero_written", "zero_read", "untouched")


def written_pages(report: Json) -> dict[str, list[int]]:
    """For each table of the program, the numbers of its pages that are said to be written."""
    runs = [run for run in report["files"][0]["pages"] if run["state"] == "written"]
    pages = [run["address"] + page * PAGE for run in runs for page in range(run["count"])]
    tables = {name: variables(report)[name] for name in TABLES}
    return {
        name: [(page - table["address"]) // PAGE for page in pages if 0 <= page - table["address"] < table["bytes"]]
        for name, table in tables.items()
    }


class Process(CowCase):
    def start(self, compiler: str, *arguments: str) -> str:
        self.build("program", PROGRAM, compiler)
        process = subprocess.Popen([self.folder / "program", *arguments], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.addCleanup(process.communicate)  # The end of its input ends it.
        assert process.stdout is not None
        self.assertEqual(process.stdout.read(5), b"ready")
        return str(process.pid)

    def own_report(self, pid: str) -> Json:
        report = self.report("--pid", pid, "--top", "50")
        report["files"] = [file for file in report["files"] if file["file"] == str(self.folder / "program")]
        self.assertEqual(len(report["files"]), 1)
        return report

    def test_names_exactly_the_written_pages(self) -> None:
        expected = {name: list[int]() for name in TABLES} | {"written": [1, 3], "restored": [0], "zero_written": [2, 3]}
        cases = [
            ("gcc",),
            ("gcc", "fork"),
            ("gcc -no-pie",),
            ("clang --ld-path=ld.lld" + (" -Wl,-zpack-relative-relocs" if LOADS_PACKED_RELOCATIONS else ""),),
        ]
        for case in cases:
            with self.subTest(case):
                report = self.own_report(self.start(*case))
                self.assertEqual(written_pages(report), expected)
                found = {name: variables(report)[name] for name in (*TABLES, "kept", "moved")}
                self.assertEqual(
                    {name for name in found if found[name]["changed"]}, {"written", "zero_written", "moved"}
                )
                candidates = {name for name in found if found[name]["const_candidate"]}
                self.assertEqual(candidates, {"only_read", "restored", "kept"})

    def test_the_total_is_the_kernels(self) -> None:
        pid = self.start("gcc")
        report = self.report("--pid", pid, "--statistics")
        smaps = Path(f"/proc/{pid}/smaps").read_text()
        areas = re.findall(r"^([0-9a-f]+)-[0-9a-f]+ \S+ \S+ \S+ \d+ *(.*?)$.*?^Anonymous: +(\d+)", smaps, re.M | re.S)
        own = next(file for file in report["files"] if file["file"].endswith("/program"))
        # The program's .bss is the nameless area straight after its own.
        first = next(i for i, (start, _, _) in enumerate(areas) if int(start, 16) == own["load_bias"])
        last = next(i for i in range(first, len(areas)) if areas[i][1] == "")
        kibibytes = sum(int(anonymous) for _, _, anonymous in areas[first : last + 1])
        self.assertEqual(own["totals"]["dirty_pages"] * PAGE, kibibytes * 1024)

    def test_advice_and_text_follow_what_happened(self) -> None:
        pid = self.start("gcc -g")
        pieces = advice(self.own_report(pid))
        self.assertEqual((pieces["zero_written"]["remedy"], pieces["zero_written"]["saved_pages"]), ("precompute", 2))
        self.assertEqual((pieces["restored"]["remedy"], pieces["restored"]["line"]), ("make_const", 9))
        self.assertFalse({"written", "untouched", "moved"} & set(pieces))
        changed, candidates = self.cow("--pid", pid)[0].split("\n\n")[:2]
        self.assertRegex(changed, r"2 +program +zero_written")
        self.assertIn("only_read", candidates)
        self.cow("--pid", pid, "--max-pages", "5", status=3)

    def test_a_program_that_was_replaced_on_disk(self) -> None:
        pid = self.start("gcc")
        os.unlink(self.folder / "program")
        self.build("program", "int main(void) { return 0; }", "gcc")
        self.assertEqual(written_pages(self.own_report(pid))["written"], [1, 3])

    def test_no_such_process(self) -> None:
        beyond_any = Path("/proc/sys/kernel/pid_max").read_text().strip()
        self.assertIn(f"there is no process {beyond_any}", self.cow("--pid", beyond_any, status=1)[1])


if __name__ == "__main__":
    unittest.main()
