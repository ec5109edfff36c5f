#pragma once

#include <keel/nn/gru_cells.h>

namespace keel {

/// The architecture of a `Network::Gru`. The caller owns the weights, as one flat tensor.
class Gru {
 public:
  struct Layers {
    Mlp::Layer input;
    Mlp::Layer state;
  };

  /// Throws InputError if training on `rows` rows at once would exceed the host's memory limit.
  Gru(int64_t inputs, int64_t width, int64_t rows);

  [[nodiscard]] int64_t width() const { return state_.widths().front(); }
  /// The length of the flat weight tensor.
  [[nodiscard]] int64_t size() const { return input_.size() + state_.size(); }
  [[nodiscard]] Tensor initial_weights(Random& random) const;
  [[nodiscard]] Layers layers(const Tensor& weights) const;
  [[nodiscard]] Network::Gru copy(const Tensor& weights) const;
  void visit(const State& state, const Tensor& weights) const;

 private:
  Mlp input_;
  Mlp state_;
};

/// A pass through time, with its derivatives in closed form. Its functions are LayerPass's.
class GruPass {
 public:
  /// `inputs` has a row for each of `states`.
  GruPass(const Gru::Layers& layers, const Tensor& inputs, const States& states);

  /// The state after each row. Autograd can differentiate it to any order.
  [[nodiscard]] const Tensor& output() const { return cells_->after(); }
  [[nodiscard]] Tensor push_forward(const Gru::Layers& changes, const Tensor& input_change) const;
  /// It adds the inputs' sensitivity to `to_inputs`, if that is defined.
  [[nodiscard]] std::vector<Tensor> pull_back(const Tensor& sensitivity,
                                              const Tensor& to_inputs) const;

 private:
  Gru::Layers layers_;
  Tensor inputs_;
  std::unique_ptr<GruCells> cells_;
};

}  // namespace keel
