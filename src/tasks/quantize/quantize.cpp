#include "tasks/quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/paths.h"
#include "base/system_limits.h"
#include "onnx/export.h"
#include "tasks/quantize/float_layers.h"

namespace thimble::tasks {
namespace {

using namespace quantizer;

constexpr double kUsualBoxAgreement = 0.93;
constexpr double kUsualCosine = 0.99;
constexpr std::size_t kFewPictures = 16;

void check_request(const QuantizeRequest& request) {
  if (request.weight_bits != 7 && request.weight_bits != 8)
    fail("weights have 7 or 8 bits, not {}", request.weight_bits);
  if (request.max_pictures < kLeastQuantizePictures || request.max_pictures > kMostQuantizePictures) {
    fail("the most pictures must be from {} to {}, not {}", kLeastQuantizePictures, kMostQuantizePictures,
         request.max_pictures);
  }
  if (request.min_agreement && !(*request.min_agreement >= 0 && *request.min_agreement <= 1))
    fail("the least agreement must be from 0 to 1, not {}", *request.min_agreement);
}

void check_replaces_no_input(const std::string& output, const Subject& subject, const media::PictureList& files) {
  const auto check = [&](const std::string& input, std::string_view what) {
    if (is_same_file(input, output)) fail("writing {} would replace {}; name another file", output, what);
  };
  const std::string& model = subject.network->name;
  check(model, "the model itself");
  for (const std::string& name : subject.outline.external_files)
    check(join_path(folder_of(model), name), "the model's weights");
  for (std::size_t i = 0; i < files.size(); ++i) check(files.path(i), "one of the pictures");
}

// Where preprocessing only scales the picture, this grid holds its samples exactly.
void give_exact_input_grid(const Workshop& shop, Grids& grids) {
  const program::Normalisation normalisation = normalisation_for(shop.subject.picture);
  const float scale = normalisation.scale[0];
  if (normalisation != program::Normalisation{normalisation.bgr, {scale, scale, scale}}) return;
  Grid& grid = grids.by_family[shop.flow.family(shop.subject.shapes().inputs[0].tensor)];
  if (grid.zero_point == 0 && std::abs(grid.scale / scale - 1) < 1e-4F) grid.scale = scale;
}

Recipe calibrate(const Workshop& shared, int weight_bits) {
  // The planner picks its algorithms by the number of threads, and their last bits would change the file.
  const Context alone({.threads = 1});
  const Workshop shop{shared.subject, shared.layers, shared.flow, shared.samples, alone, shared.pool, shared.progress};
  Recipe recipe{choose_grids(shop, measure_ranges(shop))};
  give_exact_input_grid(shop, recipe.grids);
  recipe.weights = round_weights(shop, recipe.grids, (1 << (weight_bits - 1)) - 1);
  return recipe;
}

std::vector<bool> choose_integer_layers(const Workshop& shop, const Recipe& recipe, std::optional<double> min_agreement,
                                        Quantization& result) {
  std::vector<bool> is_integer(shop.layers.size(), true);
  if (min_agreement != 0.0) {
    const Judge judge(shop, shop.samples, "trying");
    const double wanted = min_agreement.value_or(judge.compares_boxes() ? kUsualBoxAgreement : kUsualCosine);
    for (const std::size_t layer : choose_float_layers(shop, recipe, judge, wanted)) {
      is_integer[layer] = false;
      result.float_layers.push_back(shop.layers[layer].name);
    }
    if (result.float_layers.size() == shop.layers.size())
      fail("an agreement of {} leaves no layer in 8 bits; ask for less with --min-agreement", wanted);
  }
  result.integer_layers = shop.layers.size() - result.float_layers.size();
  double all = 0;
  for (std::size_t i = 0; i < shop.layers.size(); ++i) {
    all += shop.layers[i].multiplications;
    if (is_integer[i]) result.integer_share += shop.layers[i].multiplications;
  }
  result.integer_share /= all;
  return is_integer;
}

// What is checked is the very bytes that are about to be written.
void check_file(const Workshop& shop, std::span<const Sample> aside, const std::string& bytes, const std::string& name,
                Quantization& result) {
  const Judge judge(shop, aside, "checking");
  result.agreement = judge.agreement(model::load_network(std::as_bytes(std::span(bytes)), name));
  result.measure = judge.compares_boxes() ? "map50_95" : "cosine";
  if (shop.subject.detector && !judge.compares_boxes()) {
    result.warnings.emplace_back(
        "the model finds nothing in the pictures that were kept aside, so the agreement says little; calibrate on "
        "pictures of what it detects");
  }
  const graph::Graph& shapes = shop.subject.shapes();
  const auto varies = [&](const graph::Port& port) { return shapes.tensor(port.tensor).shape_is_bound; };
  if (!shop.subject.detector && std::ranges::any_of(shapes.outputs, varies))
    result.warnings.emplace_back("the size of an output depends on the picture, so the cosine says little");
}

}  // namespace

Quantization quantize(const std::string& model_path, std::span<const std::string> sources,
                      const std::string& output_path, const QuantizeRequest& request, Progress progress) {
  check_request(request);
  const Context context({.threads = request.threads});
  ThreadPool pool(request.threads != 0 ? request.threads : std::min(default_thread_count(), ThreadPool::kMaxThreads));
  const Subject subject = load_subject(model_path, request.picture, request.head);
  const std::vector<Layer> layers = find_layers(subject.graph(), subject.shapes());
  if (layers.empty()) fail("{} has no convolution or matrix product with constant weights to quantise", model_path);
  // Bad weights are the cause of any NaN that a run would find later.
  for (const Layer& layer : layers) read_weights(subject.graph(), layer);
  Quantization result{.warnings = subject.picture.warnings};
  const media::PictureList files = list_sources(sources, result.warnings);
  check_replaces_no_input(output_path, subject, files);
  AtomicFile output(output_path);

  std::vector<Sample> samples = read_samples(files, subject.picture, request.max_pictures, progress, result.warnings);
  if (samples.size() < kLeastQuantizePictures)
    fail("one picture is too few: some calibrate and others check the result, and 24 or more are best");
  if (samples.size() < kFewPictures) {
    result.warnings.push_back(
        format("{} pictures are few, so others may fare worse than the agreement says", samples.size()));
  }
  const std::vector<Sample> aside = keep_aside(samples);
  result.calibration_pictures = samples.size();
  result.check_pictures = aside.size();

  const Flow flow(subject.graph(), subject.shapes(), layers);
  const Workshop shop{subject, layers, flow, samples, context, pool, progress};
  const Recipe recipe = calibrate(shop, request.weight_bits);
  const std::vector<bool> is_integer = choose_integer_layers(shop, recipe, request.min_agreement, result);
  const std::string bytes = onnx::export_model(rewrite(shop, recipe, is_integer, subject.graph()), subject.outline);
  check_file(shop, aside, bytes, output_path, result);
  output.write(bytes);
  output.commit();
  result.file_bytes = bytes.size();
  return result;
}

}  // namespace thimble::tasks
