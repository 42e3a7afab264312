// The forms that a registration may take, such as "@@###@@". docs/plates.md gives the syntax.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace thimble::tasks {

// A bit for each digit, one for each letter from A to Z, and one for all other characters.
using CharacterSet = std::uint64_t;

// The set of one UTF-8 character. Case does not count.
CharacterSet set_of(std::string_view character);

class PlatePattern {
 public:
  // What each place of a registration of one length may hold.
  using Form = std::vector<CharacterSet>;

  static constexpr std::size_t kMostCharacters = 16;
  static constexpr std::size_t kMostForms = 256;

  // Allows anything.
  PlatePattern() = default;
  // Throws, naming what is wrong.
  explicit PlatePattern(std::string_view text);

  // Empty if anything is allowed.
  std::span<const Form> forms() const { return forms_; }
  // What it may have been meant to say instead.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void add_country(std::string_view code);
  void add_alternative(std::string_view text);

  std::vector<Form> forms_;
  std::vector<std::string> warnings_;
};

}  // namespace thimble::tasks
