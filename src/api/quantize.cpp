#include "thimble/quantize.h"

#include "api/conversions.h"
#include "tasks/quantize/quantize.h"

namespace thimble {

Quantization quantize(const std::string& model_path, const std::vector<std::string>& pictures,
                      const std::string& output_path, const QuantizeOptions& options, const ModelOptions& about_model) {
  tasks::QuantizeRequest request{
      .weight_bits = options.weight_bits,
      .max_pictures = options.max_pictures,
      .min_agreement = options.min_agreement,
      .threads = options.threads,
      .picture = api::picture_options(about_model.preprocessing, options.input_width, options.input_height)};
  request.head = inspect::parse_head_choice(about_model.head.layout);
  const auto progress = [&](std::string_view stage, std::size_t done, std::size_t total) {
    if (options.on_progress) options.on_progress(stage, done, total);
  };
  return tasks::quantize(model_path, pictures, output_path, request, progress);
}

}  // namespace thimble
