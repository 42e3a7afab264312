#include "cli/common/reader_options.h"

namespace thimble::cli {

void add_reader_options(Command& command, std::optional<std::string>& path, tasks::TextOptions& reader) {
  command.option("--reader", "MODEL", path, "The network that reads a plate's crop").shown_default("built in");
  command.custom(
      "--pattern", "FORM", [&reader](std::string_view text) { reader.pattern = tasks::PlatePattern(text); },
      "Read only plates of this form: @ is a letter and # a digit, as in '@@###@@', or a country, as in 'fr|de'");
  command.option("--alphabet", "SYMBOLS", reader.alphabet, "The reader's symbols in order, with _ for its blank")
      .shown_default("from its metadata");
  command.custom(
      "--decoding", "KIND", [&reader](std::string_view name) { reader.coding = inspect::parse_text_coding(name); },
      "How the reader spells, if it is not recognised: slots or ctc");
}

}  // namespace thimble::cli
