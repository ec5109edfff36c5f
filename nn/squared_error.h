#pragma once

#include <keel/nn/mlp.h>

namespace keel {

/// The gradient of a network's mean squared error, for minibatch after minibatch on an accelerator,
/// where a small step costs as much as its number of operators. Each layer's input ends in a column
/// of ones, so that one matrix product covers a matrix and its bias, forward or back.
class SquaredError {
 public:
  /// It shares memory with `weights`, which may change between calls. `most_rows` bounds a
  /// minibatch.
  SquaredError(const Mlp& mlp, const Tensor& weights, int64_t most_rows);

  /// Adds that column to [rows, inputs].
  static Tensor with_ones(const Tensor& inputs);

  /// `inputs` are rows of `with_ones`, and `targets` is [rows, outputs]. It overwrites `targets`,
  /// and the next call overwrites the result.
  const Tensor& gradient(const Tensor& inputs, const Tensor& targets);

 private:
  struct Layer {
    Tensor weights;   // [inputs + 1, outputs]
    Tensor gradient;  // The same part of `gradient_`.
    Tensor input;     // [at least rows, inputs + 1]
  };

  Activation activation_;
  Tensor gradient_;
  std::vector<Layer> layers_;
};

}  // namespace keel
