#pragma once

#include <keel/tensors/states.h>

namespace keel {

/// Runs a recurrence through the sequences of some states, all of them side by side.
class Sequences {
 public:
  /// Gives the next state, [sequences, width], from the step's index and the state before it.
  using Cell = std::function<Tensor(int64_t step, const Tensor& memory)>;

  /// Throws InputError unless the states have a `memory` of this width.
  Sequences(const States& states, int64_t width);

  /// For each step, its [sequences, ...] of `rows`, as views.
  [[nodiscard]] std::vector<Tensor> split(const Tensor& rows) const;
  /// The inverse. Its second derivatives take time in proportion to the rows, and `at::stack`'s to
  /// their square.
  [[nodiscard]] static Tensor join(std::vector<Tensor> steps);
  /// The state after each row.
  [[nodiscard]] Tensor unroll(const Cell& cell) const;
  /// The state before each row, given that.
  [[nodiscard]] Tensor before(const Tensor& after) const;

  int64_t count;
  int64_t steps;
  Tensor follows;  ///< [rows, 1] of bool: whether a row takes the state that the last one left.
  Tensor memory;   ///< What it takes otherwise.
};

}  // namespace keel
