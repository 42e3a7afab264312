// The scope behind measure_memory().
#include <optional>

#include "heap/self/own_scope.h"
#include "python/binding.h"

namespace thimble::python {
namespace {

nb::tuple figures_of(const heap::OwnUsage& usage) {
  nb::list not_seen;
  for (const std::string& gap : usage.not_seen) not_seen.append(text(gap));
  const heap::Gauge& heap = usage.heap;
  return nb::make_tuple(heap.rises, heap.falls, heap.risen_bytes, heap.fallen_bytes, heap.peak_bytes,
                        usage.mapped.bytes(), usage.mapped.peak_bytes, not_seen, usage.peak_rss_bytes);
}

class MemoryScope {
 public:
  nb::tuple read() const { return figures_of(scope_ ? scope_->usage() : last_); }

  void end() {
    if (scope_) last_ = scope_->usage();
    scope_.reset();
  }

 private:
  std::optional<heap::OwnScope> scope_{std::in_place};
  heap::OwnUsage last_;
};

}  // namespace

void define_memory(nb::module_& module) {
  nb::class_<MemoryScope>(module, "MemoryScope")
      .def(nb::init<>())
      .def("read", &MemoryScope::read)
      .def("end", &MemoryScope::end);
}

}  // namespace thimble::python
