#pragma once

#include <keel/nn/state_network.h>

namespace keel {

/// The values of every layer of a network with images or a GRU, for some states.
class StateLayers {
 public:
  StateLayers(const StateNetwork& network, const Tensor& weights, const States& states);

  /// As LayerPass's, but of the flat weights.
  [[nodiscard]] Tensor push_forward(const Tensor& direction) const;
  [[nodiscard]] Tensor pull_back(const Tensor& sensitivity) const;

  std::vector<LayerPass> encoders;
  std::optional<GruPass> gru;
  LayerPass top;

 private:
  Tensor inputs_of_top(const StateNetwork& network, const Tensor& weights, const States& states);

  const StateNetwork& network_;
  int64_t numbers_;
};

/// `StateNetwork::pass` for such a network. On the CPU it takes a few sequences at a time, so that
/// threads can share them, and a batch's images are never all held as floats.
std::unique_ptr<MlpPass> make_tiled_pass(const StateNetwork& network, const Tensor& weights,
                                         const States& states, ThreadPool& pool);

}  // namespace keel
