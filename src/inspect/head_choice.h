// What the user says about a detector's head: the name of a layout, the output to read, or a description of it in YAML.
// docs/models.md lists a description's keys.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "inspect/dense_head.h"
#include "inspect/head/assumed_layout.h"
#include "inspect/preprocessing.h"

namespace thimble::inspect {

// As NumPy would slice an output: `boxes`, `output0[0:4]` for its last axis, or `output0[0:4, :]` for the one before.
struct FieldChoice {
  std::string outputs;  // A name, or a pattern with * and ?. Empty for any.
  bool is_sliced = false;
  bool comes_before_rows = false;
  int first = 0;
  std::optional<int> end;  // Both count from the last field if they are negative.

  bool matches(const std::string& name) const;
};

struct HeadDescription {
  std::optional<FieldChoice> boxes, objectness, scores, class_index, key_points;
  BoxForm form = BoxForm::corners;
  std::optional<BoxCoding> coding;  // If the graph stops at logits.
  bool y_first = false;
  bool in_fractions = false;
  std::optional<ScoreForm> score_form;
  Background background = Background::none;
  bool needs_suppression = true;
  int point_fields = 2;
  std::optional<float> point_gain;
  float cell_offset = 0.5F;
};

struct HeadChoice {
  HeadChoice() = default;
  // NOLINTNEXTLINE(google-explicit-constructor): a layout's name is the plainest choice.
  HeadChoice(HeadKind named) : kind(named) {}

  explicit operator bool() const { return kind || !output.empty() || !origin.empty(); }

  std::optional<HeadKind> kind;  // The graph runs as written, and its output is read in this layout.
  std::string output;            // Of several heads.
  std::optional<HeadDescription> description;
  std::vector<float> anchors;
  PictureOptions picture;  // The user's own options override it.
  std::string origin;      // Of a description, for messages.
};

// As `--head` takes it: a layout's name, `output:NAME`, or the path of a `.yaml` or `.yml` file. Empty for no choice.
HeadChoice parse_head_choice(std::string_view text);

// Throws, naming `origin` and the line.
HeadChoice parse_head_description(std::string_view yaml, std::string origin);

}  // namespace thimble::inspect
