"""`thimble cow` on programs and shared libraries."""

import os
import re
import struct
import unittest

from cow_case import PAGE, TARGETS, CowCase, Json, advice, sizes, variables

# Eight pages of constants with pointers on three, and pages that only a write makes private.
TABLES = f"""
#define SLOTS ({PAGE} / sizeof(void*))
#define ALIGNED __attribute__((aligned({PAGE})))
static const char text[] = "text";
ALIGNED const char *const sparse[8 * SLOTS] = {{[0] = text, [1] = text, [70] = text,
                                               [3 * SLOTS - 1] = text, [5 * SLOTS] = text}};
ALIGNED char filled[2 * {PAGE}] = {{1}};
ALIGNED char cleared[5 * {PAGE}];
__thread int each[10] = {{1}}, each_cleared[20];
"""
SHARED = "gcc -fPIC -shared"


def states_of(report: Json, name: str) -> list[str]:
    """The state of each page of a variable."""
    variable = variables(report)[name]
    return [
        run["state"]
        for address in range(variable["address"], variable["address"] + variable["bytes"], PAGE)
        for run in report["files"][0]["pages"]
        if 0 <= address - run["address"] < run["count"] * PAGE and name in run["variables"]
    ]


class Pages(CowCase):
    def assert_tables(self, name: str) -> None:
        report = self.report(name)
        relocated = [page for page, state in enumerate(states_of(report, "sparse")) if state == "relocated"]
        self.assertEqual(relocated, [0, 2, 5])
        self.assertEqual(states_of(report, "cleared"), ["on_write"] * 5)
        self.assertEqual(states_of(report, "filled"), ["on_write"] * 2)
        sparse = variables(report)["sparse"]
        self.assertEqual((sparse["kind"], sparse["relocations"], sparse["dirty_pages"]), ("data_rel_ro", 5, 3))
        self.assertEqual(advice(report)["sparse"]["saved_pages"], 3)
        self.assertEqual((sizes(report)["each"], sizes(report)["each_cleared"]), (("tdata", 40), ("tbss", 80)))

    def test_a_library_from_the_system_linker(self) -> None:
        self.build("a.so", TABLES, SHARED)
        self.assert_tables("a.so")
        self.assert_agrees_with_size("a.so")
        self.assertEqual(states_of(self.report("a.so"), "sparse")[1], "read_only")

    def test_every_machine_and_relocation_format(self) -> None:
        for target in TARGETS:
            self.build("a.o", TABLES, f"clang --target={target} -fPIC -c")
            packed = target.startswith(("x86_64", "armv7", "powerpc64"))
            for packing in ("none", "relr", "android") if packed else ("none",):
                with self.subTest(target=target, packing=packing):
                    self.tool(f"ld.lld -shared --pack-dyn-relocs={packing} -z max-page-size={PAGE} -o a.so a.o")
                    self.assert_tables("a.so")

    def test_other_page_sizes(self) -> None:
        self.build("a.so", TABLES, SHARED)
        small, large = (self.report("--page-size", str(size), "a.so") for size in (PAGE, 1 << 24))
        self.assertGreater(small["totals"]["relocated_pages"], 3)
        self.assertEqual(large["totals"]["relocated_pages"], 1)
        pages = small["totals"]["load_pages"]
        self.cow("--max-pages", str(pages), "a.so")
        self.cow("--max-pages", str(pages - 1), "a.so", status=3)

    def test_copy_and_text_relocations(self) -> None:
        clang = "clang --target=i686-linux-gnu -c"
        self.build("lib.o", f"char big[3 * {PAGE}] = {{1}};", f"{clang} -fPIC")
        self.build("use.o", "extern char big[]; int _start(void) { return big[1]; }", f"{clang} -fno-pic")
        self.tool("ld.lld -shared -o lib.so lib.o")
        self.tool("ld.lld -o program use.o lib.so")
        report = self.report("program")
        self.assertEqual(states_of(report, "big"), ["relocated"] * 3)
        self.assertEqual(report["advice"], [])
        self.tool("ld.lld -shared -z notext -o patched.so use.o")
        pieces = self.report("patched.so")["advice"]
        self.assertEqual([(piece["remedy"], piece["saved_pages"]) for piece in pieces], [("compile_as_pic", 1)])

    def test_stripping_changes_no_total(self) -> None:
        self.build("a.so", TABLES, f"{SHARED} -fvisibility=hidden")
        whole = self.report("a.so")["totals"]
        self.tool("strip a.so")
        stripped = self.report("a.so")
        self.assertEqual((stripped["totals"], sizes(stripped), stripped["files"][0]["stripped"]), (whole, {}, True))
        self.assertIn("symbols are missing", self.cow("a.so")[1])
        self.tool("llvm-objcopy --strip-sections a.so")
        bare = self.report("a.so")["totals"]
        self.assertEqual(bare["load_pages"], whole["load_pages"])
        self.assertGreaterEqual(bare["cow_bytes"], whole["cow_bytes"])

    def test_a_truncated_library_is_refused(self) -> None:
        self.build("a.so", TABLES, SHARED)
        self.tool("llvm-objcopy --strip-sections a.so bare.so")
        for name in ("a.so", "bare.so"):
            os.truncate(self.folder / name, 4 * PAGE)
            self.assertIn("truncated", self.cow(name, status=1)[1])


