#pragma once

#include <cstdint>
#include <vector>

namespace keel {

enum class Activation : uint8_t { kTanh, kRelu };

/// A multilayer perceptron as plain numbers. The last layer has no activation.
struct Network {
  struct Layer {
    int64_t inputs;
    int64_t outputs;
    std::vector<float> weight;  ///< [inputs, outputs], row-major.
    std::vector<float> bias;
  };

  std::vector<Layer> layers;
  Activation activation = Activation::kTanh;
};

}  // namespace keel
