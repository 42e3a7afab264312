#include "onnx/foreign_file.h"

#include <algorithm>
#include <array>

namespace thimble::onnx {
namespace {

using namespace std::string_view_literals;

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

bool has_at(std::string_view head, std::size_t offset, std::string_view magic) {
  return head.size() >= offset && head.substr(offset).starts_with(magic);
}

bool is_text(std::string_view head) {
  return std::ranges::all_of(head, [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; });
}

bool is_pickle(std::string_view head) { return head.size() > 1 && head[0] == '\x80' && head[1] >= 2 && head[1] <= 5; }

std::string_view describe_text(std::string_view head) {
  if (head.starts_with("version https://git-lfs")) {
    return "a Git LFS pointer, not the model itself; run \"git lfs pull\", or download the file that it stands for";
  }
  if (contains(head, "/annex/objects/")) return "a git-annex pointer, not the model itself; run \"git annex get\"";
  if (contains(head, "<html") || contains(head, "<HTML") || contains(head, "<!DOCTYPE") ||
      contains(head, "<!doctype")) {
    return "a web page (HTML), not a model; download it again from the link to the raw file";
  }
  if (contains(head, "<net ")) return "an OpenVINO model, not ONNX; export the original model as ONNX";
  if (head.starts_with("7767517")) return "an ncnn model, not ONNX; export the original model as ONNX";
  if (contains(head, "ir_version")) return "an ONNX model in text form; save it in binary form with onnx.save";
  return "a text file, not an ONNX model; if it was downloaded, it may hold the server's error message";
}

std::string_view describe_model(std::string_view head) {
  if ((head.starts_with("PK\3\4") && (contains(head, ".pkl") || contains(head, "/data/"))) || is_pickle(head)) {
    return "a PyTorch checkpoint, not an ONNX model; export it first, with \"yolo export model=FILE format=onnx\", "
           "YOLOv5's \"python export.py --weights FILE --include onnx\" or torch.onnx.export";
  }
  if (has_at(head, 4, "TFL3")) return "a TensorFlow Lite model, not ONNX; convert it with tf2onnx";
  if (head.starts_with("\x89HDF")) return "a Keras (HDF5) model, not ONNX; convert it with tf2onnx";
  if (has_at(head, 4, "ORTM")) return "in ONNX Runtime's own .ort format; use the .onnx file that it was made from";
  if (head.starts_with("ftrt") || head.starts_with("ptrt")) {
    return "a TensorRT engine; use the .onnx file that it was built from";
  }
  if (head.starts_with("GGUF")) return "a GGUF model, not ONNX; export the original model as ONNX";
  if (has_at(head, 4, "\0\0\0\0{\""sv)) {
    return "a safetensors file, which holds weights but no graph; export the model as ONNX";
  }
  if (head.starts_with("\n") && contains(head, "Placeholder")) {
    return "a TensorFlow graph, not ONNX; convert it with tf2onnx";
  }
  return {};
}

}  // namespace

std::string_view describe_foreign_file(const InputFile& file) {
  std::array<char, 512> buffer;
  const std::string_view head(buffer.data(), file.read_some(0, std::as_writable_bytes(std::span(buffer))));
  if (head.empty()) return "empty; download or export the model again";
  if (is_text(head)) return describe_text(head);
  if (const std::string_view model = describe_model(head); !model.empty()) return model;
  if (head.starts_with("PK\3\4") || head.starts_with("\x1f\x8b") || has_at(head, 257, "ustar")) {
    return "an archive, not an ONNX model; unpack it first";
  }
  if (head.starts_with("\xff\xd8\xff") || head.starts_with("\x89PNG")) return "a picture, not a model";
  return {};
}

}  // namespace thimble::onnx
