#include "cuda/run/executor.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/stopwatch.h"
#include "cuda/plan/dense.h"
#include "cuda/run/boxes.h"
#include "cuda/run/frame_upload.h"

namespace thimble::cuda {
namespace {

// A replay costs about as much as two launches.
constexpr std::size_t kLeastRecordedLaunches = 3;

}  // namespace

Executor::Executor(const Plan& plan, Device& device, engine::PluginHost& host, const std::byte* weights,
                   std::optional<std::size_t> tile)
    : plan_(plan),
      device_(device),
      host_(host),
      weights_(weights),
      tile_(tile),
      host_side_(plan, device, host),
      mailbox_(allocate_shared(device, mailbox_bytes(plan))),
      tables_(allocate(device, plan.tables.bytes().size())) {
  if (!plan.tables.bytes().empty())
    device.upload(tables_.get(), plan.tables.bytes().data(), plan.tables.bytes().size());
  complete(device, "store the weights");
  resize_arena(1);
}

Memory Executor::memory_of(int slot) const {
  THIMBLE_CHECK(slot >= 0 && slot < slots_);
  return {arena_.get() + slot * plan_.slot_bytes, plan_.slot_bytes, tables_.get(), weights_,
          reinterpret_cast<Mailbox*>(mailbox_.get())};
}

// The old arena goes first, so that the two never count together. If the device lacks room, it tries fewer slots.
void Executor::resize_arena(int slots) {
  replays_.clear();
  arena_.reset();
  slots_ = 0;
  for (; slots > 1 && !(arena_ = try_allocate(device_, slots * plan_.slot_bytes)); slots /= 2) most_slots_ = slots / 2;
  if (!arena_) arena_ = allocate(device_, plan_.slot_bytes);
  slots_ = slots;
}

void Executor::keep_to_spare_bytes() {
  computed_slots_ = 0;
  if (slots_ > 0 && spare_bytes_taken() <= spare_bytes_) return;
  frame_.reset();
  frame_bytes_ = 0;
  resize_arena(1);
}

int Executor::reserve_batch(int pictures) {
  if (!plan_.picture) return 1;
  keep_to_spare_bytes();
  const std::size_t further_slots = (spare_bytes_ - frame_bytes_) / plan_.slot_bytes;
  const int slots = 1 + static_cast<int>(std::min<std::size_t>(std::min(pictures, most_slots_) - 1, further_slots));
  if (slots > slots_) resize_arena(slots);
  return std::min(slots_, pictures);
}

// Null if there is none.
std::byte* Executor::room_for_frame(std::size_t bytes, int slot) {
  const std::size_t free_offset = plan_.picture.value().free_offset;
  if (bytes <= plan_.slot_bytes - free_offset) return memory_of(slot).arena + free_offset;
  if (bytes <= frame_bytes_) return frame_.get();
  if (spare_bytes_taken() - frame_bytes_ + bytes > spare_bytes_) return nullptr;
  device_.wait();  // An earlier slot's frame may still be read.
  frame_.reset();
  frame_ = try_allocate(device_, bytes);
  frame_bytes_ = frame_ ? bytes : 0;
  return frame_.get();
}

Picture Executor::upload_rows(RowSource& rows, std::byte* room) {
  const std::size_t row_bytes = std::size_t{3} * rows.width();
  rgb_.resize(row_bytes * rows.height());
  for (int y = 0; y < rows.height(); ++y) {
    const std::uint8_t* row = host_.read_row(rows, y);
    if (row == nullptr) fail("cannot read the picture");
    std::copy_n(row, row_bytes, &rgb_[y * row_bytes]);
  }
  device_.upload(room, rgb_.data(), rgb_.size());
  return packed_picture(reinterpret_cast<std::uint8_t*>(room), rows.width(), rows.height(),
                        static_cast<std::ptrdiff_t>(row_bytes), 0);
}

void Executor::load(const engine::Run& run) {
  computed_slots_ = 0;
  if (run.slot == 0) {
    if (std::exchange(may_be_running_, true)) device_.wait();
    memory_of(0).mailbox->has_overflowed = 0;
  }
  host_side_.set_inputs(run.tensors);
  if (!plan_.picture) return;
  FitPicture kernel = plan_.picture->kernel;
  FittedPicture& fitted = kernel.fitted;
  const vision::Size size{kernel.target.width.size(), kernel.target.height.size()};
  vision::Letterbox box{.source = size, .resized = size};
  const bool has_frame = run.frame != nullptr && run.letterbox != nullptr;
  if (std::byte* room = has_frame ? room_for_frame(upload_bytes(*run.frame), run.slot) : nullptr) {
    fitted.picture = upload_frame(device_, *run.frame, room);
    box = *run.letterbox;
    if (run.frame->is_on_gpu) ++resident_frames_;
  } else {
    THIMBLE_CHECK(run.picture != nullptr && run.picture->width() == size.width && run.picture->height() == size.height);
    fitted.picture = upload_rows(*run.picture, memory_of(run.slot).arena + plan_.picture->free_offset);
  }
  fitted.across = {box.source.width, box.resized.width, box.left};
  fitted.down = {box.source.height, box.resized.height, box.top};
  fitted.border = box.fill;
  device_.launch(kernel, {memory_of(run.slot)});
}

void Executor::launch(std::size_t kernel, int slots) {
  Launch where{memory_of(0), slots};
  if (const auto* layer = std::get_if<Convolve>(&plan_.kernels[kernel]))
    where.tile = tile_.value_or(tile_for(*layer, slots, device_.traits().multiprocessors));
  device_.launch(plan_.kernels[kernel], where);
}

void Executor::launch_all(const Action& action, int slots) {
  const auto launch_each = [&] {
    for (std::size_t kernel = action.index; kernel < action.end; ++kernel) launch(kernel, slots);
  };
  Replay& replay = replays_[{action.index, slots}];
  if (replay.uses == 1 && action.end - action.index >= kLeastRecordedLaunches)
    replay.recording = device_.record(launch_each);
  replay.uses = std::min(replay.uses + 1, 2);
  if (!replay.recording) return launch_each();
  device_.replay(*replay.recording);
  is_recorded_ = true;
}

void Executor::launch_and_time(const Action& action, std::span<double> stage_ns) {
  for (std::size_t kernel = action.index; kernel < action.end; ++kernel) {
    device_.start_timer();
    launch(kernel, 1);
    device_.stop_timer();
    stage_ns[plan_.kernel_origins[kernel]] += device_.timer_ns();
  }
}

void Executor::perform(const Action& action, int slot, const engine::Run& run) {
  const Stopwatch performing;
  host_side_.perform(action, slot, memory_of(slot).arena, run);
  if (action.kind == Action::Kind::download) require_no_overflow();
  if (action.kind == Action::Kind::on_host && !run.stage_ns.empty())
    run.stage_ns[plan_.plain.origins[action.index]] += performing.elapsed_ns();
}

void Executor::compute(int slots, const engine::Run& run) {
  THIMBLE_CHECK(slots >= 1 && slots <= slots_);
  const bool profiles = !run.stage_ns.empty();
  is_recorded_ = false;
  is_timed_ = false;
  device_.start_timer();
  for (const Action& action : std::span(plan_.actions).first(plan_.first_finishing_action)) {
    if (action.kind == Action::Kind::launches) {
      profiles ? launch_and_time(action, run.stage_ns) : launch_all(action, slots);
      continue;
    }
    for (int slot = 0; slot < slots; ++slot) perform(action, slot, run);
  }
  device_.stop_timer();
  is_timed_ = !profiles;
}

// It waits, so that the frames are no longer read when it returns, and so that a failure is known to be the batch's.
void Executor::compute_batch(int pictures) {
  compute(pictures, {});
  complete(device_, "run the network");
  require_no_overflow();
  computed_slots_ = pictures;
}

void Executor::finish(const engine::Run& run) {
  for (const Action& action : std::span(plan_.actions).subspan(plan_.first_finishing_action))
    perform(action, run.slot, run);
  finished_slot_ = run.slot;
  if (plan_.heads) {
    collect_boxes(plan_, device_, memory_of(run.slot), host_side_.stages(), run);
  } else {
    complete(device_, "run the network");
  }
  may_be_running_ = false;
  require_no_overflow();
}

void Executor::require_no_overflow() const {
  if (memory_of(0).mailbox->has_overflowed != 0)
    fail("the model's values pass {}, which is too large for half precision on a GPU; use full", kLargestHalf);
}

void Executor::run(const engine::Run& run) {
  if (run.part == engine::Run::Part::load) return load(run);
  if (run.part == engine::Run::Part::finish) {
    THIMBLE_CHECK(run.slot < computed_slots_);
    return finish(run);
  }
  keep_to_spare_bytes();
  load(run);
  compute(1, run);
  finish(run);
}

}  // namespace thimble::cuda
