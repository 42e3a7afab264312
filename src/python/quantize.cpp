// Making an 8-bit model.
#include "tasks/quantize/quantize.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "python/options.h"

namespace thimble::python {
namespace {

nb::tuple quantize(const nb::bytes& model, const std::vector<nb::bytes>& sources, const nb::bytes& output,
                   int weight_bits, int max_pictures, std::optional<double> min_agreement, int threads,
                   const nb::bytes& head, const ModelOptions& about_model) {
  std::vector<std::string> paths(sources.size());
  std::ranges::transform(sources, paths.begin(), string_of);
  const std::string from = string_of(model);
  const std::string to = string_of(output);
  tasks::QuantizeRequest request{weight_bits, max_pictures, min_agreement, threads, {}, about_model.picture};
  request.head = inspect::parse_head_choice(string_of(head));
  Quantization result;
  {
    const WithoutGil released;
    // Ctrl-C must not wait for the end.
    result = tasks::quantize(from, paths, to, request, [](std::string_view, std::size_t, std::size_t) {
      const nb::gil_scoped_acquire held;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    });
  }
  return nb::make_tuple(result.agreement, text(result.measure), result.calibration_pictures, result.check_pictures,
                        result.integer_layers, texts(result.float_layers), result.integer_share, result.file_bytes,
                        texts(result.warnings));
}

}  // namespace

void define_quantize(nb::module_& module) {
  module.def("quantize", quantize, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
             nb::arg(), nb::arg());
}

}  // namespace thimble::python
