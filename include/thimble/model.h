#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "thimble/data_type.h"
#include "thimble/device.h"
#include "thimble/error.h"
#include "thimble/export.h"
#include "thimble/precision.h"

namespace thimble {

/// What one Model or Detector may use.
struct Resources {
  /// Bounds what thimble allocates and maps for it: weights, arena, decoding and bookkeeping. The fastest plan that
  /// fits is taken. With 0, it is the smallest plan within 3% of the fastest, inside the cgroup's limit.
  std::size_t budget_bytes = 0;
  /// With 0, the smaller of the affinity mask and the cgroup's quota.
  int threads = 0;
};

/// What a network has been planned to take. The budget also covers its graph and the decoding of pictures.
struct PlannedSize {
  int input_width = 0;
  int input_height = 0;
  std::size_t weight_bytes = 0;
  std::size_t arena_bytes = 0;
};

/// An input of a model.
struct InputInfo {
  std::string name = {};
  DataType type = DataType::float32;
  std::vector<std::int64_t> shape = {};  ///< -1 for an axis of any size.
};

/// A row-major tensor in someone else's memory.
struct TensorView {
  DataType type = DataType::float32;
  std::span<const std::int64_t> shape = {};
  const void* data = nullptr;
};

/// A network from an ONNX or `.thimble` file. One thread at a time may use an object; give each thread a share().
/// Failures throw Error, or BudgetError if the work cannot fit the budget.
class THIMBLE_API Model {
 public:
  /// Reads the graph. Weights are loaded at the first run, once the plan is known to fit, so the file must not be
  /// overwritten in place while the model exists. Replacing it by a rename is safe.
  explicit Model(const std::string& path, const Resources& resources = {});
  /// The same from a file's content, which need not outlive the call. It is copied to a file in memory, which is
  /// outside the budget. ONNX's external data is not looked for.
  static Model from_memory(std::span<const std::byte> content, const Resources& resources = {});
  /// The same two in a precision, which also holds for every share(), Detector and Classifier made from the model.
  Model(const std::string& path, const Resources& resources, Precision precision);
  static Model from_memory(std::span<const std::byte> content, const Resources& resources, Precision precision);
  /// And on a device, which holds for them too. It is opened at the first run, or when such an object is made. All that
  /// come from one Model share its weights there.
  Model(const std::string& path, const Resources& resources, Precision precision, Device device);
  static Model from_memory(std::span<const std::byte> content, const Resources& resources, Precision precision,
                           Device device);
  Model(Model&&) noexcept;
  Model& operator=(Model&&) noexcept;
  ~Model();

  /// The same weights, with an arena and threads of its own. Safe to call from any thread.
  Model share() const;

  std::vector<InputInfo> inputs() const;
  std::vector<std::string> output_names() const;
  std::optional<std::string> metadata(std::string_view key) const;

  /// Takes a tensor for each input. A float16 input may be given as float32, and float16 outputs come as float32.
  /// The results are valid until the next call. After the first run with the same shapes, it allocates nothing.
  std::span<const TensorView> run(std::span<const TensorView> inputs);

 private:
  friend class Classifier;
  friend class DenseModel;
  friend class Detector;
  friend struct ModelAccess;
  struct State;

  explicit Model(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace thimble
