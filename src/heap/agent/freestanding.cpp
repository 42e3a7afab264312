// What the compiler expects of a C library. The pointers are volatile, or it would turn each loop back into a call.
#include <cstddef>

extern "C" {

[[gnu::used]] void* memmove(void* to, const void* from, std::size_t bytes) {
  auto* const out = static_cast<volatile char*>(to);
  const auto* const in = static_cast<const char*>(from);
  if (to < from) {
    for (std::size_t i = 0; i < bytes; ++i) out[i] = in[i];
  } else {
    for (std::size_t i = bytes; i-- > 0;) out[i] = in[i];
  }
  return to;
}

[[gnu::used]] void* memcpy(void* to, const void* from, std::size_t bytes) { return memmove(to, from, bytes); }

[[gnu::used]] void* memset(void* to, int value, std::size_t bytes) {
  for (std::size_t i = 0; i < bytes; ++i) static_cast<volatile char*>(to)[i] = static_cast<char>(value);
  return to;
}

}  // extern "C"
