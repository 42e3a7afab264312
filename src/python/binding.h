// What the files of thimble._native share. That module is private: python/thimble checks the arguments and gives the
// results their form.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace thimble::python {

namespace nb = nanobind;

void define_dense(nb::module_& module);
void define_detector(nb::module_& module);
void define_memory(nb::module_& module);
void define_model(nb::module_& module);
void define_plates(nb::module_& module);
void define_quantize(nb::module_& module);
void define_results(nb::module_& module);
void define_validate(nb::module_& module);
void define_video(nb::module_& module);

// Names in files, and messages that quote them, need not be UTF-8.
inline nb::object text(std::string_view bytes) {
  PyObject* decoded = PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "backslashreplace");
  if (decoded == nullptr) throw nb::python_error();
  return nb::steal(decoded);
}

inline std::string string_of(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// A flat NumPy array that takes the values over.
template <class T>
nb::object array_of(std::vector<T> values) {
  values.reserve(1);  // An array needs an address even when it is empty.
  auto* owned = new std::vector<T>(std::move(values));
  const nb::capsule owner(owned, [](void* vector) noexcept { delete static_cast<std::vector<T>*>(vector); });
  return nb::ndarray<nb::numpy, T>(owned->data(), {owned->size()}, owner).cast();
}

class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python is exiting, and ends a daemon thread by unwinding it, which from here would abort the process.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_;
};

// Holds an object that one thread at a time may use. It is made and used without the GIL.
template <class T>
class Exclusive {
 public:
  template <class Make>
  explicit Exclusive(const Make& make) {
    const WithoutGil released;
    value_.reset(make());
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;
  ~Exclusive() {
    // A child of fork() has none of its threads to join.
    if (getpid() != owner_) std::ignore = value_.release();
  }

  // For reading what never changes once the object is made.
  const T& fixed_part() const { return *value_; }

  // `work` must copy whatever the object's next use would overwrite.
  template <class Work>
  auto use(const Work& work) {
    const WithoutGil released;
    const std::lock_guard lock(mutex_);
    return work(*value_);
  }

 private:
  const pid_t owner_ = getpid();
  std::mutex mutex_;
  std::unique_ptr<T> value_;
};

}  // namespace thimble::python
