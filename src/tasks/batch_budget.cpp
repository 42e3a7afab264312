#include "tasks/batch_budget.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <tuple>

#include "base/byte_size.h"
#include "base/error.h"
#include "media/source_kind.h"
#include "tasks/drawing.h"

namespace thimble::tasks {
namespace {

// The process is measured again for each input size, and by then has grown: malloc keeps up to seven freed blocks of
// each small size, and those hold on to their pages. Over 150 pictures of 39 sizes that came to about 100 KiB.
constexpr std::size_t kDriftBytes = 256 * kKiB;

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
  pictures_ = &pictures;
  for (std::size_t index = 0; index < pictures.size(); ++index) {
    const std::unique_ptr<media::Picture> picture = peek_at(pictures.path(index));
    if (!picture) continue;
    try {
      std::ignore = prepare(*picture);
    } catch (const BudgetError&) {
      require_any_to_fit(pictures);
    }
    return;
  }
}

budget::Claim BatchBudget::admit(const media::Picture& picture) {
  budget::Claim saving = claim_saving(picture);
  try {
    task_.prepare(picture);
  } catch (const BudgetError&) {
    if (pictures_ == nullptr || task_.ledger().limit().kind != budget::Limit::Kind::budget) throw;
    budget::Refusal refusal = task_.ledger().draft_refusal();
    saving.resize(0);
    if (budget_for_all(*pictures_) <= refusal.needed_bytes) throw;
    refusal.needed_bytes = budget_for_all(*pictures_);
    refusal.notes.emplace_back("that budget also does for the other pictures");
    budget::refuse(refusal);
  }
  return saving;
}

budget::Claim BatchBudget::prepare(const media::Picture& picture) {
  budget::Claim saving = claim_saving(picture);
  task_.prepare(picture);
  return saving;
}

budget::Claim BatchBudget::claim_saving(const media::Picture& picture) const {
  return {task_.ledger(), "saving", budget::Hold::in_turn, saving_bytes(picture)};
}

budget::Claim BatchBudget::claim_drift(std::size_t input_sizes) const {
  return {task_.ledger(), "code and graph", budget::Hold::standing, input_sizes > 1 ? kDriftBytes : 0};
}

std::size_t BatchBudget::budget_for_all(const media::PictureList& pictures) {
  if (budget_for_all_) return *budget_for_all_;
  const std::vector<Group> groups = group_by_input_size(pictures);
  const budget::Claim drift = claim_drift(groups.size());
  std::size_t bytes = 0;
  for (const Group& group : groups) {
    const media::Picture costliest(pictures.path(group.costliest.second));
    const budget::Claim saving = claim_saving(costliest);
    task_.expect(costliest);
    bytes = std::max(bytes, task_.ledger().draft_refusal().needed_bytes);
  }
  return budget_for_all_.emplace(bytes);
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
  const std::vector<Group> groups = group_by_input_size(pictures);
  const budget::Claim drift = claim_drift(groups.size());
  std::optional<BudgetError> worst;
  for (const Group& group : groups) {
    try {
      const media::Picture costliest(pictures.path(group.costliest.second));
      const budget::Claim saving = claim_saving(costliest);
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
  const std::vector<Group> groups = group_by_input_size(pictures);
  std::pair<std::size_t, std::size_t> worst;  // The budget, and the picture's index.
  for (const Group& group : groups) {
    for (const std::size_t index : {group.cheapest.second, group.costliest.second}) {
      try {
        std::ignore = prepare(media::Picture(pictures.path(index)));
        return;
      } catch (const BudgetError& error) {
        worst = std::max(worst, {error.needed_bytes(), index});
      }
    }
  }
  // Its refusal is the job's.
  const budget::Claim drift = claim_drift(groups.size());
  if (!groups.empty()) std::ignore = prepare(media::Picture(pictures.path(worst.second)));
}

}  // namespace thimble::tasks
