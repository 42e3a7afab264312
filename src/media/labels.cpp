#include "media/labels.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "base/paths.h"
#include "media/python_literal.h"
#include "media/unicode.h"
#include "media/yaml_entry.h"

namespace thimble::media {
namespace {

using Labels = std::vector<std::string>;

constexpr std::size_t kMaxFileBytes = 4 * kMiB;

void set_label(Labels& labels, std::size_t index, std::string name) {
  if (index >= kMaxLabels) fail("there are more than {} classes", kMaxLabels);
  if (index >= labels.size()) labels.resize(index + 1);
  if (!labels[index].empty()) fail("class {} is named twice", index);
  labels[index] = std::move(name);
}

std::size_t parse_class(std::string_view key) { return parse_count(key, kMaxLabels - 1, "a class number"); }

Labels number_the_unnamed(Labels labels) {
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (labels[i].empty()) labels[i] = format("{}", i);
  }
  return labels;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kBlank = " \t\r\n\x1A";  // The last ends files in DOS.
  text.remove_prefix(std::min(text.find_first_not_of(kBlank), text.size()));
  return text.substr(0, text.find_last_not_of(kBlank) + 1);
}

Labels parse_lines(std::string_view text) {
  // Classic Mac files have only carriage returns.
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  Labels labels;
  for (std::size_t line = 0; !text.empty(); ++line) {
    const std::size_t end = std::min(text.find(line_end), text.size());
    const std::string_view name = trimmed(text.substr(0, end));
    if (!name.empty()) set_label(labels, line, std::string(name));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return number_the_unnamed(std::move(labels));
}

Labels parse_yaml(std::string_view text) {
  Labels labels;
  const YamlKind kind = read_yaml_entry(text, "names", [&](const std::string* key, std::string name) {
    set_label(labels, key != nullptr ? parse_class(*key) : labels.size(), std::move(name));
  });
  if (kind == YamlKind::absent) fail("the YAML has no `names` at its top level");
  if (kind == YamlKind::scalar) fail("`names` is neither a list nor a map");
  return number_the_unnamed(std::move(labels));
}

// A first name such as "[background]" does not make a file a list.
bool is_literal(std::string_view text) {
  PythonLiteral literal(text);
  if (literal.peek() != '[') return literal.peek() == '{';
  literal.expect('[');
  return literal.peek() == '\'' || literal.peek() == '"';
}

Labels parse_labels(const std::string& text, const std::string& extension) {
  if (extension == "yaml" || extension == "yml") return parse_yaml(text);
  return extension == "json" || is_literal(text) ? parse_label_literal(text) : parse_lines(text);
}

}  // namespace

std::vector<std::string> parse_label_literal(std::string_view text) {
  PythonLiteral literal(text);
  const bool is_dict = literal.peek() == '{';
  Labels labels;
  literal.items([&] {
    const std::size_t index = is_dict ? parse_class(literal.scalar()) : labels.size();
    if (is_dict) literal.expect(':');
    set_label(labels, index, literal.scalar());
  });
  literal.expect_end();
  return number_the_unnamed(std::move(labels));
}

std::vector<std::string> read_labels(const std::string& path) {
  const std::string bytes = read_text_file(path, kMaxFileBytes);
  try {
    Labels labels = parse_labels(decode_text(bytes), lower_case_extension(path));
    if (labels.empty()) fail("there are none");
    return labels;
  } catch (const Error& error) {
    fail("cannot read the class names in {}: {}", path, error.what());
  }
}

std::vector<std::string> coco_labels() {
  return parse_lines(
      "person\nbicycle\ncar\nmotorcycle\nairplane\nbus\ntrain\ntruck\nboat\ntraffic light\nfire hydrant\nstop sign\n"
      "parking meter\nbench\nbird\ncat\ndog\nhorse\nsheep\ncow\nelephant\nbear\nzebra\ngiraffe\nbackpack\numbrella\n"
      "handbag\ntie\nsuitcase\nfrisbee\nskis\nsnowboard\nsports ball\nkite\nbaseball bat\nbaseball glove\n"
      "skateboard\nsurfboard\ntennis racket\nbottle\nwine glass\ncup\nfork\nknife\nspoon\nbowl\nbanana\napple\n"
      "sandwich\norange\nbroccoli\ncarrot\nhot dog\npizza\ndonut\ncake\nchair\ncouch\npotted plant\nbed\n"
      "dining table\ntoilet\ntv\nlaptop\nmouse\nremote\nkeyboard\ncell phone\nmicrowave\noven\ntoaster\nsink\n"
      "refrigerator\nbook\nclock\nvase\nscissors\nteddy bear\nhair drier\ntoothbrush");
}

int coco_category_id(int class_index) {
  int id = class_index + 1;
  for (const int unused : {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}) {
    if (id >= unused) ++id;
  }
  return id;
}

}  // namespace thimble::media
