#include "cli/picture_budget.h"

#include <algorithm>
#include <memory>
#include <optional>

#include "base/byte_size.h"
#include "base/error.h"
#include "cli/batch.h"

namespace thimble::cli {
namespace {

// Null for a bad picture, which is reported in its turn, and for a pipe, which can be read only once.
std::unique_ptr<media::Picture> peek_at(const std::string& source) {
  try {
    return is_piped(source) ? nullptr : std::make_unique<media::Picture>(source);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

struct PictureBudget::Group {
  vision::Size input_size;
  std::pair<std::size_t, std::size_t> cheapest;  // Bytes, and the picture's index.
  std::pair<std::size_t, std::size_t> costliest;
};

void PictureBudget::prepare_for(const media::PictureList& pictures) {
  for (std::size_t index = 0; index < pictures.size(); ++index) {
    const std::unique_ptr<media::Picture> picture = peek_at(pictures.path(index));
    if (!picture) continue;
    try {
      prepare_for(*picture);
    } catch (const BudgetError&) {
      require_any_to_fit(pictures);
    }
    return;
  }
}

void PictureBudget::prepare_for(const media::Picture& picture) {
  runner_.keep_free(afterwards_bytes(picture));
  try {
    runner_.prepare(&picture);
  } catch (const BudgetError& error) {
    if (!picture.is_progressive()) throw;
    throw BudgetError(
        format("a progressive JPEG of {} x {} takes {} to decode, far more than a baseline one, and {}",
               picture.size().width, picture.size().height, format_byte_size(cost(picture)), error.what()),
        error.needed_bytes());
  }
}

std::size_t PictureBudget::afterwards_bytes(const media::Picture& picture) const {
  return afterwards_bytes_ ? afterwards_bytes_(picture) : 0;
}

std::size_t PictureBudget::cost(const media::Picture& picture) const {
  return std::max(picture.decoding_bytes(runner_.letterbox_for(picture.size())), afterwards_bytes(picture));
}

std::vector<PictureBudget::Group> PictureBudget::group_by_input_size(const media::PictureList& pictures) const {
  std::vector<Group> groups;
  for (std::size_t index = 0; index < pictures.size(); ++index) {
    const std::unique_ptr<media::Picture> picture = peek_at(pictures.path(index));
    if (!picture) continue;
    const vision::Size input_size = runner_.letterbox_for(picture->size()).target;
    const std::pair entry(cost(*picture), index);
    const auto group = std::ranges::find(groups, input_size, &Group::input_size);
    if (group == groups.end()) {
      groups.push_back({input_size, entry, entry});
    } else {
      group->cheapest = std::min(group->cheapest, entry);
      group->costliest = std::max(group->costliest, entry);
    }
  }
  return groups;
}

void PictureBudget::require_any_to_fit(const media::PictureList& pictures) {
  std::optional<BudgetError> worst;
  for (const Group& group : group_by_input_size(pictures)) {
    for (const std::size_t index : {group.cheapest.second, group.costliest.second}) {
      try {
        prepare_for(media::Picture(pictures.path(index)));
        return;
      } catch (const BudgetError& error) {
        if (!worst || error.needed_bytes() > worst->needed_bytes()) worst = error;
      }
    }
  }
  if (worst) throw BudgetError(*worst);
}

}  // namespace thimble::cli
