// The one wording of "it does not fit". Scripts read its last line, so that stays as it is:
//
//   yolov5n.onnx does not fit the memory budget: it needs 15.5 MiB, and 8.0 MiB is allowed
//     code and graph 5.6 MiB, weights 7.1 MiB, arena 2.2 MiB, decoding 148.7 KiB, boxes 171.1 KiB
//     the arena is fullest at "/model.9/cv2/conv/Conv" (Conv+Sigmoid+Mul); 800.0 KiB of it is "/model.4/..."
//     the smallest budget that works is 15.5M
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "budget/limit.h"

namespace thimble::budget {

struct Refusal {
  struct Part {
    std::string_view name;  // A literal.
    std::size_t bytes = 0;
  };

  std::string subject;
  Limit limit;
  std::size_t needed_bytes = 0;
  bool is_enough = true;  // False if `needed_bytes` only gets the job as far as its next test.
  std::vector<Part> parts;
  std::vector<std::string> notes;  // A line each.

  // Parts of one name add up, and empty ones are left out.
  void add_part(std::string_view name, std::size_t bytes);
};

// Throws BudgetError.
[[noreturn]] void refuse(const Refusal& refusal);

// As --budget takes it: "14.25M".
std::string as_flag_value(std::size_t bytes);

}  // namespace thimble::budget
