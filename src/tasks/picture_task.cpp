#include "tasks/picture_task.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/stopwatch.h"
#include "video/frame_rows.h"
#include "vision/pixel_aspect.h"
#include "vision/tiles.h"

namespace thimble::tasks {
namespace {

class TimedRows final : public RowSource {
 public:
  explicit TimedRows(RowSource& rows) : rows_(rows) {}

  int width() const override { return rows_.width(); }
  int height() const override { return rows_.height(); }
  const std::uint8_t* row(int y) override {
    const Stopwatch reading;
    const std::uint8_t* pixels = rows_.row(y);
    total_ns += reading.elapsed_ns();
    return pixels;
  }

  double total_ns = 0;

 private:
  RowSource& rows_;
};

}  // namespace

program::Normalisation normalisation_for(const inspect::PictureModel& model) {
  const inspect::Preprocessing& preprocessing = model.preprocessing;
  program::Normalisation normalisation{.bgr = preprocessing.bgr};
  for (int c = 0; c < 3 && model.input.type == DataType::float32; ++c) {
    normalisation.scale[c] = 1 / preprocessing.deviation[c];
    normalisation.offset[c] = -preprocessing.mean[c] / preprocessing.deviation[c];
  }
  return normalisation;
}

PictureTask::PictureTask(Context context, model::NetworkPtr network, inspect::PictureModel& model)
    : session_(std::move(context), std::move(network)),
      input_(model.input),
      preprocessing_(model.preprocessing),
      normalisation_(normalisation_for(model)),
      warnings_(std::move(model.warnings)),
      current_size_(input_.size),
      decoding_claim_(ledger(), "decoding", budget::Hold::in_turn) {}

// Only a fit that pads can use a smaller input, by padding less.
bool PictureTask::adapts_to_pictures() const {
  const vision::Fit fit = preprocessing_.fit;
  return input_.free_stride > 0 && (fit == vision::Fit::centre || fit == vision::Fit::top_left);
}

vision::Letterbox PictureTask::letterbox_for(vision::Size source, double pixel_aspect) const {
  if (pixel_aspect != 1) return vision::from_stored(letterbox_for(vision::shown_size(source, pixel_aspect)), source);
  vision::Letterbox box =
      adapts_to_pictures() ? vision::rectangular_letterbox(source, input_.size, input_.free_stride, preprocessing_.fit)
                           : vision::letterbox(source, input_.size, preprocessing_.fit, preprocessing_.crop_fraction);
  box.fill = preprocessing_.fill;
  return box;
}

std::size_t PictureTask::frame_decoding_bytes(int width) const {
  return media::usual_decoding_bytes(input_.size) + (has_second_pass_ || tile_side_ > 0 ? std::size_t{3} * width : 0);
}

std::size_t PictureTask::decoding_bytes(const PictureSource& source) const {
  return reading_bytes(source) + result_bytes(source.size());
}

std::size_t PictureTask::reading_bytes(const PictureSource& source) const {
  // An encoded picture's first decoder is gone when the second starts. The rows that fit other sources stay.
  if (const media::Picture* picture = source.encoded) {
    const std::size_t first_pass_bytes = picture->decoding_bytes(letterbox_for(picture->size()));
    if (tile_side_ > 0) {
      const std::size_t strip_bytes = vision::StripRows::memory_bytes(picture->size(), tile_side_);
      return std::max(first_pass_bytes, picture->full_decoding_bytes() + strip_bytes) +
             vision::LetterboxRows::memory_bytes(input_.size.width);
    }
    return std::max(first_pass_bytes, has_second_pass_ ? picture->full_decoding_bytes() : 0);
  }
  if (source.pixels.data == nullptr) return frame_decoding_bytes(source.size().width);
  return vision::LetterboxRows::memory_bytes(input_.size.width, source.pixels) +
         (has_second_pass_ || tile_side_ > 0 ? vision::ViewRows::memory_bytes(source.pixels) : 0);
}

void PictureTask::adopt(vision::Size target, program::Program program) {
  const graph::Shape shape = input_.shape_for(target);
  session_.adopt({&shape, 1}, std::move(program));
}

void PictureTask::compile(vision::Size target, graph::Graph specialised) {
  adopt(target, session_.lower_to_tensors(std::move(specialised), normalisation_));
}

void PictureTask::select_program(vision::Size target) {
  const graph::Shape shape = input_.shape_for(target);
  if (!session_.recall({&shape, 1})) compile(target, input_.specialise(session_.network().graph, target));
  current_size_ = target;
}

void PictureTask::expect(const PictureSource& source) {
  select_program(letterbox_for(source.size(), source.pixel_aspect).target);
  const media::Picture* picture = source.encoded;
  if (picture != nullptr && (ledger().has_budget() || ledger().is_closed())) picture->hold_to_stated_bytes();
  decoding_claim_.resize(decoding_bytes(source), picture != nullptr ? picture->cost_note() : "");
}

void PictureTask::expect_usual_picture() {
  select_program(input_.size);
  decoding_claim_.resize(frame_decoding_bytes(media::kUsualMostWidth));
}

void PictureTask::prepare(const PictureSource& source) {
  expect(source);
  session_.prepare();
}

void PictureTask::prepare_if_size_is_known() {
  if (adapts_to_pictures()) return;
  expect_usual_picture();
  session_.prepare();
}

vision::Size PictureTask::planned_input_size() {
  select_program(current_size_);
  session_.prepare();
  return current_size_;
}

std::size_t PictureTask::most_ahead() const { return session_.is_on_device() && tile_side_ == 0 ? kMostAhead : 1; }

std::size_t PictureTask::run_ahead(std::span<PictureSource> sources) {
  const auto target_of = [&](const PictureSource& each) {
    return letterbox_for(each.size(), each.pixel_aspect).target;
  };
  int count = 1;
  while (count < std::ssize(sources) && std::cmp_less(count, most_ahead()) &&
         target_of(sources[count]) == target_of(sources[0])) {
    ++count;
  }
  if (count < 2) return 0;
  prepare(sources[0]);
  count = session_.reserve_batch(count);
  if (count < 2) return 0;
  first_ticket_ += kMostAhead;
  PictureTimes total;
  for (int slot = 0; slot < count; ++slot) {
    try {
      prepare(sources[slot]);
      run(sources[slot], {.part = engine::Run::Part::load, .slot = slot});
      total = {total.input_ns + times_.input_ns, total.network_ns + times_.network_ns};
    } catch (const Error&) {
      count = slot;  // Its own call will say why.
    }
  }
  if (count < 2) return 0;
  const Stopwatch computing;
  try {
    session_.compute_batch(count);
  } catch (const Error&) {
    return 0;  // One picture may be at fault, and the others must not fail with it.
  }
  batch_share_ = {total.input_ns / count, (total.network_ns + computing.elapsed_ns()) / count, count};
  ++batch_tally_.batches;
  for (int slot = 0; slot < count; ++slot) sources[slot].ticket = first_ticket_ + slot;
  return count;
}

void PictureTask::run_in_batches(std::span<PictureSource> sources, FunctionRef<void(std::size_t)> finish) {
  const auto run_ahead_from = [&](std::size_t first) -> std::size_t {
    try {
      return run_ahead(sources.subspan(first));
    } catch (const std::exception&) {
      return 0;
    }
  };
  for (std::size_t index = 0, ahead_end = 0; index < sources.size(); ++index) {
    if (index >= ahead_end) ahead_end = index + run_ahead_from(index);
    finish(index);
  }
}

vision::Letterbox PictureTask::run(const PictureSource& source, engine::Run request) {
  const vision::Letterbox box = letterbox_for(source.size(), source.pixel_aspect);
  const Stopwatch running;
  if (const std::uint64_t slot = source.ticket - first_ticket_;
      std::cmp_less(slot, session_.executable().computed_slots())) {
    request.part = engine::Run::Part::finish;
    request.slot = static_cast<int>(slot);
    session_.run(request);
    times_ = {batch_share_.input_ns, batch_share_.network_ns + running.elapsed_ns(), batch_share_.batch_size};
    ++batch_tally_.pictures;
    return box;
  }
  std::unique_ptr<RowSource> decoder;
  std::optional<video::FrameRows> frame_rows;
  if (source.encoded != nullptr) {
    decoder = source.encoded->rows(box);
  } else if (source.pixels.data != nullptr) {
    fitted_rows_.start(source.pixels, box);
  } else {
    fitted_rows_.start(source.frame != nullptr ? frame_rows.emplace(*source.frame) : *source.rows, box);
  }
  TimedRows timed(decoder ? *decoder : fitted_rows_);
  timed.total_ns = running.elapsed_ns();
  request.picture = &timed;
  request.letterbox = &box;
  request.frame = source.frame;
  session_.run(request);
  times_ = {timed.total_ns, running.elapsed_ns() - timed.total_ns};
  return box;
}

const float* PictureTask::output(std::size_t index) const {
  const ops::TensorRef tensor = session_.executable().output(index);
  THIMBLE_CHECK(tensor.type == DataType::float32);
  return static_cast<const float*>(tensor.data);
}

}  // namespace thimble::tasks
