// Writes JSON as it goes, with no tree in memory. The result is valid whatever bytes the strings hold.
//
//   std::string line;
//   JsonWriter json(line);
//   json.begin_object().field("source", path).key("score").fixed(score, 4).end_object();
#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>

namespace thimble::report {

class JsonWriter {
 public:
  // Appends to `out`, which the caller may print and clear at any time. The outer `indented_levels` objects and
  // arrays get a line for each member; with none, the document is one line. No line break follows the document.
  explicit JsonWriter(std::string& out, int indented_levels = 0) : out_(out), indented_levels_(indented_levels) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  // Bytes that are not UTF-8 become U+FFFD.
  JsonWriter& value(std::string_view text);
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(bool truth) { return token(truth ? "true" : "false"); }
  template <std::integral T>
  JsonWriter& value(T number) {
    return token(std::to_string(number));
  }
  // The shortest digits that read back the same. JSON has no infinity or NaN, so those become null.
  JsonWriter& value(double number);
  JsonWriter& value(float number);
  // Rounded to `decimals` places.
  JsonWriter& fixed(double number, int decimals);
  JsonWriter& null() { return token("null"); }

  template <class T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& token(std::string_view text);
  void separate();
  void break_line();
  bool indented() const { return depth_ > 0 && depth_ <= indented_levels_; }

  std::string& out_;
  int indented_levels_;
  int depth_ = 0;
  bool has_member_ = false;
  bool after_key_ = false;
};

}  // namespace thimble::report
