#pragma once

#include <keel/nn/state_network.h>

namespace keel {

/// The values of every layer of a network with images, for some states.
struct StateLayers {
  StateLayers(const StateNetwork& network, const Tensor& weights, const States& states);

  std::vector<LayerPass> encoders;
  LayerPass top;
};

/// `StateNetwork::pass` for a network with images. On the CPU it takes a few rows at a time, so
/// that a batch's images are never all held as floats.
std::unique_ptr<MlpPass> make_tiled_pass(const StateNetwork& network, const Tensor& weights,
                                         const States& states, ThreadPool& pool);

}  // namespace keel
