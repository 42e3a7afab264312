"""`thimble cow` on objects and archives, and its inputs, filters, limits and formats."""

import csv
import io
import itertools
import os
import struct
import unittest

from cow_case import TARGETS, CowCase, advice, sizes, variables

POINTER = struct.calcsize("P")

EVERY_KIND = """
int filled[700] = {3};
extern int second_name[700] __attribute__((alias("filled")));
int rel[90] = {4}, rel_ro[80] = {5};  /* With -fdata-sections, their sections look like those of pointers. */
__attribute__((section("settings"))) short tuned[40] = {6};
int tentative[900];
int cleared[1100] = {0};
char *changeable[] = {"x", "y", "z"};
const char *const fixed[] = {"x", "y", "z", "w"};
const int shared[2000] = {7};
__thread int each_filled[30] = {8}, each_cleared[60];
"""


def every_kind(pointer: int) -> dict[str, tuple[str, int]]:
    return {
        "filled": ("data", 2800),
        "rel": ("data", 360),
        "rel_ro": ("data", 320),
        "tuned": ("data", 80),
        "tentative": ("bss", 3600),
        "cleared": ("bss", 4400),
        "changeable": ("data_rel", 3 * pointer),
        "fixed": ("data_rel_ro", 4 * pointer),
        "each_filled": ("tdata", 120),
        "each_cleared": ("tbss", 240),
    }


class Objects(CowCase):
    def test_every_kind_however_it_is_compiled(self) -> None:
        for flags in itertools.product(["gcc", "clang"], ["", "-fdata-sections"], ["-fcommon", "-fno-common"]):
            with self.subTest(flags):
                self.build("a.o", EVERY_KIND, " ".join(flags) + " -fPIC -c")
                report = self.report("a.o")
                self.assertEqual(sizes(report), every_kind(POINTER))
                self.assertEqual(variables(report)["filled"]["aliases"], ["second_name"])
                self.assertEqual(report["totals"]["common"], 3600 if "-fcommon" in flags else 0)
                self.assert_agrees_with_size("a.o")

    def test_other_machines(self) -> None:
        for target, pointer in TARGETS.items():
            with self.subTest(target):
                self.build("a.o", EVERY_KIND, f"clang --target={target} -fPIC -c")
                report = self.report("a.o")
                self.assertEqual(sizes(report), every_kind(pointer))
                self.assertEqual(variables(report)["fixed"]["relocations"], 4)

    def test_more_sections_than_sixteen_bits_count(self) -> None:
        self.write("a.s", "".join(f'.section .data.v{i},"aw"\nv{i}: .long 1\n.size v{i},4\n' for i in range(66000)))
        self.tool("as -o a.o a.s")
        totals = self.report("--statistics", "a.o")["symbol_totals"]
        self.assertEqual(totals["data"], 4 * 66000)

    def test_comdat_and_common_copies_count_once(self) -> None:
        for name in "ab":
            source = f"namespace n {{ inline int table[500] = {{1}}; }} int* {name}() {{ return n::table; }}"
            self.build(f"{name}.o", source, "g++ -std=c++17 -c")
        self.build("c.o", "char pool[100];", "gcc -fcommon -c")
        self.build("d.o", "char pool[300];", "gcc -fcommon -c")
        totals = self.report("a.o", "b.o", "c.o", "d.o")["totals"]
        self.assertEqual([totals[key] for key in ("data", "bss", "repeated", "cow_bytes")], [4000, 400, 2100, 2300])
        out, _ = self.cow("a.o", "b.o")
        self.assertEqual(out.split("Bytes in")[0].count("n::table"), 1)

    def test_filters(self) -> None:
        source = "struct Shape { virtual ~Shape(); }; Shape::~Shape() {} int i[100] = {1};"
        self.build("a.o", source, "g++ -fPIC --coverage -c")
        everything = self.report("a.o")
        self.assertIn("vtable for Shape", sizes(everything))
        self.assertFalse(any("Shape" in name for name in sizes(self.report("-x", "a.o")) if "gcov" not in name))
        filtered = self.report("--ignore-cxx", "--ignore-profiling", "a.o")
        self.assertEqual(sizes(filtered), {"i": ("data", 400)})
        totals = filtered["totals"]
        self.assertEqual(totals["cow_bytes"] + totals["ignored"], everything["totals"]["cow_bytes"])

    def test_a_stripped_object_keeps_its_totals(self) -> None:
        self.build("a.o", "int table[100] = {1};")
        self.tool("strip a.o")
        self.assertEqual(self.report("a.o")["totals"]["data"], 400)
        self.assertIn("symbols are missing from a.o", self.cow("a.o")[1])

    def test_advice_is_ranked_and_located(self) -> None:
        source = """int seed();
            struct Table { int values[9000]; Table() { values[0] = seed(); } };
            const Table computed;
            int weights[5000] = {1};
            int* scratch() { static int work[3000]; return work; }
            const char* words[] = {"a", "b"};
            int counter;
            const int* use() { return computed.values; }"""
        expected = [
            ("computed", "constant_initialise", 3),
            ("weights", "make_const", 4),
            ("scratch()::work", "precompute", 5),
            ("words", "use_offsets", 6),
        ]
        for compiler in ("g++ -gdwarf-4", "g++ -g -gz -fdata-sections", "clang++ -gdwarf-5"):
            self.build("a.o", source, f"{compiler} -fPIC -c")
            self.tool("ar rc a.a a.o")
            for name in ("a.o", "a.a"):
                with self.subTest(compiler=compiler, name=name):
                    pieces = advice(self.report(name))
                    self.assertEqual([(key, p["remedy"], p.get("line")) for key, p in pieces.items()], expected)
                    self.assertEqual(os.path.basename(pieces["weights"]["source"]), "a.cpp")


