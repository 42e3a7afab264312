#include "cuda/detect/detector.h"

#include <algorithm>

#include "base/byte_size.h"
#include "cuda/convolve.h"
#include "cuda/detect/frame_upload.h"
#include "cuda/detect/network.h"
#include "cuda/device_memory.h"

namespace thimble::cuda {
namespace {

// cuBLAS needs 16 KiB. More lets it split the sums of small products among more blocks.
constexpr std::size_t kBlasWorkspaceBytes = 1 * kMiB;
// The plans differ in the limit on a lowered matrix, which halves from the first of these to the second.
constexpr std::size_t kLargestWorkspaceBytes = 64 * kMiB;
constexpr std::size_t kSmallestWorkspaceBytes = 64 * kKiB;
constexpr std::size_t kBudgetStepBytes = 256 * kKiB;

struct Layout {
  std::size_t workspace_limit = 0;
  Contents contents;
  std::size_t input_bytes = 0;
  std::size_t rgb_bytes = 0;  // Of a picture that the CPU has resized.

  std::size_t tables_offset() const { return contents.filter_bytes + kBlasWorkspaceBytes; }
  std::size_t tensors_offset() const { return tables_offset() + contents.tables.size(); }
  // A frame lies where later tensors will.
  std::size_t frame_offset() const { return tensors_offset() + input_bytes; }
  std::size_t bytes() const { return std::max(tensors_offset() + contents.tensor_bytes, frame_offset() + rgb_bytes); }
};

class Detector final : public pipeline::Accelerator {
 public:
  Detector(std::unique_ptr<Device> device, std::size_t budget_bytes)
      : device_(std::move(device)),
        budget_bytes_(budget_bytes > 0 ? budget_bytes : SIZE_MAX),
        growth_limit_(budget_bytes_) {}

  void set_rules(const pipeline::BoxRules& rules) override { rules_ = rules; }

  void load(std::string_view model_name, const program::Program& program) override {
    if (program_ != nullptr) return;
    require_supported(program);
    Layout smallest;
    for (std::size_t limit = kLargestWorkspaceBytes; limit >= kSmallestWorkspaceBytes; limit /= 2) {
      layout_ = lay_out(program, limit);
      if (layout_.bytes() <= budget_bytes_ && reserve(layout_.bytes())) return install(program);
      if (smallest.workspace_limit == 0 || layout_.bytes() < smallest.bytes()) smallest = layout_;
    }
    refuse(model_name, smallest);
  }

  void unload() override { program_ = nullptr; }

  void run(RowSource& input) override {
    const vision::Size size{input.width(), input.height()};
    const std::ptrdiff_t row_bytes = std::ptrdiff_t{3} * size.width;
    rgb_.resize(layout_.rgb_bytes);
    for (int y = 0; y < size.height; ++y) std::copy_n(input.row(y), row_bytes, &rgb_[y * row_bytes]);
    auto* room = reinterpret_cast<std::uint8_t*>(arena_.get() + layout_.frame_offset());
    device_->upload(room, rgb_.data(), rgb_.size());
    detect(packed_picture(room, size.width, size.height, row_bytes, 0), {.source = size, .resized = size});
  }

  bool run(const video::Frame& frame, const vision::Letterbox& box) override {
    if (!grow_to(layout_.frame_offset() + upload_bytes(frame))) return false;
    detect(upload_frame(*device_, frame, address_of(layout_.frame_offset())), box);
    if (frame.is_on_gpu) ++resident_frames_;
    return true;
  }

  std::span<const vision::Candidate> boxes() const override { return candidates_; }

  Usage usage() const override {
    return {device_->name(), layout_.contents.filter_bytes, arena_bytes_ - layout_.contents.filter_bytes,
            resident_frames_, launching_ == Launching::recorded};
  }

 private:
  enum class Launching { first_time, to_record, recorded, one_by_one };

  Address address_of(std::size_t offset) const { return reinterpret_cast<Address>(arena_.get()) + offset; }

  Layout lay_out(const program::Program& program, std::size_t workspace_limit) const {
    Pass pass(program, *device_, {}, Pass::Mode::dry);
    const Ends ends = launch_network(pass, program, rules_, workspace_limit);
    return {workspace_limit, pass.take_contents(), ends.input_bytes, std::size_t{3} * ends.input_pixels};
  }

  [[noreturn]] void refuse(std::string_view model_name, const Layout& smallest) const {
    complete(*device_, "allocate memory");
    const std::size_t needed = round_up(smallest.bytes(), kBudgetStepBytes);
    const bool is_budget = smallest.bytes() > budget_bytes_;
    std::string message = format(
        "{} does not fit {} {}: it needs {}, and {} is {}\n  weights {}, arena {}", model_name,
        is_budget ? "the memory budget on the" : "the memory of the", device_->name(), format_byte_size(needed),
        format_byte_size(is_budget ? budget_bytes_ : device_->free_bytes()), is_budget ? "allowed" : "free",
        format_byte_size(smallest.contents.filter_bytes), format_byte_size(needed - smallest.contents.filter_bytes));
    if (is_budget) message += format("\n  the smallest budget that works is {}M", static_cast<double>(needed) / kMiB);
    throw BudgetError(message, needed);
  }

