#include "cli/pack/command.h"

#include <string>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/paths.h"
#include "cli/common/model_options.h"
#include "model/packed_model.h"

namespace thimble::cli {
namespace {

struct PackArguments {
  std::string model;
  std::string output;
  bool without_winograd = false;
  Precision precision = Precision::full;
};

std::string default_output(const std::string& model) {
  const std::size_t dot = model.find_last_of("./");
  return (dot != std::string::npos && model[dot] == '.' ? model.substr(0, dot) : model) + ".thimble";
}

int pack(const PackArguments& arguments) {
  const std::string output = arguments.output.empty() ? default_output(arguments.model) : arguments.output;
  const model::LoadedModel model = model::load_model(arguments.model);
  if (!model.weights.file && is_same_file(arguments.model, output)) {
    throw UsageError(format("packing to {} would replace the ONNX model itself; name another file with -o", output));
  }
  const model::PackedSizes sizes = model::write_packed_model(
      model.graph, output, {.winograd_copies = !arguments.without_winograd, .precision = arguments.precision});
  print_note(format("wrote {}: {}, with {} of weights and {} of Winograd copies", output,
                    format_byte_size(sizes.file_bytes), format_byte_size(sizes.weight_bytes),
                    format_byte_size(sizes.winograd_bytes)));
  return kSuccess;
}

}  // namespace

void define_pack(Command& command) {
  auto& arguments = command.keep<PackArguments>();
  command.positional("MODEL", arguments.model, "An ONNX file, or a packed one to pack again").required();
  command.option("-o,--output", "FILE", arguments.output, "The file to write").shown_default("MODEL as .thimble");
  command.flag("--no-winograd", arguments.without_winograd,
               "Leave out the Winograd copies: a smaller file, but slower 3x3 convolutions");
  add_precision_option(command, arguments.precision);
  command.footer(
      "A packed file is accepted wherever a model is. Its weights are mapped, so all processes share them.\n"
      "It suits any CPU, thread count, input size and budget.");
  command.action([&arguments] { return pack(arguments); });
}

}  // namespace thimble::cli