class Inputs(CowCase):
    def setUp(self) -> None:
        super().setUp()
        self.build("one/a_rather_long_member_name.o", "char first[101] = {1};")
        self.build("one/same.o", "char second[200] = {1};")
        self.build("two/same.o", "char third[400] = {1};")
        self.objects = ["one/a_rather_long_member_name.o", "one/same.o", "two/same.o"]

    def test_every_form_of_archive(self) -> None:
        (self.folder / "lib").mkdir()
        for index, archiver in enumerate(["ar qcs", "ar qcS", "ar qcsT", "llvm-ar --format=bsd qcs"]):
            with self.subTest(archiver):
                self.tool(f"{archiver} lib/{index}.a", *self.objects)
                report = self.report("--sort", "input", f"lib/{index}.a")
                self.assertEqual([file["totals"]["data"] for file in report["files"]], [101, 200, 400])
                plain = ["a_rather_long_member_name.o", "same.o", "same.o#2"]
                expected = [f"../{name}" for name in self.objects] if "T" in archiver else plain
                self.assertEqual([file["member"] for file in report["files"]], expected)

    def test_folders_and_lists(self) -> None:
        (self.folder / "two/link.o").symlink_to("same.o")
        (self.folder / "two/loop").symlink_to("..")
        os.mkfifo(self.folder / "two/pipe")
        self.write("list", "\ufeff" + " \r\n\r\n\t".join(self.objects))
        for arguments, stdin in [(["."], ""), (["@list"], ""), (["-"], "one\0two\0"), (["two", "-"], "one\ntwo\n")]:
            with self.subTest(arguments):
                report = self.report(*arguments, stdin=stdin)
                self.assertEqual(report["totals"]["data"], 701)
                self.assertEqual(sorted(os.path.normpath(file["file"]) for file in report["files"]), self.objects)
        self.assertIn("standard input lists no files", self.cow("-", status=1)[1])
        self.assertIn("holds a binary", self.cow("@one/same.o", status=1)[1])

    def test_what_cannot_be_measured_is_named(self) -> None:
        self.build("lto.o", "int x[9] = {1};", "gcc -flto -c")
        self.build("bitcode.o", "int x[9] = {1};", "clang -flto -c")
        self.write("script.so", "/* GNU ld script */\nGROUP ( libc.so.6 )\n")
        self.write("text.o", "hello")
        self.write("empty.o", "")
        self.write("cut.o", (self.folder / "one/same.o").read_bytes()[:300])
        self.write("nothing/notes.txt", "hello")
        causes = {
            "lto.o": "LTO object",
            "bitcode.o": "LTO object",
            "script.so": "linker script",
            "text.o": "not an ELF file",
            "empty.o": "empty file",
            "cut.o": "truncated",
            "nothing": "holds no ELF file",
            "absent.o": "No such file",
        }
        for name, cause in causes.items():
            with self.subTest(name):
                self.assertRegex(self.cow(name, status=1)[1], f"error: .*{name}: .*{cause}")
                self.assertIsNone(self.report(name, status=1)["totals"])
        report = self.report(*causes, "one", status=1)
        self.assertEqual([error["file"] for error in report["errors"]], list(causes))
        self.assertEqual(report["totals"]["data"], 301)

    def test_a_fat_lto_object_is_measured(self) -> None:
        self.build("fat.o", "int x[9] = {1};", "gcc -flto -ffat-lto-objects -c")
        self.assertEqual(sizes(self.report("fat.o")), {"x": ("data", 36)})

    def test_good_members_of_a_damaged_archive_are_reported(self) -> None:
        self.write("notes.txt", "odd")
        self.tool("ar qcs a.a notes.txt", *self.objects)
        self.write("a.a", (self.folder / "a.a").read_bytes()[:-50])
        report = self.report("a.a", status=1)
        self.assertEqual(report["totals"]["data"], 301)
        self.assertEqual([error["file"] for error in report["errors"]], ["a.a(notes.txt)", "a.a"])

    def test_statistics_sorting_and_csv(self) -> None:
        os.rename(self.folder / "two/same.o", self.folder / "=1+1,\x1b.o")
        inputs = ["one", "=1+1,\x1b.o"]
        rows = list(csv.DictReader(io.StringIO(self.cow("--statistics", "--csv", *inputs)[0])))
        self.assertEqual([row["data"] for row in rows], ["400", "200", "101"])
        self.assertEqual(rows[0]["file"], "'=1+1,\\x1b.o")
        rows = list(csv.DictReader(io.StringIO(self.cow("--csv", "--sort", "name", *inputs)[0])))
        self.assertEqual([row["name"] for row in rows], ["first", "second", "third"])
        text, _ = self.cow("--statistics", *inputs)
        self.assertRegex(text, r"701 +0 +0 +0 +701 +0 +total of 3 files")
        self.assertNotIn("\x1b", text)
        self.assertRegex(self.cow("--top", "1", *inputs)[0], r"400 .* third\n +301 +\(2 more")

    def test_limits(self) -> None:
        self.cow("--max-bytes", "701", "one", "two")
        self.assertIn("1 over the limit of 700", self.cow("--max-bytes", "700", "one", "two", status=3)[1])
        self.cow("--max-bytes", "1M", "one", "absent.o", status=1)
        self.build("p.o", "void* const table[1] = {(void*)&table};")
        self.cow("--max-pages", "0", "one")
        self.cow("--max-pages", "0", "p.o", status=3)

    def test_difference(self) -> None:
        function = "int* f(void) { static int kept[10] = {1}; return kept; }"
        self.build("old.o", f"int grows[8] = {{1}}, goes[8]; {function}", "gcc -fdata-sections -c")
        added = "int* g(void) { static int comes[24]; return comes; }"
        self.build("new.o", f"int grows[16] = {{1}}; {function} {added}", "gcc -fdata-sections -c")
        report = self.report("--diff", "old.o", "new.o")
        changes = [(change["name"], change["old_bytes"], change["new_bytes"]) for change in report["variables"]]
        self.assertEqual(changes, [("comes", 0, 96), ("grows", 32, 64), ("goes", 32, 0)])
        self.assertEqual(report["growth"]["cow_bytes"], 96)
        self.assertRegex(
            self.cow("--diff", "old.o", "new.o", "--max-bytes", "95", status=3)[0], r"\+32 +32 +64 .* grows"
        )
        self.cow("--diff", "new.o", "old.o", "--max-bytes", "0")
        self.assertEqual(self.cow("--diff", "absent.o", "new.o", status=1)[0], "")

    def test_usage_errors(self) -> None:
        for arguments in ("", "--diff one", "--json --csv one", "--pid 1 one", "--page-size 5000 one", "--top 0 one"):
            with self.subTest(arguments):
                self.assertIn("Usage: thimble cow", self.cow(*arguments.split(), status=2)[1])


if __name__ == "__main__":
    unittest.main()
