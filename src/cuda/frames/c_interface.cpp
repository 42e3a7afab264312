// thimble/experimental/cuda_frames.h: it checks what the caller gives, and makes the launches.
#include <algorithm>
#include <initializer_list>

#include "cuda/frames/postprocess.h"
#include "thimble/experimental/cuda_frames.h"

namespace thimble {
namespace cuda {
namespace {

constexpr int kLongestSide = 32768;
constexpr int kUsualCandidates = 30000;
constexpr const char* kNullArgument = "an argument is NULL";
constexpr const char* kBadSide = "widths and heights must be from 1 to 32768";

bool are_sides(std::initializer_list<int> sides) {
  return std::all_of(sides.begin(), sides.end(), [](int side) { return side >= 1 && side <= kLongestSide; });
}

bool is_fraction(float value) { return value >= 0 && value <= 1; }

bool are_float_aligned(std::initializer_list<const void*> pointers) {
  return std::all_of(pointers.begin(), pointers.end(),
                     [](const void* each) { return reinterpret_cast<std::uintptr_t>(each) % alignof(float) == 0; });
}

const char* fault_in(const thimble_cuda_letterbox& box) {
  const bool has_sides = are_sides(
      {box.source_width, box.source_height, box.input_width, box.input_height, box.resized_width, box.resized_height});
  const bool has_corner = least(box.left, box.top) >= -kLongestSide && most(box.left, box.top) <= kLongestSide;
  if (has_sides && has_corner && box.scale_x > 0 && box.scale_y > 0) return nullptr;
  return "the letterbox is not valid; thimble_cuda_fit_letterbox() fills one in";
}

std::size_t chroma_pitch_of(const thimble_cuda_picture& picture) {
  return picture.chroma != nullptr ? picture.chroma_pitch_bytes : picture.pitch_bytes;
}

const char* fault_in(const thimble_cuda_picture& picture) {
  if (picture.data == nullptr) return "the picture's data is NULL";
  if (!are_sides({picture.width, picture.height})) return kBadSide;
  const bool is_packed = picture.format == THIMBLE_CUDA_RGB || picture.format == THIMBLE_CUDA_BGR;
  if (!is_packed && picture.format != THIMBLE_CUDA_NV12) return "the picture's format is unknown";
  const auto width = static_cast<std::size_t>(picture.width);
  if (picture.pitch_bytes < (is_packed ? 3 * width : width)) return "the picture's pitch is less than a row";
  if (is_packed) return nullptr;
  if (chroma_pitch_of(picture) < width + width % 2) return "the pitch of the picture's chroma is less than a row";
  const bool is_known = picture.matrix == THIMBLE_CUDA_BT601 || picture.matrix == THIMBLE_CUDA_BT709;
  return is_known ? nullptr : "the picture's colour matrix is unknown";
}

Picture picture_of(const thimble_cuda_picture& given) {
  const auto* data = static_cast<const std::uint8_t*>(given.data);
  const auto pitch = static_cast<std::ptrdiff_t>(given.pitch_bytes);
  Picture picture = packed_picture(data, given.width, given.height, pitch, given.format == THIMBLE_CUDA_BGR ? 2 : 0);
  if (given.format != THIMBLE_CUDA_NV12) return picture;
  const auto* chroma =
      given.chroma != nullptr ? static_cast<const std::uint8_t*>(given.chroma) : data + given.height * pitch;
  const auto chroma_pitch = static_cast<std::ptrdiff_t>(chroma_pitch_of(given));
  picture.planes[0] = {data, pitch, 1};
  picture.planes[1] = {chroma, chroma_pitch, 2, 1, 1};
  picture.planes[2] = {chroma + 1, chroma_pitch, 2, 1, 1};
  picture.is_yuv = true;
  picture.matrix = given.matrix == THIMBLE_CUDA_BT709 ? YuvMatrix(0.2126, 0.0722, 8, given.is_full_range != 0)
                                                      : YuvMatrix(0.299, 0.114, 8, given.is_full_range != 0);
  return picture;
}

Selection selection_of(const thimble_cuda_head& head) {
  const ScoreRule rule{head.classes, head.confidence, head.multi_label != 0, head.wanted_classes};
  return {head.predictions, rule, kUsualCandidates, head.max_detections, head.iou, head.across_classes != 0};
}

const char* fault_in(const thimble_cuda_head& head) {
  if (head.layout != THIMBLE_CUDA_YOLOV5 && head.layout != THIMBLE_CUDA_YOLOV8) return "the head's layout is unknown";
  if (head.predictions < 1 || head.classes < 1) return "the head needs at least one prediction and one class";
  if (head.max_detections < 1) return "max_detections must be at least 1";
  if (!is_fraction(head.confidence) || !is_fraction(head.iou)) return "confidence and iou must be from 0 to 1";
  if (selection_of(head).slots() <= kMostSlots) return nullptr;
  return "there may be 2^28 predictions, or with multi_label as many pairs of prediction and class";
}

Predictions predictions_of(const thimble_cuda_head& head, const float* output) {
  if (head.layout == THIMBLE_CUDA_YOLOV8)
    return {{output, 1, head.predictions}, {}, {output + std::ptrdiff_t{4} * head.predictions, 1, head.predictions}};
  const std::ptrdiff_t row_floats = std::ptrdiff_t{5} + head.classes;
  return {{output, row_floats}, {output + 4, row_floats}, {output + 5, row_floats}};
}

}  // namespace
}  // namespace cuda
}  // namespace thimble

