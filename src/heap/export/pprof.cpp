// The field numbers are those of pprof's proto/profile.proto.
#include <zlib.h>

#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "heap/export/exports.h"
#include "heap/export/string_table.h"
#include "heap/report/call_sites.h"

namespace thimble::heap {
namespace {

using protozero::pbf_writer;

namespace pprof {
enum Profile { kSampleType = 1, kSample, kMapping, kLocation, kFunction, kStrings, kComment = 13, kDefaultType };
enum ValueType { kType = 1, kUnit };
enum Sample { kLocationIds = 1, kValues, kLabel };
enum Label { kKey = 1, kNumber = 3 };
enum Mapping { kId = 1, kMappedFile = 5, kHasFunctions = 7, kHasFiles, kHasLines, kHasInlinedCalls };
enum Location { kMappingId = 2, kAddress, kLine };
enum Line { kFunctionId = 1, kLineNumber };
enum Function { kName = 2, kSystemName, kSourceFile };
}  // namespace pprof

struct SampleType {
  const char* name;
  const char* unit;
  Measure measure;
};

// The first four are named as in Go's heap profiles, for which pprof has short options.
constexpr SampleType kSampleTypes[] = {
    {"alloc_objects", "count", &Usage::allocations},
    {"alloc_space", "bytes", &Usage::allocated_bytes},
    {"inuse_objects", "count", &Usage::live_blocks},
    {"inuse_space", "bytes", &Usage::live_bytes},
    {"peak_space", "bytes", &Usage::peak_bytes},
    {"mapped_space", "bytes", {&Usage::peak_bytes, Pool::kMappings}},
    {"mapped_resident_space", "bytes", {&Usage::resident_bytes, Pool::kMappings}},
    {"growth_space", "bytes", kHeapGrowth},
};

std::string gzipped(const std::string& bytes) {
  constexpr int kWindowWithGzipHeader = 15 + 16;
  if (bytes.size() > INT32_MAX) fail("the profile is over 2 GiB, which is the limit of pprof's format");
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kWindowWithGzipHeader, 8, Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  std::string packed(deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = bytes.size();
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = packed.size();
  const int result = deflate(&stream, Z_FINISH);
  deflateEnd(&stream);
  THIMBLE_CHECK(result == Z_STREAM_END);
  packed.resize(stream.total_out);
  return packed;
}

class PprofWriter {
 public:
  explicit PprofWriter(const Profile& profile)
      : profile_(profile), types_(kSampleTypes, std::size(kSampleTypes) - (profile.growth ? 0 : 1)) {}

  std::string write() {
    for (const SampleType& type : types_) {
      pbf_writer out(out_, pprof::kSampleType);
      out.add_uint64(pprof::kType, strings_.id_of(type.name));
      out.add_uint64(pprof::kUnit, strings_.id_of(type.unit));
    }
    for (const Process& process : profile_.processes) {
      if (process.sites.empty() && process.totals.allocations > 0)
        fail("the record has no call stacks to export; measure again without --no-stacks");
      for (const Site& site : process.sites) write_sample(process, site, Pool::kHeap);
      for (const Site& site : process.mapping_sites) write_sample(process, site, Pool::kMappings);
    }
    for (std::size_t i = 0; i < profile_.locations.size(); ++i) write_location(i + 1, profile_.locations[i]);
    write_location(overflow_id(), {.function = "other call sites"});
    for (const std::string& gap : profile_.not_seen)
      out_.add_uint64(pprof::kComment, strings_.id_of("Not seen: " + gap));
    out_.add_uint64(pprof::kDefaultType, strings_.id_of("peak_space"));
    for (const std::string& text : strings_.strings()) out_.add_string(pprof::kStrings, text);
    return gzipped(bytes_);
  }

 private:
  std::uint64_t overflow_id() const { return profile_.locations.size() + 1; }

  void write_sample(const Process& process, const Site& site, Pool pool) {
    std::vector<std::uint64_t> ids;
    for (const std::uint32_t index : shown_stack(profile_, site)) ids.push_back(std::uint64_t{index} + 1);
    if (ids.empty()) ids.push_back(overflow_id());
    std::vector<std::int64_t> values;
    for (const SampleType& type : types_) values.push_back(type.measure.pool == pool ? type.measure.of(site.usage) : 0);
    pbf_writer sample(out_, pprof::kSample);
    sample.add_packed_uint64(pprof::kLocationIds, ids.begin(), ids.end());
    sample.add_packed_int64(pprof::kValues, values.begin(), values.end());
    pbf_writer label(sample, pprof::kLabel);
    label.add_uint64(pprof::kKey, strings_.id_of("pid"));
    label.add_uint64(pprof::kNumber, process.pid);
  }

  void write_location(std::uint64_t id, const Location& location) {
    const std::uint64_t mapping = mapping_of(location.module);
    const std::uint64_t function = function_of(location);
    pbf_writer out(out_, pprof::kLocation);
    out.add_uint64(pprof::kId, id);
    out.add_uint64(pprof::kMappingId, mapping);
    out.add_uint64(pprof::kAddress, location.address);
    pbf_writer line(out, pprof::kLine);
    line.add_uint64(pprof::kFunctionId, function);
    line.add_uint64(pprof::kLineNumber, location.line);
  }

  // All is named already, so pprof is told not to look for the file.
  std::uint64_t mapping_of(const std::string& module) {
    const auto [place, is_new] = mappings_.try_emplace(module, mappings_.size() + 1);
    if (!is_new) return place->second;
    pbf_writer out(out_, pprof::kMapping);
    out.add_uint64(pprof::kId, place->second);
    out.add_uint64(pprof::kMappedFile, strings_.id_of(module));
    for (const int flag : {pprof::kHasFunctions, pprof::kHasFiles, pprof::kHasLines, pprof::kHasInlinedCalls})
      out.add_bool(flag, true);
    return place->second;
  }

  std::uint64_t function_of(const Location& location) {
    const std::string name = function_label(location);
    const auto [place, is_new] = functions_.try_emplace({name, location.file}, functions_.size() + 1);
    if (!is_new) return place->second;
    pbf_writer out(out_, pprof::kFunction);
    out.add_uint64(pprof::kId, place->second);
    out.add_uint64(pprof::kName, strings_.id_of(name));
    out.add_uint64(pprof::kSourceFile, strings_.id_of(location.file));
    return place->second;
  }

  const Profile& profile_;
  std::span<const SampleType> types_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  StringTable strings_;
  std::map<std::string, std::uint64_t> mappings_;
  std::map<std::pair<std::string, std::string>, std::uint64_t> functions_;
};

}  // namespace

std::string pprof_export(const Profile& profile) { return PprofWriter(profile).write(); }

}  // namespace thimble::heap
