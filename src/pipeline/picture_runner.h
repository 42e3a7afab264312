// Feeds pictures to a network: picks the input size, counts decoding towards the budget, and streams the rows in.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "media/picture.h"
#include "pipeline/session.h"
#include "vision/letterbox_rows.h"

namespace thimble::video {
struct Frame;
}

namespace thimble::pipeline {

// The network gets (sample - mean) / deviation, with samples from 0 to 255 and both in its own channel order.
// A uint8 input always gets the samples as they are.
struct Preprocessing {
  vision::Fit fit = vision::Fit::centre;
  bool bgr = false;
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> deviation{255, 255, 255};
};

// What the user asked for. Whatever is unset follows from the model.
struct PictureOptions {
  std::optional<vision::Size> input_size;
  std::optional<vision::Fit> fit;
  std::optional<bool> bgr;
  std::optional<std::array<float, 3>> mean;
  std::optional<std::array<float, 3>> deviation;
  double crop_fraction = vision::kDefaultCropFraction;
};

// Of the last picture, in nanoseconds.
struct PictureTimes {
  double input_ns = 0;  // Decoding and resizing, which are interleaved with the network.
  double network_ns = 0;
};

class PictureRunner {
 public:
  struct Purpose {
    program::Boundary::Result result = program::Boundary::Result::tensors;
    Preprocessing preprocessing;
    std::size_t buffer_bytes = 0;  // What the caller holds for the results of a picture.
    engine::BoxRules rules;
  };
  // Called for each input size, the first time by the constructor. Only the first call's preprocessing counts.
  using Inspect = std::function<Purpose(const graph::Graph& specialised, const inspect::DenseHead* head)>;

  // `usual_side` is the input size of a dynamic model whose metadata names none.
  PictureRunner(NetworkPtr network, const Settings& settings, const PictureOptions& options, int usual_side,
                Inspect inspect);
  PictureRunner(const PictureRunner&) = delete;
  PictureRunner& operator=(const PictureRunner&) = delete;

  engine::BoxRules& rules() { return session_.rules; }
  Session& session() { return session_; }
  const Session& session() const { return session_; }
  // The input's size; for a model that adapts to each picture, the largest.
  vision::Size input_size() const { return input_size_; }
  bool adapts_to_pictures() const { return stride_ > 0; }
  vision::Letterbox letterbox_for(vision::Size source) const;

  // Keeps at least this much of the budget for decoding, for a caller that uses it between pictures.
  void keep_free(std::size_t bytes) { least_decoding_bytes_ = bytes; }
  std::size_t kept_free() const { return least_decoding_bytes_; }
  // Leaves this much of the budget to what runs alongside the network, such as a video's decoder.
  void set_aside(std::size_t bytes) { set_aside_bytes_ = bytes; }

  // Makes the program for a picture the session's, and returns the buffer bytes to plan with.
  // Without a picture, it stands for any upright baseline JPEG or plain PNG.
  std::size_t compile(const media::Picture* picture);
  // Also plans and loads. Throws BudgetError.
  void prepare(const media::Picture* picture = nullptr) { session_.prepare(compile(picture)); }

  // Each prepares, runs, and returns where the picture was in the input. `streams.picture` is set here.
  vision::Letterbox run(const media::Picture& picture, const engine::Run& streams = {});
  vision::Letterbox run(const PixelView& pixels, const engine::Run& streams = {});
  // If `rows` show a `frame`, an accelerator takes that as it is.
  vision::Letterbox run(RowSource& rows, const engine::Run& streams = {}, const video::Frame* frame = nullptr);

  const PictureTimes& times() const { return times_; }

 private:
  program::Boundary choose_ends(const graph::Graph& specialised, const inspect::DenseHead* head);
  std::size_t compile(vision::Size target, std::size_t decoding_bytes);
  void stream(RowSource& rows, const vision::Letterbox& box, engine::Run streams);

  const PictureOptions options_;
  const Inspect inspect_;
  Session session_;
  graph::Shape declared_shape_;
  int height_axis_ = 2;
  vision::Size input_size_;
  int stride_ = 0;  // 0 unless the input adapts to each picture.
  std::optional<Preprocessing> preprocessing_;
  std::size_t result_bytes_ = 0;
  std::size_t least_decoding_bytes_ = 0;
  std::size_t set_aside_bytes_ = 0;
  vision::LetterboxRows view_rows_;
  PictureTimes times_;
};

}  // namespace thimble::pipeline
