#include "conv/winograd_weights.h"

#include <algorithm>
#include <utility>

#include "conv/cost.h"

namespace thimble::conv {
namespace {

using kernels::kPanel;

constexpr int kPositions = 6 * 6;
constexpr double kOperationsPerValue = 5;  // In the terms of vector_ns().

}  // namespace

WinogradWeights::WinogradWeights(const Filters& filters, Encoding encoding, bool holds_all,
                                 const kernels::KernelSet& kernels)
    : narrow_(filters, encoding),
      kernels_(kernels),
      holds_all_(holds_all),
      places_(holds_all ? divide_up(filters.outputs, kPanel) : kernels.tile_panels) {
  THIMBLE_CHECK(has_winograd_layout(filters, Layout::winograd4));
}

std::size_t WinogradWeights::panel_floats() const {
  return std::size_t{kPositions} * kPanel * narrow_.filters().inputs;
}

WinogradWeights::Workspace WinogradWeights::carve(Carver& carver) const {
  const Workspace workspace{carver.take<float>(narrow_.filters().floats_each() * kPanel),
                            carver.take<float>(panel_floats() * places_), carver.take<int>(places_)};
  if (workspace.held != nullptr) std::fill_n(workspace.held, places_, -1);
  return workspace;
}

double WinogradWeights::making_ns() const {
  return vector_ns(kernels_, static_cast<double>(packed_floats(narrow_.filters(), Layout::winograd4)),
                   kOperationsPerValue);
}

const float* WinogradWeights::panels_for(const void* narrow, int first, int channels,
                                         const Workspace& workspace) const {
  const Filters& filters = narrow_.filters();
  const int first_place = holds_all_ ? first / kPanel : 0;
  for (int place = first_place, output = first; output < first + channels; ++place, output += kPanel) {
    THIMBLE_DEBUG_CHECK(place < places_);
    if (std::exchange(workspace.held[place], output) == output) continue;
    kernels_.narrow->widen_panel(narrow_.storage(), static_cast<const std::byte*>(narrow) + narrow_.panel_of(output),
                                 filters.taps(), filters.inputs, workspace.widened);
    kernels_.narrow->transform_panel(workspace.widened, filters.inputs, workspace.panels + place * panel_floats());
  }
  return workspace.panels + first_place * panel_floats();
}

}  // namespace thimble::conv
