// When an entry of the allow-list holds, by the local clock.
#pragma once

#include <cstdint>
#include <ctime>
#include <string_view>

namespace thimble::watch {

// Of a date such as 3/4/2027, which is in March in one country and in April in another.
enum class DateOrder { day_first, month_first, unknown };

class ValidTimes {
 public:
  // Each takes a cell of the list, where an empty one sets no limit, and throws if it cannot be read for certain.
  void set_from(std::string_view date, DateOrder order);
  // A date without a time includes all of that day.
  void set_until(std::string_view date, DateOrder order);
  // As in "Mon-Fri" or "Sat Sun".
  void set_days(std::string_view days);
  // As in "7:00-19:30". Hours that pass midnight belong to the day on which they begin.
  void set_hours(std::string_view hours);

  // Empty if it holds.
  std::string_view objection_at(const std::tm& local) const;

 private:
  // As the digits of YYYYMMDDhhmmss.
  std::int64_t from_ = 0;
  std::int64_t until_ = INT64_MAX;
  std::uint8_t days_ = 0x7F;  // Bit 0 is Sunday.
  std::int16_t first_minute_ = 0;
  std::int16_t end_minute_ = 24 * 60;
};

}  // namespace thimble::watch
