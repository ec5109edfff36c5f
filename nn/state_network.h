#pragma once

#include <keel/nn/convolutions.h>
#include <keel/nn/gru.h>

namespace keel {

/// The built-in policy's and critic's network. A state's features are its numbers, and those that
/// convolutions make of each image. An Mlp takes them, and then the state of any GRU that takes
/// them too. The flat weights are each image's, the GRU's, and then the Mlp's.
class StateNetwork {
 public:
  struct Result {
    Tensor output;
    Tensor memory{};  ///< After each row.
  };

  /// `recurrent` is the GRU's width, or 0 for none.
  StateNetwork(const Context& context, const MlpOptions& options, int64_t outputs,
               int64_t recurrent = 0);

  [[nodiscard]] const Mlp& mlp() const { return mlp_; }
  [[nodiscard]] const std::vector<Convolutions>& encoders() const { return encoders_; }
  [[nodiscard]] const std::optional<Gru>& gru() const { return gru_; }
  [[nodiscard]] int64_t memory_size() const { return gru_ ? gru_->width() : 0; }
  [[nodiscard]] int64_t size() const { return starts_.back() + mlp_.size(); }
  [[nodiscard]] Tensor mlp_part(const Tensor& weights) const {
    return is_plain() ? weights : weights.slice(0, starts_.back());
  }
  [[nodiscard]] Tensor image_part(const Tensor& weights, size_t image) const {
    return weights.slice(0, starts_[image], starts_[image + 1]);
  }
  [[nodiscard]] Tensor gru_part(const Tensor& weights) const {
    return image_part(weights, encoders_.size());
  }
  /// Whether it is its Mlp alone.
  [[nodiscard]] bool is_plain() const { return starts_.size() == 1; }
  /// The layers whose first inputs are a state's numbers.
  [[nodiscard]] std::vector<Mlp::Layer> input_layers(const Tensor& weights) const;

  // As the Mlp's functions of these names.
  [[nodiscard]] Tensor initial_weights(Random random, double output_gain) const;
  [[nodiscard]] Result forward(const Tensor& weights, const States& states) const;
  [[nodiscard]] std::unique_ptr<MlpPass> pass(const Tensor& weights, const States& states,
                                              ThreadPool& pool) const;
  [[nodiscard]] Network network(const Tensor& weights) const;
  void visit(const State& state, const Tensor& weights);

 private:
  Mlp mlp_;
  std::vector<Convolutions> encoders_;
  std::optional<Gru> gru_;
  std::vector<int64_t> starts_ = {0};  // Of each part of the weights
};

}  // namespace keel