class DebugFiles(CowCase):
    def split(self, build_id: str, source: str = TABLES) -> None:
        self.build("a.so", source, f"{SHARED} -g -fvisibility=hidden -Wl,--build-id={build_id}")
        self.tool("objcopy --only-keep-debug a.so a.debug")

    def test_by_link_and_checksum(self) -> None:
        self.split("none")
        self.tool("objcopy --strip-all --add-gnu-debuglink=a.debug a.so stripped.so")
        report = self.report("stripped.so")
        self.assertEqual(sizes(report)["sparse"], ("data_rel_ro", 8 * PAGE))
        self.assertEqual(advice(report)["sparse"]["line"], 5)
        self.assertIn("separate debug file", self.cow("a.debug", status=1)[1])
        self.split("none", TABLES + "int later = 1;")
        self.assertTrue(self.report("stripped.so")["files"][0]["stripped"])

    def test_split_dwarf(self) -> None:
        for compiler in ("gcc", "gcc -gdwarf-4", "clang"):
            with self.subTest(compiler):
                self.build("a.o", TABLES, f"{compiler} -g -gsplit-dwarf -fPIC -c")
                self.tool("gcc -shared -o a.so a.o")
                piece = advice(self.report("a.so"))["sparse"]
                self.assertEqual((os.path.basename(piece["source"]), piece["line"]), ("a.c", 5))
                os.unlink(self.folder / "a.dwo")
                self.assertNotIn("source", advice(self.report("a.so"))["sparse"])

    def test_by_build_id(self) -> None:
        self.split("0x0123456789abcdef")
        self.tool("strip a.so")
        self.write("debug/.build-id/01/23456789abcdef.debug", (self.folder / "a.debug").read_bytes())
        self.assertNotIn("sparse", sizes(self.report("a.so")))
        self.assertIn("sparse", sizes(self.report("--debug-dir", "debug", "a.so")))


class Dependencies(CowCase):
    def build_chain(self, tags: str) -> None:
        self.build("lib/libinner.so", "int inner[4] = {1};", SHARED)
        self.build("lib/libouter.so", "extern int inner[]; int* outer = inner;", SHARED, "-Llib -linner")
        link = f"-Llib -louter -Wl,-rpath-link=lib,-rpath=$ORIGIN/../lib,{tags}"
        self.build("bin/program", "extern int* outer; int main(void) { return *outer; }", "gcc", link)

    def found(self, report: Json) -> set[str]:
        return {os.path.realpath(self.folder / file["file"]) for file in report["files"]}

    def test_the_same_libraries_as_the_loader(self) -> None:
        self.build_chain("--disable-new-dtags")
        (self.folder / "link").symlink_to("bin/program")
        loaded = {os.path.realpath(path) for path in re.findall(r"(/\S+) \(0x", self.tool("ldd bin/program"))}
        report = self.report("--deps", "--statistics", "--processes", "40", "link")
        self.assertEqual(self.found(report), loaded | {str(self.folder / "bin/program")})
        self.assertEqual(len(report["files"]), len(loaded) + 1)
        pages = sum(file["totals"]["load_pages"] for file in report["files"])
        self.assertEqual(report["cost"]["load_bytes"], 40 * pages * PAGE)

    def test_runpath_is_not_inherited_and_other_machines_are_passed_over(self) -> None:
        self.build_chain("--enable-new-dtags")
        errors = self.report("--deps", "--statistics", "bin/program", status=1)["errors"]
        self.assertEqual([error["file"] for error in errors], ["libinner.so"])
        self.assertIn("libouter.so needs it", errors[0]["cause"])

        foreign = bytearray((self.folder / "lib/libinner.so").read_bytes())
        struct.pack_into("H", foreign, 18, 22)  # The machine: s390.
        self.write("foreign/libinner.so", bytes(foreign))
        report = self.report("--deps", "--statistics", "bin/program", library_path="foreign:lib")
        self.assertIn(str(self.folder / "lib/libinner.so"), self.found(report))


if __name__ == "__main__":
    unittest.main()
