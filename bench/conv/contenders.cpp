#include "contenders.h"

#include "convblas/blas.h"
#include "convlib/mec.h"

namespace thimble::bench {
namespace {

using convlib::BatchForm;

template <auto kMakeMultiplier, BatchForm kForm>
std::unique_ptr<convlib::Plan> plan_mec(const convlib::Geometry& geometry, int /*threads*/) {
  return convlib::make_mec(geometry, kMakeMultiplier(geometry), kForm);
}

constexpr convlib::Method kForcedForms[] = {
    {"mec/per-image", plan_mec<convlib::make_packed_multiplier, BatchForm::per_image>},
    {"mec/across-batch", plan_mec<convlib::make_packed_multiplier, BatchForm::across_batch>},
    {"mec-blas/per-image", plan_mec<convblas::make_blas_multiplier, BatchForm::per_image>},
    {"mec-blas/across-batch", plan_mec<convblas::make_blas_multiplier, BatchForm::across_batch>},
};

class Thimble final : public Contender {
 public:
  Thimble(ConvAlgorithm algorithm, const Operands& operands)
      : algorithm_(algorithm),
        operands_(operands),
        convolution_(algorithm, operands.shape, operands.weights, {}, operands.threads) {}

  std::size_t workspace_bytes() const override { return convolution_.workspace_bytes(); }
  std::size_t weight_bytes() const override { return algorithm_.weight_bytes(operands_.shape); }
  void run() override { convolution_.run(operands_.input, operands_.output, operands_.workspace); }

 private:
  ConvAlgorithm algorithm_;
  Operands operands_;
  Convolution convolution_;
};

}  // namespace

std::vector<ConvAlgorithm> all_algorithms() {
  std::vector<ConvAlgorithm> algorithms = conv_algorithms();
  for (const ConvAlgorithm algorithm : blas_conv_algorithms()) algorithms.push_back(algorithm);
  for (const convlib::Method& method : kForcedForms) algorithms.emplace_back(method);
  return algorithms;
}

std::unique_ptr<Contender> make_contender(ConvAlgorithm algorithm, const Operands& operands) {
  return std::make_unique<Thimble>(algorithm, operands);
}

}  // namespace thimble::bench
