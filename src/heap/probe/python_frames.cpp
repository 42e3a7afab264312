#include "heap/probe/python_frames.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <iterator>

#include "heap/core/record_space.h"

namespace thimble::heap {
namespace {

constexpr int kAbsent = -1;

// Offsets into the interpreter's structures, from the headers of each version's 64-bit build.
struct Layout {
  int thread_frame;   // In PyThreadState: the innermost frame, or else the _PyCFrame that has it.
  int c_frame_frame;  // In _PyCFrame.
  int frame_caller;
  int frame_code;
  int frame_instruction;  // A pointer into the code object, or else an index.
  int frame_owner;
  int code_name;
  int code_file;
  int code_first_line;
  int code_line_table;
  int code_instructions;
  int ascii_characters;  // In a compact str of either form.
  int other_characters;
};

constexpr int kFirstMinorVersion = 10;
constexpr Layout kLayouts[] = {
    {24, kAbsent, 24, 32, 96, kAbsent, 112, 104, 40, 120, kAbsent, 48, 72},
    {56, 8, 48, 32, 56, 69, 128, 112, 72, 136, 184, 48, 72},
    {56, 0, 8, 0, 56, 70, 128, 112, 68, 136, 192, 40, 56},
    {72, kAbsent, 8, 0, 56, 70, 128, 112, 68, 136, 200, 40, 56},
    {72, kAbsent, 8, 0, 56, 74, 128, 112, 68, 136, 208, 40, 56},
};

// These are the same in every version.
constexpr int kObjectType = 8;
constexpr int kStringLength = 16;
constexpr int kStringHash = 24;
constexpr int kStringState = 32;
constexpr char kFirstInternalOwner = 3;  // Such frames only mark where C called in.
constexpr std::uintptr_t kReferenceTagBits = 3;
constexpr int kInstructionBytes = 2;

constexpr std::size_t kMostCharacters = 512;

// Each import takes five frames of the import machinery, which Python leaves out of its own tracebacks too.
constexpr char kHiddenFiles[] = "<frozen importlib";
constexpr std::uint64_t kHidden = 1;

struct Interpreter {
  Layout layout;
  std::uintptr_t loop_begin;
  std::uintptr_t loop_bytes;
  const void* code_type;
  int (*is_initialized)();
  const char* (*this_thread)();
  int (*line_of)(const void* code, int byte_offset);
  pthread_t main_thread;
} python;

std::atomic<int> readers;  // Other than the main thread, which is the one that shuts down.

template <class T>
T field(const char* object, int offset) {
  T value;
  std::memcpy(static_cast<void*>(&value), object + offset, sizeof value);
  return value;
}

template <class Pointer>
bool find(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_DEFAULT, name));
  return pointer != nullptr;
}

// Of all of an ASCII string, and the start of any other. It reads backwards, at most into the string's header.
std::uint64_t hash_of_characters(const char* string) {
  std::uint64_t hash = 0;
  for (auto end = field<std::int64_t>(string, kStringLength); end > 0; end -= sizeof hash) {
    hash = std::rotl(hash, 7) + field<std::uint64_t>(string + end, python.layout.ascii_characters - 8);
  }
  return hash;
}

// Addresses alone would not do: a module's code, which starts at line 1, is freed with its strings once it has run,
// and the next module's takes their places.
std::uint64_t identity_of(const char* code) {
  const auto* const file = field<const char*>(code, python.layout.code_file);
  const std::uint64_t first_line = field<std::uint32_t>(code, python.layout.code_first_line);
  const std::uint64_t parts = field<std::uint64_t>(code, python.layout.code_name) * 3 +
                              field<std::uint64_t>(code, python.layout.code_line_table) * 0x10001 +
                              reinterpret_cast<std::uint64_t>(file) * 0x100000001 + (first_line << 44) +
                              (first_line <= 1 ? hash_of_characters(file) : field<std::uint64_t>(file, kStringHash));
  return reinterpret_cast<std::uint64_t>(code) * 0xff51afd7ed558ccd ^ parts * CallStack::kSeed;
}

std::uint64_t key_of(std::uint64_t identity, int byte_offset) {
  return identity + 2 * static_cast<std::uint64_t>(byte_offset) + 1;
}

// The interpreter's own encoder would allocate.
char* write_utf8(std::uint32_t code, char* out) {
  // Below 0xdd00 is how Python keeps a file name's bytes that were not UTF-8.
  if (code < 0x80 || (code >= 0xdc80 && code < 0xdd00)) {
    *out++ = static_cast<char>(code);
    return out;
  }
  const int more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  *out++ = static_cast<char>(0xff80 >> more | code >> 6 * more);
  for (int i = more; i-- > 0;) *out++ = static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
  return out;
}

// Writes the end of a str, and a zero.
char* write_string(const char* string, char* out) {
  const auto state = field<std::uint32_t>(string, kStringState);
  const std::size_t width = state >> 2 & 7;
  const bool is_compact = (state & 0x20) != 0 && width <= 4;
  const bool is_ascii = (state & 0x40) != 0;
  const char* const characters = string + (is_ascii ? python.layout.ascii_characters : python.layout.other_characters);
  const std::size_t length = is_compact ? field<std::size_t>(string, kStringLength) : 0;
  for (std::size_t i = length > kMostCharacters ? length - kMostCharacters : 0; i < length; ++i) {
    std::uint32_t code = 0;
    std::memcpy(&code, characters + i * width, width);
    out = write_utf8(code == 0 ? '?' : code, out);
  }
  *out++ = '\0';
  return out;
}

// Returns their offset in the text, or 0 if it is full.
std::uint32_t write_names(record::Header& header, const char* code, std::size_t page_bytes) {
  const Locked locked(header.text_lock);
  if (!locked || !record::has_room<char>(header, header.text, 2 * (4 * kMostCharacters + 1), page_bytes)) return 0;
  char* const text = record::items<char>(header, header.text);
  const std::uint32_t offset = header.text.count;
  char* const name = write_string(field<const char*>(code, python.layout.code_file), text + offset);
  header.text.count = write_string(field<const char*>(code, python.layout.code_name), name) - text;
  return offset;
}

const char* innermost_frame() {
  const char* const thread = python.is_initialized() != 0 ? python.this_thread() : nullptr;
  const char* const frame = thread != nullptr ? field<const char*>(thread, python.layout.thread_frame) : nullptr;
  const bool is_indirect = frame != nullptr && python.layout.c_frame_frame != kAbsent;
  return is_indirect ? field<const char*>(frame, python.layout.c_frame_frame) : frame;
}

int byte_offset_of(const char* frame, const char* code) {
  const Layout& layout = python.layout;
  if (layout.code_instructions == kAbsent) return field<int>(frame, layout.frame_instruction) * kInstructionBytes;
  return static_cast<int>(field<const char*>(frame, layout.frame_instruction) - code - layout.code_instructions);
}

}  // namespace

bool find_python_interpreter() {
  const char* (*version)() = nullptr;
  void* loop = nullptr;
  if (!find(version, "Py_GetVersion") || !find(loop, "_PyEval_EvalFrameDefault")) return false;
  // Builds without the global lock, or that trace references, have other layouts.
  if (std::strstr(version(), "free-threading") != nullptr ||
      dlsym(RTLD_DEFAULT, "PyModule_Create2TraceRefs") != nullptr)
    return false;
  const std::size_t index = std::strtoul(version() + 2, nullptr, 10) - kFirstMinorVersion;
  Dl_info info{};
  ElfW(Sym)* symbol = nullptr;
  const bool usable = version()[0] == '3' && index < std::size(kLayouts) && find(python.code_type, "PyCode_Type") &&
                      find(python.this_thread, "PyGILState_GetThisThreadState") &&
                      find(python.line_of, "PyCode_Addr2Line") &&
                      dladdr1(loop, &info, reinterpret_cast<void**>(&symbol), RTLD_DL_SYMENT) != 0 &&
                      symbol != nullptr && find(python.is_initialized, "Py_IsInitialized");
  if (!usable) return false;
  python.layout = kLayouts[index];
  python.loop_begin = reinterpret_cast<std::uintptr_t>(loop);
  python.loop_bytes = symbol->st_size;
  python.main_thread = pthread_self();
  pthread_atfork(nullptr, nullptr, [] {
    python.main_thread = pthread_self();
    readers = 0;
  });
  return true;
}

bool is_in_python_interpreter(std::uintptr_t return_address) {
  return return_address - 1 - python.loop_begin < python.loop_bytes;
}

void wait_for_python_readers() {
  if (python.loop_bytes == 0 || python.is_initialized() != 0) return;
  for (Patience patience; readers != 0 && patience.wait();) {
  }
}

void PythonFrames::append(record::Header& header, CallStack& stack, std::size_t page_bytes) {
  const Layout& layout = python.layout;
  const bool may_be_overtaken = !THIMBLE_HAS_ONE_THREAD && pthread_self() != python.main_thread;
  if (may_be_overtaken) ++readers;
  const std::size_t most = stack.depth + CallStack::kMostScriptFrames;
  for (const char* frame = innermost_frame(); frame != nullptr && stack.depth < most;
       frame = field<const char*>(frame, layout.frame_caller)) {
    if (layout.frame_owner != kAbsent && frame[layout.frame_owner] >= kFirstInternalOwner) continue;
    const auto* const code =
        reinterpret_cast<const char*>(field<std::uintptr_t>(frame, layout.frame_code) & ~kReferenceTagBits);
    if (code == nullptr || field<const void*>(code, kObjectType) != python.code_type) continue;
    const std::uint64_t address = address_of(header, frame, code, page_bytes);
    if (address != kHidden) stack.push(address);
  }
  if (may_be_overtaken) --readers;
}

inline std::uint64_t PythonFrames::address_of(record::Header& header, const char* frame, const char* code,
                                              std::size_t page_bytes) {
  const int byte_offset = byte_offset_of(frame, code);
  const std::uint64_t key = key_of(identity_of(code), byte_offset);
  CacheEntry& guess = last_seen_[reinterpret_cast<std::uintptr_t>(frame) / 64 % std::size(last_seen_)];
  CacheEntry::Pair known = guess.get();
  if (known.key != key) {
    known = {key, known_.find(key)};
    if (known.value == 0) known.value = describe(header, code, byte_offset, page_bytes);
    guess.set(known);
  }
  return known.value;
}

// Also kHidden if the record has no room for the names.
[[gnu::noinline]] std::uint64_t PythonFrames::describe(record::Header& header, const char* code, int byte_offset,
                                                       std::size_t page_bytes) {
  const std::uint64_t code_key = identity_of(code);
  std::uint64_t names = known_.find(code_key);
  if (names == 0) {
    names = write_names(header, code, page_bytes);
    if (names == 0) return kHidden;
    known_.store(code_key, names);
  }
  const int line = python.line_of(code, byte_offset);
  const char* const file = record::items<char>(header, header.text) + names;
  const bool is_hidden = std::strncmp(file, kHiddenFiles, sizeof kHiddenFiles - 1) == 0;
  const std::uint64_t address = is_hidden ? kHidden : record::script_address(names, line > 0 ? line : 0);
  known_.store(key_of(code_key, byte_offset), address);
  return address;
}

}  // namespace thimble::heap
