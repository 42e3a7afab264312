#include "tasks/validate/class_matching.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/paths.h"

namespace thimble::tasks {
namespace {

// "Traffic_light" and "traffic light" are one name.
std::string plain_form(std::string_view name) {
  std::string form = lower_case(name);
  std::erase_if(form, [](char character) { return character == ' ' || character == '_' || character == '-'; });
  return form;
}

std::vector<int> match_by_name(const inspect::ClassNames& model, std::span<const std::string> categories) {
  std::map<std::string, int> exact;
  std::map<std::string, int> alike;
  for (int index = 0; index < model.listed(); ++index) {
    exact.emplace(model.name(index), index);
    alike.emplace(plain_form(model.name(index)), index);
  }
  std::vector<int> classes;
  for (const std::string& name : categories) {
    // A name that a model has twice is told apart by its place.
    const auto place = static_cast<int>(classes.size());
    if (place < model.listed() && model.name(place) == name) {
      classes.push_back(place);
    } else if (const auto same = exact.find(name); same != exact.end()) {
      classes.push_back(same->second);
    } else {
      const auto similar = alike.find(plain_form(name));
      classes.push_back(similar != alike.end() ? similar->second : kNoClass);
    }
  }
  return classes;
}

}  // namespace

std::vector<int> match_classes(const inspect::ClassNames& model, std::span<const std::string> categories,
                               const std::vector<bool>& is_used, const std::string& source,
                               std::vector<std::string>& warnings) {
  THIMBLE_CHECK(is_used.size() == categories.size());
  std::vector<int> in_order(categories.size());
  std::iota(in_order.begin(), in_order.end(), 0);
  const bool counts_agree = model.count() == 0 || std::cmp_equal(model.count(), categories.size());
  if (model.are_only_numbers()) {
    if (counts_agree) return in_order;
    fail("{} has {} classes, and the model has {} without names; name them with --labels", source, categories.size(),
         model.count());
  }

  std::vector<int> by_name = match_by_name(model, categories);
  std::vector<std::size_t> strangers;
  bool is_any_moved = false;
  for (std::size_t i = 0; i < categories.size(); ++i) {
    if (by_name[i] == kNoClass && is_used[i]) strangers.push_back(i);
    is_any_moved = is_any_moved || (by_name[i] != kNoClass && by_name[i] != in_order[i]);
  }
  if (strangers.empty()) return by_name;
  const std::string& stranger = categories[strangers[0]];
  if (counts_agree && !is_any_moved) {
    warnings.push_back(format("classes are matched by their order, so \"{}\" of {} is taken for the model's \"{}\"",
                              stranger, source, model.name(in_order[strangers[0]])));
    return in_order;
  }
  std::set<int> covered(by_name.begin(), by_name.end());
  covered.erase(kNoClass);
  if (std::cmp_less(covered.size(), model.count()))
    fail("the model has no class called \"{}\", as {} does; give the model the same names with --labels", stranger,
         source);
  warnings.push_back(
      format("the model lacks {} of the labelled classes of {}, such as \"{}\", and those are not scored",
             strangers.size(), source, stranger));
  return by_name;
}

}  // namespace thimble::tasks
