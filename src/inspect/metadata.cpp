#include "inspect/metadata.h"

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <string>

#include "base/error.h"

namespace thimble::inspect {
namespace {

// Far more than any pose model has, and small enough to multiply.
constexpr int kMostKeyPoints = 4096;

bool is_digit(char character) { return character >= '0' && character <= '9'; }

// A number may begin with a sign or a point, unless that follows a digit, as in "3-4".
bool begins_number(const char* text, bool follows_digit) {
  if (is_digit(*text)) return true;
  if (follows_digit) return false;
  if (*text == '-') ++text;
  if (*text == '.') ++text;
  return is_digit(*text);
}

// The entry's numbers that are from 1 to `most`, as integers.
std::vector<int> counts_in(const graph::Graph& graph, std::string_view key, int most) {
  std::vector<int> counts;
  for (const double number : scan_numbers(metadata_text(graph, key))) {
    if (number >= 1 && number <= most) counts.push_back(static_cast<int>(number));
  }
  return counts;
}

}  // namespace

// std::from_chars() would add its tables to every budget, and the C library is charged for anyway.
std::vector<double> scan_numbers(std::string_view text) {
  static const locale_t plain_locale = newlocale(LC_ALL_MASK, "C", nullptr);
  const std::string terminated(text);
  const char* const first = terminated.c_str();
  std::vector<double> numbers;
  for (const char* at = first; at < first + terminated.size();) {
    if (!begins_number(at, at > first && is_digit(at[-1]))) {
      ++at;
      continue;
    }
    char* end = nullptr;
    numbers.push_back(strtod_l(at, &end, plain_locale));
    at = end;
  }
  return numbers;
}

std::string_view metadata_text(const graph::Graph& graph, std::string_view key) {
  const std::string* value = graph.find_metadata(key);
  return value != nullptr ? std::string_view(*value) : std::string_view();
}

std::optional<vision::Size> stated_input_size(const graph::Graph& graph) {
  const std::vector<int> sides = counts_in(graph, "imgsz", kMostInputSide);
  if (sides.empty()) return std::nullopt;
  return vision::Size{.width = sides.back(), .height = sides.front()};
}

std::optional<int> stated_stride(const graph::Graph& graph) {
  const std::vector<int> strides = counts_in(graph, "stride", kMostInputSide);
  return strides.empty() ? std::nullopt : std::optional(std::ranges::max(strides));
}

std::vector<float> stated_anchors(const graph::Graph& graph) {
  const std::vector<double> sizes = scan_numbers(metadata_text(graph, "anchors"));
  const auto is_size = [](double size) { return size > 0 && size <= kMostInputSide; };
  return std::ranges::all_of(sizes, is_size) ? std::vector<float>(sizes.begin(), sizes.end()) : std::vector<float>();
}

std::optional<vision::ExtraFields> stated_key_point_fields(const graph::Graph& graph) {
  const std::vector<int> shape = counts_in(graph, "kpt_shape", kMostKeyPoints);
  if (shape.size() != 2 || shape[1] < 2) return std::nullopt;
  return vision::ExtraFields{vision::ExtraFields::Kind::key_points, shape[0] * shape[1], shape[1]};
}

std::optional<vision::Margin> stated_margin(const graph::Graph& graph) {
  const std::string* text = graph.find_metadata("margin");
  if (text == nullptr) return std::nullopt;
  const std::vector<double> fractions = scan_numbers(*text);
  if (fractions.size() != 2 || std::ranges::min(fractions) < 0 || std::ranges::max(fractions) > 1)
    fail("the reader's margin must be two fractions from 0 to 1, as in \"0.05, 0.12\", not \"{}\"", *text);
  return vision::Margin{static_cast<float>(fractions[0]), static_cast<float>(fractions[1])};
}

}  // namespace thimble::inspect
