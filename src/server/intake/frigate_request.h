// What Frigate's ZeroMQ detector sends: a JSON header, and for a detection a tensor. Nothing here touches a socket.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/function_ref.h"
#include "vision/letterbox.h"

namespace thimble::server {

inline constexpr std::size_t kMostFrigateHeaderBytes = 1024;
inline constexpr int kMostTensorSide = 8192;

// A picture with three channels, or one.
struct TensorForm {
  vision::Size size;
  int channels = 3;
  bool has_channels_first = false;
  bool is_float = false;
  // Whether floats run to 255 rather than 1, for a picture that has only zeros and ones and so does not tell.
  bool likely_runs_to_255 = false;
};

struct FrigateHeader {
  enum class Kind { ask_for_model, upload_model, detect };

  Kind kind = Kind::detect;
  std::string model_name;  // The peer's own text.
  TensorForm tensor;
};

FrigateHeader parse_frigate_header(std::string_view json);

// Gives back the 8-bit RGB rows from which Frigate made the tensor. Its floats are whole numbers, or those over 255,
// so nothing is lost. Throws before the first row if the bytes do not fit the form.
void read_tensor_rows(const TensorForm& form, std::string_view bytes, FunctionRef<void(std::string_view)> take_row);

}  // namespace thimble::server