  // The old arena goes first, so that the two never count together.
  bool reserve(std::size_t bytes) {
    if (bytes <= arena_bytes_) return true;
    arena_.reset();
    uploaded_filters_.clear();
    arena_ = try_allocate(*device_, bytes);
    arena_bytes_ = arena_ ? bytes : 0;
    return arena_ != nullptr;
  }

  bool grow_to(std::size_t bytes) {
    if (bytes <= arena_bytes_) return true;
    if (bytes > growth_limit_) return false;
    const program::Program& program = *std::exchange(program_, nullptr);
    const bool has_grown = reserve(bytes);
    if (!has_grown) {
      growth_limit_ = bytes - 1;
      if (!reserve(layout_.bytes())) refuse("the model", layout_);
    }
    install(program);
    return has_grown;
  }

  // The programs of one model share their filters, so a new input size uploads only its tables.
  void install(const program::Program& program) {
    const Contents& contents = layout_.contents;
    if (std::exchange(uploaded_filters_, {}) != contents.filters) {
      for (const auto& [spec, offset] : contents.filters) {
        const std::vector<float> filters = transposed_filters(
            program.graph.tensor(spec.tensor).constant->to_vector<float>(), spec.filters.outputs, spec.filters.taps());
        device_->upload(arena_.get() + offset, filters.data(), filters.size() * sizeof(float));
      }
    }
    device_->upload(arena_.get() + layout_.tables_offset(), contents.tables.data(), contents.tables.size());
    device_->set_blas_workspace({arena_.get() + contents.filter_bytes, kBlasWorkspaceBytes});
    complete(*device_, "store the weights");
    uploaded_filters_ = contents.filters;
    regions_ = {address_of(0), address_of(layout_.tables_offset()), address_of(layout_.tensors_offset())};
    Pass pass(program, *device_, regions_, Pass::Mode::dry);
    ends_ = launch_network(pass, program, rules_, layout_.workspace_limit);
    launching_ = Launching::first_time;
    program_ = &program;
  }

  void launch_each() const {
    Pass pass(*program_, *device_, regions_, Pass::Mode::launching);
    launch_network(pass, *program_, rules_, layout_.workspace_limit);
  }

  // Replaying a recording is one call in place of hundreds. It is made for the second picture of a size: by then
  // cuBLAS has loaded its kernels, and a batch of pictures of mixed sizes has not paid for it in vain.
  void launch() {
    if (launching_ == Launching::to_record && !device_->frames().has_failed()) {
      device_->begin_recording();
      launch_each();
      launching_ = device_->end_recording() ? Launching::recorded : Launching::one_by_one;
    }
    if (launching_ == Launching::recorded) return device_->replay();
    launch_each();
    if (launching_ == Launching::first_time) launching_ = Launching::to_record;
  }

  void detect(const Picture& picture, const vision::Letterbox& box) {
    Preprocess preprocess = ends_.preprocess;
    preprocess.picture = picture;
    preprocess.across = {box.source.width, box.resized.width, box.left};
    preprocess.down = {box.source.height, box.resized.height, box.top};
    preprocess.border = box.fill;
    device_->frames().launch(preprocess, ends_.input_pixels);
    launch();
    complete(*device_, "run the network");

    std::int32_t count = 0;
    device_->download(&count, ends_.box_count, sizeof count);
    boxes_.resize(count);
    if (count > 0) device_->download(boxes_.data(), ends_.boxes, count * sizeof(Box));
    complete(*device_, "fetch the boxes");
    candidates_.clear();
    for (const Box& b : boxes_) candidates_.push_back({b.x1, b.y1, b.x2, b.y2, b.score, b.class_index});
  }

  const std::unique_ptr<Device> device_;
  const std::size_t budget_bytes_;
  std::size_t growth_limit_;  // The budget, or less once the device has refused that much.
  pipeline::BoxRules rules_;

  DeviceMemory arena_;
  std::size_t arena_bytes_ = 0;
  std::vector<Contents::Filters> uploaded_filters_;

  const program::Program* program_ = nullptr;
  Layout layout_;
  Regions regions_;
  Ends ends_;
  Launching launching_ = Launching::first_time;
  std::size_t resident_frames_ = 0;

  std::vector<std::uint8_t> rgb_;
  std::vector<Box> boxes_;
  std::vector<vision::Candidate> candidates_;
};

}  // namespace

std::unique_ptr<pipeline::Accelerator> make_detector(std::unique_ptr<Device> device, std::size_t budget_bytes) {
  return std::make_unique<Detector>(std::move(device), budget_bytes);
}

}  // namespace thimble::cuda
