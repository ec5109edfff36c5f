#pragma once

#include <cstdint>
#include <vector>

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

  std::vector<Layer> layers;
  Activation activation = Activation::kTanh;
};

}  // namespace keel
