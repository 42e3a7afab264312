#include "tasks/batch_budget.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>

#include "base/error.h"
#include "media/source_kind.h"
#include "tasks/drawing.h"

namespace thimble::tasks {
namespace {

// Null for a bad picture, which is reported in its turn, and for a pipe, which can be read only once.
std::unique_ptr<media::Picture> peek_at(const std::string& source) {
  try {
    return media::is_piped(source) ? nullptr : std::make_unique<media::Picture>(source);
  } catch (const Error&) {
    return nullptr;
  }
}

}  // namespace

// The pictures that share a program. If its cheapest does not fit, none does; a budget for its costliest does for all.
struct BatchBudget::Group {
  vision::Size input_size;
  std::pair<std::size_t, std::size_t> cheapest;  // Bytes, and the picture's index.
  std::pair<std::size_t, std::size_t> costliest;
};

void BatchBudget::prepare_for(const media::PictureList& pictures) {
  for (std::size_t index = 0; index < pictures.size(); ++index) {
    const std::unique_ptr<media::Picture> picture = peek_at(pictures.path(index));
    if (!picture) continue;
    try {
      std::ignore = admit(*picture);
    } catch (const BudgetError&) {
      require_any_to_fit(pictures);
    }
    return;
  }
}

budget::Claim BatchBudget::admit(const media::Picture& picture) {
  budget::Claim saving(task_.ledger(), "saving", budget::Hold::in_turn, saving_bytes(picture));
  task_.prepare(picture);
  return saving;
}

std::size_t BatchBudget::saving_bytes(const media::Picture& picture) const {
  return most_drawn_ > 0 ? tasks::saving_bytes(picture, most_drawn_) : 0;
}

std::vector<BatchBudget::Group> BatchBudget::group_by_input_size(const media::PictureList& pictures) const {
  std::vector<Group> groups;
  for (std::size_t index = 0; index < pictures.size(); ++index) {
    const std::unique_ptr<media::Picture> picture = peek_at(pictures.path(index));
    if (!picture) continue;
    const vision::Size input_size = task_.letterbox_for(picture->size()).target;
    const std::pair entry(std::max(task_.decoding_bytes(*picture), saving_bytes(*picture)), index);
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

void BatchBudget::require_all_to_fit(const media::PictureList& pictures) {
  budget::Ledger& ledger = task_.ledger();
  if (ledger.limit().kind == budget::Limit::Kind::none) return;
  std::optional<BudgetError> worst;
  for (const Group& group : group_by_input_size(pictures)) {
    try {
      const media::Picture costliest(pictures.path(group.costliest.second));
      const budget::Claim saving(ledger, "saving", budget::Hold::in_turn, saving_bytes(costliest));
      task_.expect(costliest);
      ledger.choose();
    } catch (const BudgetError& error) {
      if (!worst || error.needed_bytes() > worst->needed_bytes()) worst = error;
    }
  }
  if (worst) throw BudgetError(*worst);
  // Another task that asks the same must reckon with this one at its largest.
  task_.expect_usual_picture();
}

void BatchBudget::require_any_to_fit(const media::PictureList& pictures) {
  std::optional<BudgetError> worst;
  for (const Group& group : group_by_input_size(pictures)) {
    for (const std::size_t index : {group.cheapest.second, group.costliest.second}) {
      try {
        std::ignore = admit(media::Picture(pictures.path(index)));
        return;
      } catch (const BudgetError& error) {
        if (!worst || error.needed_bytes() > worst->needed_bytes()) worst = error;
      }
    }
  }
  if (worst) throw BudgetError(*worst);
}

}  // namespace thimble::tasks