namespace gpu = thimble::cuda;

const char* thimble_cuda_fit_letterbox(int source_width, int source_height, int input_width, int input_height,
                                       thimble_cuda_fit fit, thimble_cuda_letterbox* letterbox) {
  if (letterbox == nullptr) return gpu::kNullArgument;
  if (!gpu::are_sides({source_width, source_height, input_width, input_height})) return gpu::kBadSide;
  const bool is_centred = fit == THIMBLE_CUDA_CENTRE;
  if (!is_centred && fit != THIMBLE_CUDA_TOP_LEFT && fit != THIMBLE_CUDA_STRETCH) return "the fit is unknown";
  thimble_cuda_letterbox& box = *letterbox;
  box = {source_width, source_height, input_width, input_height, input_width, input_height};
  box.scale_x = static_cast<double>(input_width) / source_width;
  box.scale_y = static_cast<double>(input_height) / source_height;
  if (fit == THIMBLE_CUDA_STRETCH) return nullptr;
  const double scale = box.scale_x = box.scale_y = std::min(box.scale_x, box.scale_y);
  const auto resized = [&](int side) {
    return std::max(static_cast<int>(is_centred ? nearbyint(side * scale) : side * scale), 1);
  };
  box.resized_width = resized(source_width);
  box.resized_height = resized(source_height);
  box.left = is_centred ? (input_width - box.resized_width) / 2 : 0;
  box.top = is_centred ? (input_height - box.resized_height) / 2 : 0;
  return nullptr;
}

const char* thimble_cuda_preprocess(const thimble_cuda_picture* picture, const thimble_cuda_letterbox* letterbox,
                                    const thimble_cuda_input* input, CUstream_st* stream) {
  if (picture == nullptr || letterbox == nullptr || input == nullptr) return gpu::kNullArgument;
  if (const char* fault = gpu::fault_in(*picture)) return fault;
  if (const char* fault = gpu::fault_in(*letterbox)) return fault;
  if (picture->width != letterbox->source_width || picture->height != letterbox->source_height)
    return "the letterbox was made for a picture of another size";
  if (input->data == nullptr || !gpu::are_float_aligned({input->data})) return "the input's data is NULL or misaligned";

  const int pixels = letterbox->input_width * letterbox->input_height;
  gpu::Preprocess kernel;
  kernel.fitted.picture = gpu::picture_of(*picture);
  kernel.fitted.across = {picture->width, letterbox->resized_width, letterbox->left};
  kernel.fitted.down = {picture->height, letterbox->resized_height, letterbox->top};
  kernel.fitted.border = input->border;
  kernel.input = input->data;
  kernel.width = letterbox->input_width;
  kernel.pixel_floats = input->is_interleaved != 0 ? 3 : 1;
  kernel.channel_floats = input->is_interleaved != 0 ? 1 : pixels;
  kernel.fitted.is_bgr = input->is_bgr != 0;
  std::copy_n(input->scale, 3, kernel.fitted.scale);
  std::copy_n(input->offset, 3, kernel.fitted.offset);
  gpu::Launcher& launcher = gpu::launcher_for(stream);
  launcher.launch(kernel, pixels);
  return launcher.take_failure();
}

const char* thimble_cuda_workspace_bytes(const thimble_cuda_head* head, size_t* bytes) {
  if (head == nullptr || bytes == nullptr) return gpu::kNullArgument;
  if (const char* fault = gpu::fault_in(*head)) return fault;
  gpu::Launcher& launcher = gpu::launcher_for(nullptr);
  *bytes = gpu::postprocess_bytes(launcher, gpu::selection_of(*head));
  return launcher.take_failure();
}

const char* thimble_cuda_postprocess(const thimble_cuda_head* head, const float* output,
                                     const thimble_cuda_letterbox* letterbox, void* workspace, size_t workspace_bytes,
                                     thimble_cuda_box* boxes, int32_t* count, CUstream_st* stream) {
  if (output == nullptr || workspace == nullptr || boxes == nullptr || count == nullptr) return gpu::kNullArgument;
  if (!gpu::are_float_aligned({output, boxes, count})) return "the output, the boxes or the count are misaligned";
  size_t needed_bytes = 0;
  if (const char* fault = thimble_cuda_workspace_bytes(head, &needed_bytes)) return fault;
  if (workspace_bytes < needed_bytes) return "the workspace is smaller than thimble_cuda_workspace_bytes() asks for";
  if (const char* fault = letterbox != nullptr ? gpu::fault_in(*letterbox) : nullptr) return fault;

  const gpu::Selection selection = gpu::selection_of(*head);
  gpu::Launcher& launcher = gpu::launcher_for(stream);
  gpu::postprocess(launcher, selection, gpu::predictions_of(*head, output), workspace, boxes, count);
  if (letterbox != nullptr) launcher.launch(gpu::MapToSource{*letterbox, boxes, count}, selection.survivor_room());
  return launcher.take_failure();
}
