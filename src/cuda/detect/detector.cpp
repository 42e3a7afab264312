#include "cuda/detect/detector.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "cuda/convolve.h"
#include "cuda/detect/frame_upload.h"

namespace thimble::cuda {
namespace {

// cuBLAS needs 16 KiB. More lets it split the sums of small products among more blocks.
constexpr std::size_t kBlasWorkspaceBytes = 1 * kMiB;
constexpr std::size_t kTablesOffset = kBlasWorkspaceBytes;
constexpr std::size_t kRgbBytes = 3;

}  // namespace

std::size_t Layout::tensors_offset() const { return kTablesOffset + contents.tables.size(); }

engine::Usage Detector::usage() const {
  return {weight_bytes_, arena_bytes_, resident_frames_, network_ != nullptr && launching_ == Launching::recorded};
}

Layout Detector::lay_out(const Network& network, std::size_t workspace_limit) const {
  Pass pass(network.program, *device_, host_.kernels(), {}, Pass::Mode::dry);
  const InputAndBoxes io = launch_network(pass, network, workspace_limit);
  return {workspace_limit, pass.take_contents(), io.input_bytes, kRgbBytes * io.input_pixels};
}

DeviceMemory Detector::allocate(std::size_t bytes) {
  DeviceMemory memory = try_allocate(*device_, bytes);
  if (memory) return memory;
  complete(*device_, "allocate memory");
  fail("cannot allocate {} on the {}: {} is free", format_byte_size(bytes), device_->name(),
       format_byte_size(device_->free_bytes()));
}

void Detector::load(Network& network, Layout layout) {
  THIMBLE_CHECK(network_ == nullptr);
  layout_ = std::move(layout);
  load_weights(network.program.graph);
  install(network, allocate(layout_.arena_bytes()), layout_.arena_bytes());
}

void Detector::unload() {
  network_ = nullptr;
  arena_.reset();
  arena_bytes_ = 0;
}

void Detector::load_weights(const graph::Graph& graph) {
  const Contents& contents = layout_.contents;
  if (weights_ && uploaded_filters_ == contents.filters) return;
  weights_.reset();
  weight_bytes_ = 0;
  DeviceMemory weights = allocate(contents.filter_bytes);
  for (const auto& [spec, offset] : contents.filters) {
    const graph::Constant& constant = *graph.tensor(spec.tensor).constant;
    std::vector<float> filters(constant.size_bytes() / sizeof(float));
    if (!host_.read_constant(constant, std::as_writable_bytes(std::span(filters)))) fail("cannot read the weights");
    filters = transposed_filters(filters, spec.filters.outputs, spec.filters.taps());
    device_->upload(weights.get() + offset, filters.data(), filters.size() * sizeof(float));
  }
  complete(*device_, "store the weights");
  weights_ = std::move(weights);
  weight_bytes_ = contents.filter_bytes;
  uploaded_filters_ = contents.filters;
}

void Detector::install(Network& network, DeviceMemory arena, std::size_t bytes) {
  device_->upload(arena.get() + kTablesOffset, layout_.contents.tables.data(), layout_.contents.tables.size());
  device_->set_blas_workspace({arena.get(), kBlasWorkspaceBytes});
  complete(*device_, "store the weights");
  arena_ = std::move(arena);
  arena_bytes_ = bytes;
  regions_ = {reinterpret_cast<Address>(weights_.get()), address_of(kTablesOffset),
              address_of(layout_.tensors_offset())};
  Pass pass(network.program, *device_, host_.kernels(), regions_, Pass::Mode::dry);
  io_ = launch_network(pass, network, layout_.workspace_limit);
  launching_ = Launching::first_time;
  network_ = &network;
}

// Returns whether the arena now has room for a frame. It grows for one if that is allowed, and shrinks if it has grown
// by more than is allowed now. The old arena goes first, so that the two never count together.
bool Detector::make_room(std::size_t frame_bytes) {
  const std::size_t least = layout_.arena_bytes();
  const auto is_allowed = [&](std::size_t bytes) { return bytes - least <= spare_bytes_; };
  const std::size_t needed = std::max(least, layout_.frame_offset() + frame_bytes);
  const bool may_grow = needed > arena_bytes_ && needed < refused_bytes_ && is_allowed(needed);
  if (may_grow || !is_allowed(arena_bytes_)) {
    Network& network = *network_;
    unload();
    DeviceMemory arena = is_allowed(needed) ? try_allocate(*device_, needed) : nullptr;
    if (arena) {
      install(network, std::move(arena), needed);
    } else {
      if (may_grow) refused_bytes_ = needed;
      install(network, allocate(least), least);
    }
  }
  return needed <= arena_bytes_;
}

Picture Detector::upload_rows(RowSource& rows) {
  const std::size_t row_bytes = kRgbBytes * rows.width();
  THIMBLE_CHECK(row_bytes * rows.height() == layout_.rgb_bytes);
  rgb_.resize(layout_.rgb_bytes);
  for (int y = 0; y < rows.height(); ++y) {
    const std::uint8_t* row = host_.read_row(rows, y);
    if (row == nullptr) fail("cannot read the picture");
    std::copy_n(row, row_bytes, &rgb_[y * row_bytes]);
  }
  auto* room = reinterpret_cast<std::uint8_t*>(address_of(layout_.frame_offset()));
  device_->upload(room, rgb_.data(), rgb_.size());
  return packed_picture(room, rows.width(), rows.height(), static_cast<std::ptrdiff_t>(row_bytes), 0);
}

void Detector::run(const engine::Run& run) {
  THIMBLE_CHECK(network_ != nullptr && run.candidates != nullptr && run.rules != nullptr);
  // The threshold is an argument of a launch, so a recording has the old one in it.
  if (std::exchange(network_->rules.confidence, run.rules->confidence) != run.rules->confidence) {
    launching_ = Launching::first_time;
  }
  const bool has_frame = run.frame != nullptr && run.letterbox != nullptr;
  if (make_room(has_frame ? upload_bytes(*run.frame) : 0) && has_frame) {
    detect(upload_frame(*device_, *run.frame, address_of(layout_.frame_offset())), *run.letterbox, *run.candidates);
    if (run.frame->is_on_gpu) ++resident_frames_;
    return;
  }
  THIMBLE_CHECK(run.picture != nullptr);
  const vision::Size size{run.picture->width(), run.picture->height()};
  detect(upload_rows(*run.picture), {.source = size, .resized = size}, *run.candidates);
}

void Detector::launch_each() const {
  Pass pass(network_->program, *device_, host_.kernels(), regions_, Pass::Mode::launching);
  launch_network(pass, *network_, layout_.workspace_limit);
}

// Replaying a recording is one call in place of hundreds. It is made for the second picture of a size: by then cuBLAS
// has loaded its kernels, and a batch of pictures of mixed sizes has not paid for it in vain.
void Detector::launch() {
  if (launching_ == Launching::to_record && !device_->frames().has_failed()) {
    device_->begin_recording();
    launch_each();
    launching_ = device_->end_recording() ? Launching::recorded : Launching::one_by_one;
  }
  if (launching_ == Launching::recorded) return device_->replay();
  launch_each();
  if (launching_ == Launching::first_time) launching_ = Launching::to_record;
}

void Detector::detect(const Picture& picture, const vision::Letterbox& box, vision::CandidateList& candidates) {
  Preprocess preprocess = io_.preprocess;
  preprocess.picture = picture;
  preprocess.across = {box.source.width, box.resized.width, box.left};
  preprocess.down = {box.source.height, box.resized.height, box.top};
  preprocess.border = box.fill;
  device_->frames().launch(preprocess, io_.input_pixels);
  launch();
  complete(*device_, "run the network");

  std::int32_t count = 0;
  device_->download(&count, io_.box_count, sizeof count);
  boxes_.resize(count);
  if (count > 0) device_->download(boxes_.data(), io_.boxes, count * sizeof(Box));
  const auto point_values = static_cast<std::size_t>(io_.point_values);
  key_points_.resize(count * point_values);
  if (!key_points_.empty()) device_->download(key_points_.data(), io_.key_points, key_points_.size() * sizeof(float));
  complete(*device_, "fetch the boxes");
  // They come best first. With its rank as its prediction, a box keeps that place among others of the same score.
  for (std::int32_t rank = 0; rank < count; ++rank) {
    const Box& b = boxes_[rank];
    candidates.add({b.x1, b.y1, b.x2, b.y2, b.score, b.class_index, rank}, key_points_.data() + rank * point_values);
  }
}

}  // namespace thimble::cuda
