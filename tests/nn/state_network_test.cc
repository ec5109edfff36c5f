#include <keel/nn/state_network.h>

#include <keel/tensors/autograd.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

struct Pictures {
  Pictures(const std::vector<Image>& images, int64_t rows)
      : context{
            {Box::symmetric(2), Box::symmetric(1), 0, {.images = images}}, at::kCPU, pool, ranks} {
    at::manual_seed(1);
    states.observations = at::randn({rows, 2});
    for (const Image& image : images) {
      context.image_scalings.push_back({download(at::rand({image.size()})), 0.01});
      std::vector<int64_t> shape = image.shape;
      shape.insert(shape.begin(), rows);
      states.images.push_back(at::randint(256, shape, image.is_float ? at::kFloat : at::kByte));
    }
  }

  ThreadPool pool{2};
  Collectives ranks;
  Context context;
  States states;
};

TEST(Image, ItsLargestNeighbouringSidesAreItsHeightAndWidth) {
  const auto layout = [](const std::vector<int64_t>& shape) {
    const auto [before, height, width, after] = Image{"", shape}.layout();
    return std::vector{before, height, width, after};
  };
  EXPECT_THAT(layout({84, 96, 3}), ElementsAre(1, 84, 96, 3));
  EXPECT_THAT(layout({4, 84, 96}), ElementsAre(4, 84, 96, 1));
  EXPECT_THAT(layout({10, 30}), ElementsAre(1, 10, 30, 1));
  EXPECT_THAT(layout({4, 64, 64, 3}), ElementsAre(4, 64, 64, 3));
}

TEST(Convolutions, EqualLibTorchsOnAnyShape) {
  for (const Image& image : std::vector<Image>{
           {"", {9, 8}}, {"", {3, 45, 37}}, {"", {70, 21, 2}, true}, {"", {2, 130, 99, 2}}}) {
    const Pictures made({image}, 3);
    const Convolutions convolutions(image, made.context.image_scalings[0], at::kCPU);
    const Tensor weights = 0.1 * at::randn({convolutions.size()});
    const auto [scaling, layers] = convolutions.encoder(weights);
    const auto [before, height, width, after] = image.layout();
    Tensor expected =
        ((made.states.images[0].flatten(1) - upload(scaling.mean, at::kCPU)) * scaling.scale)
            .view({3, before, height, width, after})
            .permute({0, 1, 4, 2, 3})
            .flatten(1, 2);
    expected = at::constant_pad_nd(expected, {0, 50, 0, 50});
    for (const auto& [rows, columns, layer] : layers) {
      const Tensor kernel = upload(layer.weight, at::kCPU).view({rows, columns, -1, layer.outputs});
      expected = at::conv2d(expected, kernel.permute({3, 2, 0, 1}), upload(layer.bias, at::kCPU),
                            {rows, columns})
                     .relu();
    }
    EXPECT_LT(relative_error(convolutions.pass(weights, made.states.images[0]).output(),
                             expected.select(3, 0).select(2, 0)),
              1e-5)
        << c10::str(at::IntArrayRef(image.shape));
  }
}

TEST(StateNetwork, ItsPassHasAutogradsDerivativesWhetherOrNotItKeepsItsLayers) {
  for (const int64_t rows : {5, 1300}) {
    Pictures made({{"a", {40, 40, 4}}, {"b", {1, 16, 16}, true}}, rows);
    const StateNetwork network(made.context, {}, 3);
    const Tensor weights = network.initial_weights(Random(1, ""), 1).requires_grad_();
    const Tensor output = network.forward(weights, made.states).output;
    const auto pass = network.pass(weights, made.states, made.pool);
    EXPECT_LT(relative_error(pass->output(), output), 1e-5);

    const Tensor sensitivity = at::randn({rows, 3}).requires_grad_();
    const Tensor direction = at::randn({network.size()});
    const Tensor gradient = differentiate(output, {weights}, Graph::kExtend, sensitivity).front();
    const Tensor tangent = differentiate(gradient, {sensitivity}, Graph::kKeep, direction).front();
    EXPECT_LT(relative_error(pass->transposed_jacobian_times(sensitivity.detach()), gradient),
              1e-4);
    EXPECT_LT(relative_error(pass->jacobian_times(direction), tangent), 1e-4);
    const Tensor diagonal = at::rand({rows, 3});
    EXPECT_LT(relative_error(pass->gauss_newton_times(direction, diagonal),
                             pass->transposed_jacobian_times(tangent * diagonal)),
              1e-4);
  }
}

}  // namespace
}  // namespace keel
