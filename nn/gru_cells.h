#pragma once

#include <keel/nn/mlp.h>
#include <keel/tensors/sequences.h>

namespace keel {

/// The part of a GRU's pass that goes step by step. In the letters of `Network::Gru`, the change of
/// the next state is linear in those of a, b and h:
///
///     dh' = z dh + k b₃ r (1 - r) (da₁ + db₁) + (h - n) z (1 - z) (da₂ + db₂) + k (da₃ + r db₃)
///
/// where k = (1 - z) (1 - n²), and db includes dh times the state's matrix.
class GruCells {
 public:
  /// Something of a and of b, each [rows, 3 × width].
  struct Sums {
    Tensor input;
    Tensor state;
  };

  virtual ~GruCells() = default;

  /// The state before each row, and after it.
  [[nodiscard]] virtual const Tensor& before() const = 0;
  [[nodiscard]] virtual const Tensor& after() const = 0;
  /// How `after` changes, if the weights change a and b by `changes`.
  [[nodiscard]] virtual Tensor push_forward(const Sums& changes) const = 0;
  /// The transpose: backpropagation through time.
  [[nodiscard]] virtual Sums pull_back(const Tensor& sensitivity) const = 0;
};

/// In LibTorch's operators, for any device and precision, and for autograd. `input_sums` is a.
std::unique_ptr<GruCells> make_tensor_cells(const Mlp::Layer& layer, const Tensor& input_sums,
                                            const Sequences& sequences);
/// For float32 on the CPU, where a step takes less time than calling those operators does.
std::unique_ptr<GruCells> make_cpu_cells(const Mlp::Layer& layer, const Tensor& input_sums,
                                         const Sequences& sequences);

}  // namespace keel
