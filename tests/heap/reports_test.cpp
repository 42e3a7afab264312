#include "heap/report/reports.h"

#include <gtest/gtest.h>
#include <zlib.h>

#include <protozero/pbf_reader.hpp>

#include "heap/attach/refusals.h"
#include "heap/export/exports.h"
#include "heap/profile/combined_peaks.h"
#include "heap/profile/profile_json.h"
#include "support/corpus.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace thimble::heap {
namespace {

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

// main calls `function`, which fills a vector; main also keeps 50 bytes.
Profile profile_with(const std::string& function, std::uint64_t bytes, std::uint32_t line = 7) {
  Profile profile = {.route = "run", .subject = function};
  profile.locations = {
      {"void std::vector<int, std::allocator<int> >::_M_realloc_insert<int>(int&&)", "", 0, "/bin/app"},
      {function, "/src/load.cpp", line, "/bin/app"},
      {"main", "/src/main.cpp", 3, "/bin/app"},
      {"_start", "", 0, "/bin/app"}};
  Process& process = profile.processes.emplace_back();
  process.totals = {2, 1, bytes + 50, bytes, bytes + 50};
  process.sites = {{{0, 1, 2, 3}, {1, bytes, 1, bytes, 0, 0}}, {{2, 3}, {1, 50, 1, 50, 1, 50}}};
  return profile;
}

TEST(Reports, ShortenNamesToWhatIdentifiesThem) {
  EXPECT_EQ(short_function_name("std::vector<int> app::load<std::pair<int, int> >(char const*) const"), "app::load<>");
  EXPECT_EQ(short_function_name("(anonymous namespace)::run(int)::{lambda()#1}::operator()() const"),
            "run::{lambda#1}::operator()");
  EXPECT_EQ(short_function_name("Log& operator<< <int>(Log&, int)"), "operator<<<>");
  EXPECT_EQ(short_function_name("operator new[](unsigned long)"), "operator new[]");
  EXPECT_EQ(short_function_name("operator_count"), "operator_count");
}

TEST(Reports, ACallSiteIsTheFirstFrameOutsideTheStandardLibrary) {
  const std::vector<CallSite> sites = call_sites(profile_with("load(int)", 1000), &Usage::peak_bytes);
  ASSERT_EQ(sites.size(), 2);
  EXPECT_EQ(sites[0].function, "load");
  EXPECT_EQ(sites[0].place, "load.cpp:7");
  EXPECT_EQ(sites[0].usage.peak_bytes, 1000);
}

TEST(Reports, FoldedStacksRunFromMainInwards) {
  EXPECT_EQ(folded_stacks(profile_with("load(int)", 1000), &Usage::peak_bytes),
            "main 50\nmain;load;std::vector<>::_M_realloc_insert<> 1000\n");
}

TEST(Reports, NamesStayText) {
  Profile profile = profile_with("a;b\n\x1b[2J\xff", 1000);
  profile.locations[1].file = "x<img src=x>.c";
  profile.locations[2].function = profile.subject = "</script><script>alert(1)</script>";
  const std::string page = html_report(profile);
  EXPECT_FALSE(has(page, "<script>alert") || has(page, "<img"));
  EXPECT_FALSE(has(text_report(profile, {}), "\x1b"));
  EXPECT_TRUE(has(folded_stacks(profile, &Usage::peak_bytes), ";a,b\\"));
  EXPECT_EQ(profile_from_json(profile_to_json(profile), "saved").subject, profile.subject);
}

TEST(Reports, ADiffMatchesFunctionsWhoseLinesMoved) {
  const std::string grown = text_diff(profile_with("load(int)", 1000), profile_with("load(int)", 3048, 20), 10);
  EXPECT_TRUE(has(grown, "+2,048") && has(grown, "+2.0 KiB") && has(grown, "  load\n")) << grown;
  EXPECT_FALSE(has(grown, "main")) << grown;
  const std::string renamed = text_diff(profile_with("load(int)", 1000), profile_with("read(int)", 1000), 10);
  EXPECT_TRUE(has(renamed, "load (gone)") && has(renamed, "read (new)")) << renamed;
  EXPECT_TRUE(has(json_diff(profile_with("load(int)", 1000), profile_with("load(int)", 400)), "\"change\": -600"));
}

// `function` also maps `bytes`, half of which are resident.
Profile profile_with_mapping(std::uint64_t bytes) {
  Profile profile = profile_with("load(int)", 1000);
  Process& process = profile.processes[0];
  process.totals.maps = 1;
  process.totals.mapped_peak_bytes = process.totals.peak_rss_bytes = bytes;
  process.mapping_sites = {{{1, 2, 3}, {1, bytes, 0, bytes, 0, 0, bytes / 2}}};
  process.owners = {{OwnerKind::kMapping, "weights", bytes / 2, {1, 2, 3}}};
  process.resident_timeline = {1000, 1000, {5, bytes}, {5, 7}};
  return profile;
}

TEST(Reports, MappingsAndOwnersAreInEveryOne) {
  const Profile profile = profile_with_mapping(8192);
  const std::string text = text_report(profile, {});
  EXPECT_TRUE(has(text, "4.0 KiB  50.0%  weights") && has(text, "4.0 KiB  50.0%  not attributed")) << text;
  EXPECT_TRUE(has(text, "8.0 KiB  4.0 KiB resident  load")) << text;
  EXPECT_EQ(text_report(profile_from_json(profile_to_json(profile), "saved"), {}), text);
  EXPECT_EQ(folded_stacks(profile, {&Usage::resident_bytes, Pool::kMappings}), "main;load 4096\n");
  const std::string diff = text_diff(profile, profile_with_mapping(16384), 5);
  EXPECT_TRUE(has(diff, "+8.0 KiB  load") && has(diff, "Resident, bytes") && has(diff, "weights")) << diff;
  EXPECT_TRUE(has(text_diff(profile_with("load(int)", 1000), profile, 5), "The resident set: a record has no figure"));
}

TEST(CombinedPeaks, AddOnlyWhatWasHeldAtOnce) {
  const auto combined = [](std::uint64_t second_start_ns) {
    Profile profile;
    for (const std::uint64_t start_ns : {std::uint64_t{0}, second_start_ns}) {
      profile.processes.push_back({.totals = {.peak_bytes = 100},
                                   .timeline = {10, 0, {100, 30}, {30, 30}},
                                   .start_ns = start_ns,
                                   .duration_ns = 50});
    }
    combine_peaks(profile);
    return profile.combined.heap_bytes;
  };
  EXPECT_EQ(combined(5), 200);
  EXPECT_EQ(combined(45), 130);
  EXPECT_EQ(combined(60), 100);
}

// The values of a field, each a message or a string. scripts/checks/memory-cases puts both exports to their own tools.
std::vector<std::string> fields_of(const std::string& message, int number) {
  std::vector<std::string> values;
  for (protozero::pbf_reader reader(message); reader.next(number);) values.push_back(reader.get_string());
  return values;
}

TEST(Exports, PprofHasASampleForEachStack) {
  const testing::TemporaryFolder folder;
  gzFile file = gzopen(folder.write("heap.pb.gz", pprof_export(profile_with_mapping(8192))).c_str(), "rb");
  std::string message(4096, '\0');
  message.resize(gzread(file, message.data(), message.size()));
  gzclose(file);
  std::vector<std::vector<std::int64_t>> values;
  for (const std::string& sample : fields_of(message, 2)) {
    protozero::pbf_reader reader(sample);
    ASSERT_TRUE(reader.next(2));
    const auto packed = reader.get_packed_int64();
    values.emplace_back(packed.begin(), packed.end());
  }
  EXPECT_EQ(values,
            (decltype(values){{1, 1000, 0, 0, 1000, 0, 0}, {1, 50, 1, 50, 50, 0, 0}, {0, 0, 0, 0, 0, 8192, 4096}}));
  EXPECT_EQ(fields_of(message, 6).at(0), "");
}

TEST(Exports, PerfettoHasACounterForEachChange) {
  std::vector<std::int64_t> values;
  for (const std::string& packet : fields_of(perfetto_export(profile_with_mapping(8192)), 1)) {
    for (const std::string& event : fields_of(packet, 11)) {
      for (protozero::pbf_reader reader(event); reader.next(30);) values.push_back(reader.get_int64());
    }
  }
  EXPECT_EQ(values, (std::vector<std::int64_t>{5, 8192, 7, 0}));
}

TEST(SavedRecords, BadOnesAreRefusedWithTheCause) {
  const std::string good = profile_to_json(profile_with("load(int)", 1000));
  const auto with = [&](const std::string& from, const std::string& to) {
    return profile_from_json(std::string(good).replace(good.rfind(from), from.size(), to), "saved");
  };
  EXPECT_ERROR(profile_from_json(good.substr(0, 100), "saved"), "saved is neither a heap record nor valid JSON");
  EXPECT_ERROR(profile_from_json("[1]", "saved"), "not from `thimble mem run`");
  EXPECT_ERROR(with("\"version\": 1", "\"version\": 2"), "it has version 2");
  EXPECT_ERROR(with("[2,3]", "[2,4]"), "names location 4");
  EXPECT_ERROR(with("1000", "-1"), "not a whole number");
}

// Never regenerate these files: they stand for those that users have kept.
TEST(SavedRecords, ThoseOfVersion1StillOpen) {
  for (const char* name : {"version1.heap", "version1.json"}) {
    const Profile profile = load_profile(testing::source_path("tests/heap/records/") + name);
    EXPECT_TRUE(text_report(profile, {})
                    .starts_with("Allocated: 62323 bytes in 10 calls\nFreed: 61323 bytes in 9 calls\n"
                                 "Peak marginal memory use: 62123 bytes\n"))
        << name;
    const Process& process = profile.processes.at(0);
    EXPECT_EQ(process.command_line(), "./known mixed run");
    EXPECT_EQ(process.totals.mapped_peak_bytes, 5 << 16);
    EXPECT_EQ(process.timeline.last_bytes.back(), 1000);
    EXPECT_EQ(process.sites.at(3).usage.peak_bytes, 50000);
    EXPECT_TRUE(profile.locations.at(process.sites.at(0).stack.at(0)).module.ends_with("/known"));
  }
}

TEST(SavedRecords, ThoseOfVersion2StillOpen) {
  const Process process = load_profile(testing::source_path("tests/heap/records/version2.heap")).processes.at(0);
  EXPECT_EQ(process.totals.total_peak_bytes, 76 << 20);
  EXPECT_GT(process.totals.peak_rss_bytes, 36 << 20);
  EXPECT_EQ(process.mapping_sites.at(0).usage.resident_bytes, 24 << 20);
  EXPECT_EQ(process.owners.at(1).name, "frames");
}

TEST(Refusals, NameTheirCause) {
  const std::string status = "Uid:\t1000\t1000\t1000\t1000\nNSpid:\t7\nSeccomp:\t2\nSeccomp_filters:\t1\n";
  EXPECT_TRUE(has(why_denied(status, 1001, 0), "belongs to user 1000"));
  EXPECT_TRUE(has(why_denied(status, 1000, 1), "ptrace scope is 1"));
  EXPECT_TRUE(has(why_denied(status, 0, 3), "allows nobody"));
  EXPECT_TRUE(has(why_denied(status, 1000, 0), "not dumpable"));
  EXPECT_ERROR(check_seccomp(status, "Seccomp:\t0\nSeccomp_filters:\t0\n"), "seccomp filter");
  EXPECT_NO_THROW(check_seccomp(status, status));
}

}  // namespace
}  // namespace thimble::heap
