// From a picture to boxes. It is what thimble::Detector and `thimble detect` are made of.
#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "inspect/output_layout.h"
#include "pipeline/picture_runner.h"
#include "thimble/detector.h"
#include "vision/nms.h"

namespace thimble::pipeline {

struct FinderOptions {
  float confidence = 0.25F;
  vision::NmsOptions nms;
  bool multi_label = false;
  std::vector<int> classes;  // All if empty.
  // If set, the graph runs as written and its output is read in this layout.
  std::optional<inspect::HeadKind> head;
  PictureOptions picture;
};

// What was learnt of the model's head.
struct HeadFacts {
  inspect::HeadKind kind = inspect::HeadKind::yolov5;
  int classes = 0;  // 0 if only the output's rows tell.
  bool is_banded = false;
  bool anchors_are_assumed = false;
};

class ObjectFinder {
 public:
  // Recognises the head and checks the options. Nothing is loaded until runner().prepare() or the first picture.
  ObjectFinder(NetworkPtr network, const Settings& settings, FinderOptions options);

  PictureRunner& runner() { return runner_; }
  const HeadFacts& head() const { return head_; }
  // For the pictures from now on, on the CPU. The room for candidates stays what the options made it.
  void set_confidence(float confidence) { runner_.rules().confidence = confidence_ = confidence; }
  // From the metadata; else COCO's if there are 80 classes; else empty.
  std::vector<std::string> labels() const;

  // Best first, until the next call.
  std::span<const Detection> find(const media::Picture& picture);
  std::span<const Detection> find(const PixelView& pixels);
  std::span<const Detection> find(RowSource& rows, const video::Frame* frame = nullptr);

  // Of the last picture.
  double suppression_ns() const { return suppression_ns_; }

 private:
  PictureRunner::Purpose examine(const graph::Graph& graph, const inspect::DenseHead* head);
  std::span<const Detection> select(const vision::Letterbox& box);

  const FinderOptions options_;
  HeadFacts head_;
  vision::NmsOptions nms_;
  std::optional<inspect::OutputLayout> layout_;  // Unless the head is banded.
  vision::CandidateList candidates_;
  std::vector<Detection> detections_;
  double suppression_ns_ = 0;
  float confidence_ = options_.confidence;
  PictureRunner runner_;  // Last, because making it calls inspect().
};

}  // namespace thimble::pipeline
