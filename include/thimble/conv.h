#pragma once

#include <cstddef>
#include <limits>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "thimble/error.h"
#include "thimble/export.h"

namespace thimble {

namespace convlib {
struct Method;
}

/// A two-dimensional convolution of float32 images, as neural networks define it: the kernel is not flipped.
///
///   input    [batch][height][width][channels]
///   weights  [filters][channels][kernel_height][kernel_width], as ONNX and PyTorch store them
///   output   [batch][output_height()][output_width()][filters]
struct THIMBLE_API ConvShape {
  int batch = 1;
  int height = 0;
  int width = 0;
  int channels = 0;
  int filters = 0;
  int kernel_height = 1;
  int kernel_width = 1;
  int stride_y = 1;
  int stride_x = 1;
  int pad_top = 0;  ///< Padding is zeros.
  int pad_left = 0;
  int pad_bottom = 0;
  int pad_right = 0;

  /// These throw Error if the shape is not valid, as does everything else that takes one.
  int output_height() const;
  int output_width() const;
  std::size_t input_floats() const;
  std::size_t weight_floats() const;
  std::size_t output_floats() const;
};

/// One way to compute a convolution. It is a handle: cheap to copy, and valid for the life of the program.
/// Wherever `threads` is 0, it is the smaller of the affinity mask and the cgroup's quota.
class THIMBLE_API ConvAlgorithm {
 public:
  /// For thimble's own libraries. Programs get algorithms from conv_algorithms() and its like.
  explicit ConvAlgorithm(const convlib::Method& method) : method_(&method) {}

  std::string_view name() const;
  bool supports(const ConvShape& shape) const;
  /// The scratch memory that Convolution::run() needs. Throws Error if the shape is not supported.
  std::size_t workspace_bytes(const ConvShape& shape, int threads = 0) const;
  /// The weights once they are prepared, which a Convolution holds. Throws Error if the shape is not supported.
  std::size_t weight_bytes(const ConvShape& shape) const;

  /// The one of `among` that a cost model expects to be fastest, of those that support the shape within the limit.
  /// Nothing is timed, so the answer is repeatable. Throws BudgetError if none fits, and Error if none is suitable.
  static ConvAlgorithm fastest(std::span<const ConvAlgorithm> among, const ConvShape& shape,
                               std::size_t workspace_limit_bytes = std::numeric_limits<std::size_t>::max(),
                               int threads = 0);
  /// Throws Error, listing the names, if `among` has none of that name.
  static ConvAlgorithm named(std::span<const ConvAlgorithm> among, std::string_view name);

  bool operator==(const ConvAlgorithm&) const = default;

 private:
  friend class Convolution;

  const convlib::Method* method_;
};

/// "direct", "mec", "winograd2", "winograd4" and "plain". The first supports every shape and needs no workspace.
THIMBLE_API std::vector<ConvAlgorithm> conv_algorithms();

/// "mec-blas", "im2col-blas" and "fft". To call this, link libthimble-conv-blas, which loads OpenBLAS and KissFFT.
THIMBLE_API std::vector<ConvAlgorithm> blas_conv_algorithms();

/// An algorithm with its prepared weights and its threads. One thread at a time may use an object.
class THIMBLE_API Convolution {
 public:
  /// Copies what it needs of `weights` and `bias`. The bias is empty or has a value for each filter.
  Convolution(ConvAlgorithm algorithm, const ConvShape& shape, std::span<const float> weights,
              std::span<const float> bias = {}, int threads = 0);
  Convolution(Convolution&&) noexcept;
  Convolution& operator=(Convolution&&) noexcept;
  ~Convolution();

  std::size_t workspace_bytes() const;

  /// The three may have any alignment and must not overlap. Nothing is kept in the workspace between calls, so
  /// convolutions that run in turn can share one.
  void run(std::span<const float> input, std::span<float> output, std::span<std::byte> workspace = {});

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble
