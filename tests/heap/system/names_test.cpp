// Functions and lines, wherever a program keeps them.
#include <algorithm>

#include "base/paths.h"
#include "heap/report/call_sites.h"
#include "subjects.h"

namespace thimble::testing {
namespace {

constexpr char kWholeStack[] = "inlined_leaf leaf with_alloca stacks main";

TEST(Names, ComeFromSplitDwarf) {
  EXPECT_EQ(functions_of(mem_run({subject("awkward_split"), "stacks"}), 1001), kWholeStack);
}

TEST(Names, ComeFromSectionsPackedWithZstd) {
  if (access(subject("awkward_zstd").c_str(), X_OK) != 0) GTEST_SKIP() << "needs a linker that writes zstd";
  EXPECT_EQ(functions_of(mem_run({subject("awkward_zstd"), "stacks"}), 1001), kWholeStack);
}

TEST(Names, OfAnotherMachineComeFromASysrootOrDebugFolder) {
  const TemporaryFolder folder;
  const std::string program = folder.path("device/app");
  for (const std::string& path :
       {folder.path("device"), folder.path("debug"), folder.path("root") + folder.path("device")})
    make_folders(path);
  ASSERT_EQ(run_program({OBJCOPY, "--strip-all", subject("known_with_id"), program}).status, 0);
  run_program({THIMBLE_MEM, "run", "--records", folder.path("records"), "--json", folder.path("saved"), program,
               "mixed", "run"});
  unlink(program.c_str());
  run_program({OBJCOPY, "--only-keep-debug", subject("known_with_id"), folder.path("debug/app.debug")});
  run_program({"cp", subject("known_with_id"), folder.path("root") + program});
  make_folders(folder.path("other"));
  run_program({"cp", subject("awkward"), folder.path("other/app")});

  for (const char* record : {"records", "saved"}) {
    const Words report = {THIMBLE_MEM, "report", folder.path(record)};
    for (const Words& flags : {Words{"--sysroot", folder.path("root")}, Words{"--debug-dir", folder.path("debug")}}) {
      const std::string text = run_program(report + flags).out;
      EXPECT_TRUE(has(text, "leak  known.c:") && !has(text, "Function names in")) << text;
    }
    const std::string wrong = run_program(report + Words{"--debug-dir", folder.path("other")}).out;
    EXPECT_TRUE(has(wrong, "app+0x") && has(wrong, "Function names in")) << wrong;
    EXPECT_EQ(run_program(report + Words{"--sysroot", folder.path("absent")}).status, 2);
  }
}

TEST(Names, OfPythonAreItsFilesAndLines) {
  const ProgramResult found = run_program(
      {"python3", "-c", "import sys; assert (3, 10) <= sys.version_info < (3, 15); print(sys.executable, end='')"});
  if (found.status != 0) GTEST_SKIP() << "needs Python 3.10 to 3.14";
  const TemporaryFolder folder;
  const std::string script = folder.write("größe.py", R"py(import threading
def frames():
    yield bytearray(7_000_000)
def gather():
    kept.extend(frames())
kept = []
thread = threading.Thread(target=gather)
thread.start()
thread.join()
for number in range(30):
    exec(compile("kept.append(bytearray(100_000))", f"made{number}/part.py", "exec"))
)py");
  const Measured measured = mem_run({found.out, "-S", script});
  const heap::CallSite site = heap::call_sites(measured.profile, &heap::Usage::peak_bytes).at(0);
  EXPECT_EQ(heap::code_label(site.function, site.place), "frames  größe.py:3");
  EXPECT_TRUE(has(measured.result.err, "from gather  größe.py:5")) << measured.result;
  // These reuse one another's addresses.
  const auto is_made = [](const heap::Location& location) { return location.file.starts_with("made"); };
  EXPECT_EQ(std::ranges::count_if(measured.profile.locations, is_made), 30);
}

}  // namespace
}  // namespace thimble::testing
