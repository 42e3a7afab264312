// What the tasks on pictures share: the input size for each picture, the claim for decoding it, and streaming its rows
// into the network.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/function_ref.h"
#include "inspect/picture_model.h"
#include "tasks/picture_source.h"
#include "tasks/session.h"
#include "vision/letterbox_rows.h"

namespace thimble::tasks {

// Of the last picture, in nanoseconds.
struct PictureTimes {
  double input_ns = 0;  // Decoding and resizing, which are interleaved with the network.
  double network_ns = 0;
  int batch_size = 1;  // If it went with others, the times are its share.
};

struct BatchTally {
  BatchTally& operator+=(const BatchTally& other) {
    return *this = {batches + other.batches, pictures + other.pictures};
  }

  std::uint64_t batches = 0;
  std::uint64_t pictures = 0;  // Those that have been finished from one.
};

// How a program is to turn 8-bit samples into this model's input.
program::Normalisation normalisation_for(const inspect::PictureModel& model);

class PictureTask {
 public:
  static constexpr std::size_t kMostAhead = 16;

  PictureTask(const PictureTask&) = delete;
  PictureTask& operator=(const PictureTask&) = delete;
  virtual ~PictureTask() = default;

  Session& session() { return session_; }
  const Session& session() const { return session_; }
  budget::Ledger& ledger() const { return session_.context().ledger(); }
  std::span<const std::string> warnings() const { return warnings_; }

  // The input's size; for a model that adapts to each picture, the largest.
  vision::Size input_size() const { return input_.size; }
  bool adapts_to_pictures() const;
  vision::Letterbox letterbox_for(vision::Size source, double pixel_aspect = 1) const;

  // From now on, the claim for a picture also covers a pass over PictureSource::full_rows() after the network.
  void expect_second_pass() { has_second_pass_ = true; }
  // The same, where the network runs again on tiles of that pass, whose rows of this height must then be kept.
  void expect_tiles(int side) { tile_side_ = side; }
  // What is claimed for a picture, until the next one.
  std::size_t decoding_bytes(const PictureSource& source) const;

  // Compiles and claims for a picture, and loads nothing. Without one, for any upright baseline JPEG, plain PNG or
  // frame.
  void expect(const PictureSource& source);
  void expect_usual_picture();
  // Also plans and loads. Throws BudgetError.
  void prepare(const PictureSource& source);
  // So that a budget that cannot work is refused at once. It does nothing if the input size is still to be seen.
  void prepare_if_size_is_known();

  // The input size of the current program, for which session().option() is then chosen. Throws BudgetError.
  vision::Size planned_input_size();

  // How many waiting pictures are worth giving to run_ahead(). 1 on the CPU, where a batch gains nothing.
  std::size_t most_ahead() const;
  // Runs the network on the first of these pictures as one batch, and gives each of them a ticket. The usual call for
  // such a source then only finishes it, with its own thresholds. It stops before a picture of another input size, one
  // that cannot be read and one that there is no room for, and returns how many it took: none or at least two.
  //
  // Results never depend on it: a source whose ticket has lapsed, because the network has run since, is simply read
  // and run again. So a RowSource must be one that can start again from its first row. Throws BudgetError.
  std::size_t run_ahead(std::span<PictureSource> sources);
  // Calls `finish` with the index of each source in turn, having run as many of them ahead as will go together. What is
  // wrong with one of them is left for its own call to throw.
  void run_in_batches(std::span<PictureSource> sources, FunctionRef<void(std::size_t)> finish);

  const PictureTimes& times() const { return times_; }
  const BatchTally& batch_tally() const { return batch_tally_; }

 protected:
  // Takes all but the graph from `model`. The subclass lowers that, and passes it to adopt().
  PictureTask(Context context, model::NetworkPtr network, inspect::PictureModel& model);

  const program::Normalisation& normalisation() const { return normalisation_; }
  void adopt(vision::Size target, program::Program program);
  // Lowers and adopts the program for one more input size. This one ends in the graph's outputs.
  virtual void compile(vision::Size target, graph::Graph specialised);

  // What the task holds beside the decoder while it runs on a picture of this size.
  virtual std::size_t result_bytes(vision::Size /*source*/) const { return 0; }

  // Runs the network on a prepared picture, and returns where that was in the input. `request` names only results.
  vision::Letterbox run(const PictureSource& source, engine::Run request = {});
  // For a task that runs several times on one picture.
  void set_times(const PictureTimes& times) { times_ = times; }
  // One of the graph's outputs, which is float32, until the next run.
  const float* output(std::size_t index) const;

 private:
  void select_program(vision::Size target);
  std::size_t reading_bytes(const PictureSource& source) const;
  std::size_t frame_decoding_bytes(int width) const;

  Session session_;
  const inspect::PictureInput input_;
  const inspect::Preprocessing preprocessing_;
  const program::Normalisation normalisation_;
  const std::vector<std::string> warnings_;
  vision::Size current_size_;  // Of the last program that was selected.
  bool has_second_pass_ = false;
  int tile_side_ = 0;
  budget::Claim decoding_claim_;
  vision::LetterboxRows fitted_rows_;
  PictureTimes times_;
  std::uint64_t first_ticket_ = 1;  // Of the last batch.
  PictureTimes batch_share_;        // Each picture's part of that batch's times.
  BatchTally batch_tally_;
};

}  // namespace thimble::tasks
