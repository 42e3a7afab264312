#include "heap/report/blame.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/paths.h"
#include "heap/report/labels.h"

namespace thimble::heap {
namespace {

// clang-format off
constexpr const char* kWrappers[] = {
    // By custom: xmalloc, zmalloc, g_malloc0, cv::fastMalloc, PyMem_RawRealloc, and every allocator class.
    "*[mMcC]alloc", "*[mMcC]alloc[0z]", "*[rR]ealloc", "*[mMcC]alloc_n", "*[mM]alloc0_n", "*realloc_n", "*reallocarray",
    "*[mc]alloc_usable*", "*realloc_usable*", "*alloc_array", "*[sS]trdup", "*strndup", "*memalign", "*aligned_alloc",
    "*::allocate", "*::do_allocate", "operator new*", "*::operator new*", "mmap", "mmap64", "xmmap",
    // The standard libraries of C++ and Rust.
    "std::*", "__gnu_cxx::*", "alloc::*", "core::*", "hashbrown::*", "__rust_*", "__rdl_*", "__rg_*", "__rustc::*",
    // CPython, GLib and FFmpeg.
    "PyMem_*", "_PyMem_*", "g_slice_alloc*", "av_buffer_alloc*", "av_fast_*alloc*",
    // Redis, nginx, Apache and PostgreSQL.
    "sdsnew*", "_sdsnewlen", "sdsdup", "sdsempty", "sdsMakeRoomFor*", "_sdsMakeRoomFor", "ngx_alloc", "ngx_palloc*",
    "ngx_pnalloc", "ngx_shm_alloc", "ngx_create_pool", "apr_palloc", "palloc*", "repalloc", "AllocSet*",
    "MemoryContextAlloc*",
    "thimble::Pages::Pages",
};

constexpr const char* kLibraryModules[] = {
    "/lib*.so*", "/usr/lib*.so*", "/usr/local/lib*.so*", "/usr/local/cuda*", "/opt/nvidia/*", "/opt/ros/*",
    "*/site-packages/*", "*/dist-packages/*", "*/lib-dynload/*", "*/libpython3*", "*/libopencv_*",
    "*/libc.so*", "*/ld-*.so*", "*/libgomp*", "*/libtbb*", "*/libthimble*.so*",
};

// Inline and template code ends up in the user's module, and is still the library's.
constexpr const char* kLibrarySources[] = {
    "/usr/include/*", "/usr/local/include/*", "*/include/opencv*", "*/.cargo/registry/*", "*/site-packages/*",
    "*/dist-packages/*", "*/lib/python3*", "<frozen *",
};

constexpr const char* kWrapperSources[] = {"*/include/c++/*", "/rustc/*", "/rust/deps/*", "*/rustlib/src/*"};
constexpr const char* kWrapperModules[] = {"*/libstdc++*", "*/libc++*"};
// clang-format on

// "operator[]" is meant as it stands.
bool matches_one(const char* pattern, const std::string& text) {
  return text == pattern || fnmatch(pattern, text.c_str(), 0) == 0;
}

bool matches(std::span<const char* const> patterns, const std::string& text) {
  return !text.empty() &&
         std::ranges::any_of(patterns, [&](const char* pattern) { return matches_one(pattern, text); });
}

bool matches(const std::vector<std::string>& patterns, const std::string& text) {
  return !text.empty() &&
         std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches_one(pattern.c_str(), text); });
}

bool is_code_of(const std::vector<std::string>& patterns, const Location& location) {
  return matches(patterns, location.module) || matches(patterns, std::string(file_name(location.module))) ||
         matches(patterns, location.file) || matches(patterns, std::string(file_name(location.file)));
}

bool is_library_module(const std::string& path) {
  const std::string_view name = file_name(path);
  return matches(kLibraryModules, path) || name == "python" || name.starts_with("python3");
}

Blame::Role find_role(const Location& location, const BlameRules& rules) {
  using Role = Blame::Role;
  const std::string name = location.function.empty() ? "" : function_label(location);
  const bool is_native = location.module != kScriptModuleName;
  if (matches(rules.wrappers, name) || (is_native && matches(kWrappers, name)) ||
      matches(kWrapperSources, location.file) || matches(kWrapperModules, location.module)) {
    return Role::kWrapper;
  }
  if (is_code_of(rules.libraries, location)) return Role::kLibrary;
  if (is_code_of(rules.own, location)) return Role::kOwn;
  const bool is_library =
      is_library_module(location.module) || matches(kLibrarySources, location.file) || name.starts_with("cv::");
  return is_library ? Role::kLibrary : Role::kOwn;
}

}  // namespace

Blame::Role Blame::role_of(std::uint32_t location) const {
  Role& role = roles_[location];
  if (role == Role::kUnknown) role = find_role(profile_.locations[location], rules_);
  return role;
}

std::size_t Blame::blamed_frame(std::span<const std::uint32_t> stack) const {
  auto found = std::ranges::find_if(stack, [this](std::uint32_t i) { return role_of(i) == Role::kOwn; });
  // A line of an installed script says more than the interpreter's insides.
  if (found == stack.end()) {
    found = std::ranges::find_if(stack, [this](std::uint32_t i) {
      return profile_.locations[i].module == kScriptModuleName && role_of(i) != Role::kWrapper;
    });
  }
  if (found == stack.end())
    found = std::ranges::find_if(stack, [this](std::uint32_t i) { return role_of(i) != Role::kWrapper; });
  return found == stack.end() ? 0 : found - stack.begin();
}

}  // namespace thimble::heap
