#include "server/intake/frigate_request.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>

#include "base/error.h"

namespace thimble::server {
namespace {

using Json = nlohmann::json;

bool is_set(const Json& header, const char* key) {
  const auto found = header.find(key);
  return found != header.end() && found->is_boolean() && found->get<bool>();
}

std::string text_of(const Json& header, const char* key) {
  const auto found = header.find(key);
  return found != header.end() && found->is_string() ? found->get_ref<const std::string&>() : "";
}

void read_shape(const Json& header, TensorForm& form) {
  const auto shape = header.find("shape");
  if (shape == header.end() || !shape->is_array() || shape->size() < 3 || shape->size() > 4)
    fail("the header needs a shape such as [1, 320, 320, 3] or [1, 3, 320, 320]");
  int extents[4] = {1};
  int* next = extents + 4 - shape->size();
  for (const Json& extent : *shape) {
    const std::uint64_t value = extent.is_number_unsigned() ? extent.get<std::uint64_t>() : 0;
    if (value < 1 || value > kMostTensorSide) fail("each side of the tensor must be from 1 to {}", kMostTensorSide);
    *next++ = static_cast<int>(value);
  }
  const auto is_channels = [](int extent) { return extent == 1 || extent == 3; };
  if (extents[0] != 1 || !(is_channels(extents[1]) || is_channels(extents[3]))) {
    fail("a tensor of [{}, {}, {}, {}] is not one picture; set Frigate's input_tensor to nhwc or nchw", extents[0],
         extents[1], extents[2], extents[3]);
  }
  form.has_channels_first = !is_channels(extents[3]);
  form.channels = extents[form.has_channels_first ? 1 : 3];
  form.size = form.has_channels_first ? vision::Size{extents[3], extents[2]} : vision::Size{extents[2], extents[1]};
}

// A frame has no particular alignment.
float float_at(std::string_view bytes, std::size_t index) {
  float value = 0;
  std::memcpy(&value, &bytes[index * sizeof value], sizeof value);
  return value;
}

// What brings the floats to 0 to 255. The header does not say, so their values must.
float find_scale(const TensorForm& form, std::string_view bytes) {
  int is_inside = 1;
  int passes_one = 0;
  int has_fractions = 0;
  // Without branches, which a picture's values would defeat.
  for (std::size_t i = 0; i < bytes.size() / sizeof(float); ++i) {
    const float value = float_at(bytes, i);
    is_inside &= static_cast<int>(value >= 0) & static_cast<int>(value <= 255);
    passes_one |= static_cast<int>(value > 1.001F);
    has_fractions |= static_cast<int>(value > 0) & static_cast<int>(value < 1);
  }
  if (is_inside == 0) fail("the tensor's values must be from 0 to 1, or from 0 to 255");
  return passes_one != 0 || (has_fractions == 0 && form.likely_runs_to_255) ? 1 : 255;
}

}  // namespace

FrigateHeader parse_frigate_header(std::string_view json) {
  if (json.size() > kMostFrigateHeaderBytes) fail("the header is longer than {} bytes", kMostFrigateHeaderBytes);
  const Json header = Json::parse(json, nullptr, false);
  if (!header.is_object()) fail("the first frame is not a JSON object");
  FrigateHeader result{.model_name = text_of(header, "model_name")};
  if (is_set(header, "model_request")) result.kind = FrigateHeader::Kind::ask_for_model;
  if (is_set(header, "model_data")) result.kind = FrigateHeader::Kind::upload_model;
  if (result.kind != FrigateHeader::Kind::detect) return result;

  read_shape(header, result.tensor);
  const std::string type = text_of(header, "dtype");
  if (type != "uint8" && type != "float32") fail("the tensor's dtype must be uint8 or float32, not \"{}\"", type);
  result.tensor.is_float = type == "float32";
  result.tensor.likely_runs_to_255 = text_of(header, "model_type") == "yolox";
  return result;
}

void read_tensor_rows(const TensorForm& form, std::string_view bytes, FunctionRef<void(std::string_view)> take_row) {
  const auto width = static_cast<std::size_t>(form.size.width);
  const std::size_t pixels = width * form.size.height;
  const std::size_t expected = pixels * form.channels * (form.is_float ? sizeof(float) : 1);
  if (bytes.size() != expected) fail("the tensor has {} bytes, but its header describes {}", bytes.size(), expected);
  const float scale = form.is_float ? find_scale(form, bytes) : 1;
  const std::size_t pixel_step = form.has_channels_first ? 1 : form.channels;
  const std::size_t channel_step = form.channels == 1 ? 0 : (form.has_channels_first ? pixels : 1);

  std::string row(3 * width, '\0');
  char* const out = row.data();
  for (std::size_t first_pixel = 0; first_pixel < pixels; first_pixel += width) {
    for (std::size_t channel = 0; channel < 3; ++channel) {
      const std::size_t first = first_pixel * pixel_step + channel * channel_step;
      if (!form.is_float) {
        for (std::size_t x = 0; x < width; ++x) out[3 * x + channel] = bytes[first + x * pixel_step];
        continue;
      }
      for (std::size_t x = 0; x < width; ++x) {
        const float rounded = std::min(float_at(bytes, first + x * pixel_step) * scale + 0.5F, 255.0F);
        out[3 * x + channel] = static_cast<char>(static_cast<int>(rounded));
      }
    }
    take_row(row);
  }
}

}  // namespace thimble::server
