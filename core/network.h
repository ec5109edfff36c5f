#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include <keel/core/spaces.h>

namespace keel {

enum class Activation : uint8_t { kTanh, kRelu };

/// A multilayer perceptron's weights in host memory, for use without LibTorch. Each layer computes
/// `x * weight + bias`, and every layer but the last then applies `activation`.
struct Network {
  struct Layer {
    int64_t inputs;
    int64_t outputs;
    std::vector<float> weight;  ///< [inputs, outputs], row-major.
    std::vector<float> bias;    ///< [outputs]
  };

  /// Its stride is its size, its inputs are in the order [height, width, channel], and a ReLU
  /// follows it.
  struct Convolution {
    int64_t height;
    int64_t width;
    Layer layer;
  };
  /// Turns one image into features. Zeros are added below and to the right of the scaled image, as
  /// far as the convolutions need, the last of which leaves one position.
  struct Encoder {
    ImageScaling scaling;
    std::vector<Convolution> convolutions;
  };

  /// A gated recurrent unit (Cho et al., 2014), in PyTorch's form. Each layer's outputs are three
  /// equal parts. With a from the inputs, and b from the state h, the next state is n + z (h - n):
  ///
  ///     r = sigmoid(a₁ + b₁),  z = sigmoid(a₂ + b₂),  n = tanh(a₃ + r b₃)
  struct Gru {
    Layer input;
    Layer state;
  };

  std::vector<Layer> layers;
  Activation activation = Activation::kTanh;
  /// One for each image. The first layer takes their features after the observation's numbers.
  std::vector<Encoder> encoders{};
  /// It takes those numbers and features, and the first layer takes its next state after them.
  std::optional<Gru> gru{};
};

}  // namespace keel
