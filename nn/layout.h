#pragma once

#include <keel/nn/kernels.h>
#include <keel/nn/mlp.h>

namespace keel {

/// Copies `columns` of each of `rows` rows between matrices with the given row lengths.
void copy_rows(const float* source, int64_t source_step, float* target, int64_t target_step,
               int64_t rows, int64_t columns);

/// Where a network's weights lie when they are packed for the CPU kernels: every row is padded with
/// zeros, and the output layer is transposed, so that a few outputs need no padding.
struct Layout {
  struct Layer {
    int64_t inputs;
    int64_t outputs;
    int64_t input_width;  ///< The length of a row of its input.
    int64_t width;        ///< `outputs`, padded.
    int64_t flat;         ///< Where it starts in the flat weights,
    int64_t matrix;       ///< and where its two parts do in the packed ones.
    int64_t bias;
  };

  explicit Layout(const std::vector<int64_t>& widths);

  [[nodiscard]] Tensor pack(const Tensor& flat) const;
  [[nodiscard]] Tensor unpack(const float* packed) const;
  /// For each hidden layer, its matrix as [outputs, input_width]. The first's is left undefined,
  /// because nothing is pulled back to the network's inputs.
  [[nodiscard]] std::vector<Tensor> transpose_hidden(const float* packed) const;

  std::vector<Layer> hidden;  ///< Their matrices are [inputs, width].
  Layer last{};               ///< Its matrix is [outputs, input_width].
  int64_t flat_size = 0;
  int64_t packed_size = 0;
};

}  // namespace keel
