// Arrays that end at an inaccessible page, so that reading or writing past them faults even in assembly or in a
// library that no sanitizer sees.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <random>
#include <span>

#include "base/error.h"
#include "base/pages.h"

namespace thimble::testing {

template <class T>
class Guarded : public std::span<T> {
 public:
  explicit Guarded(std::size_t count, T value = {}) : pages_(round_to_pages(count * sizeof(T)) + 2 * page_bytes()) {
    std::byte* guard = pages_.data() + pages_.size() - page_bytes();
    THIMBLE_CHECK(mprotect(guard, page_bytes(), PROT_NONE) == 0);
    THIMBLE_CHECK(mprotect(pages_.data(), page_bytes(), PROT_NONE) == 0);
    std::span<T>::operator=({reinterpret_cast<T*>(guard) - count, count});
    std::fill_n(this->data(), count, value);
  }

 private:
  Pages pages_;
};

// Seeded, and the same with every standard library.
class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  // Both ends are included.
  int between(int least, int most) { return least + static_cast<int>(engine_() % (most - least + 1)); }
  float real(float least, float most) { return least + (most - least) * static_cast<float>(engine_() >> 8) * 0x1p-24F; }

  Guarded<float> floats(std::size_t count, float least = -1, float most = 1) {
    Guarded<float> values(count);
    for (float& value : values) value = real(least, most);
    return values;
  }

 private:
  std::mt19937 engine_;
};

}  // namespace thimble::testing
