// One convolution without a graph: the fastest algorithm whose workspace fits in 1 MiB.
#include <thimble/conv.h>

#include <cstdio>
#include <string>
#include <vector>

int main() try {
  const thimble::ConvShape shape{
      .height = 56, .width = 56, .channels = 64, .filters = 32, .kernel_height = 3, .kernel_width = 3};
  const std::vector<float> weights(shape.weight_floats(), 0.5F);
  const std::vector<float> input(shape.input_floats(), 1.0F);
  std::vector<float> output(shape.output_floats());

  const auto algorithm = thimble::ConvAlgorithm::fastest(thimble::conv_algorithms(), shape, 1 << 20);
  thimble::Convolution convolution(algorithm, shape, weights);
  std::vector<std::byte> workspace(convolution.workspace_bytes());
  convolution.run(input, output, workspace);

  std::printf("%s gives %.1f\n", std::string(algorithm.name()).c_str(), output[0]);
} catch (const thimble::Error& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
