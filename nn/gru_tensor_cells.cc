#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>

#include <optional>

#include <keel/nn/gru_cells.h>

namespace keel {
namespace {

struct Gates {
  Gates(const Mlp::Layer& layer, const Tensor& input_sums, const Tensor& memory) {
    const int64_t width = memory.size(1);
    const std::vector<Tensor> a = input_sums.split(2 * width, 1);
    const std::vector<Tensor> b = layer.bias.addmm(memory, layer.weight).split(2 * width, 1);
    const std::vector<Tensor> both = (a[0] + b[0]).sigmoid().split(width, 1);
    r = both[0];
    z = both[1];
    b3 = b[1];
    n = a[1].addcmul(r, b3).tanh();
  }

  Tensor r, z, b3, n;
};

class TensorCells : public GruCells {
 public:
  TensorCells(Mlp::Layer layer, Tensor input_sums, Sequences sequences)
      : layer_(std::move(layer)), sums_(std::move(input_sums)), sequences_(std::move(sequences)) {
    const std::vector<Tensor> steps = sequences_.split(sums_);
    after_ = sequences_.unroll([&](int64_t t, const Tensor& memory) {
      const Gates gates(layer_, steps[t], memory);
      return gates.n.addcmul(gates.z, memory - gates.n);
    });
  }

  [[nodiscard]] const Tensor& before() const override { return slopes().before; }
  [[nodiscard]] const Tensor& after() const override { return after_; }

  [[nodiscard]] Tensor push_forward(const Sums& changes) const override {
    const Slopes& own = slopes();
    Tensor result =
        (by_gate(changes.input) * own.input + by_gate(changes.state) * own.state).sum(1);
    const std::vector<Tensor> steps = sequences_.split(result);
    for (size_t t = 1; t < steps.size(); ++t) {
      const Tensor through_gates = by_gate(steps[t - 1].mm(layer_.weight)).mul_(own.carried[t]);
      steps[t].addcmul_(own.kept[t], steps[t - 1]).add_(through_gates.sum(1));
    }
    return result;
  }

  [[nodiscard]] Sums pull_back(const Tensor& sensitivity) const override {
    const Slopes& own = slopes();
    const Tensor all = sensitivity.clone(at::MemoryFormat::Contiguous);
    const std::vector<Tensor> steps = sequences_.split(all);
    for (size_t t = steps.size() - 1; t > 0; --t) {
      const Tensor through_gates = (own.carried[t] * steps[t].unsqueeze(1)).flatten(1);
      steps[t - 1].addcmul_(own.kept[t], steps[t]).add_(through_gates.mm(layer_.weight.t()));
    }
    return {(own.input * all.unsqueeze(1)).flatten(1), (own.state * all.unsqueeze(1)).flatten(1)};
  }

 private:
  // The factors of the next state's change.
  struct Slopes {
    Tensor before;
    Tensor input, state;  // [rows, 3, width]
    // For each step, z and `state`, with zeros where a row does not follow the last.
    std::vector<Tensor> kept, carried;
  };

  static Tensor by_gate(const Tensor& sums) { return sums.unflatten(1, {3, -1}); }

  const Slopes& slopes() const {
    if (slopes_) return *slopes_;
    const Tensor h = sequences_.before(after_);
    const auto [r, z, b3, n] = Gates(layer_, sums_, h);
    const Tensor k = (1 - z) * (1 - n * n);
    const Tensor shared = at::cat({k * b3 * r * (1 - r), (h - n) * z * (1 - z)}, 1);
    const Tensor state = at::cat({shared, k * r}, 1);
    return slopes_.emplace(Slopes{h, by_gate(at::cat({shared, k}, 1)), by_gate(state),
                                  sequences_.split(z * sequences_.follows),
                                  sequences_.split(by_gate(state * sequences_.follows))});
  }

  Mlp::Layer layer_;
  Tensor sums_;
  Sequences sequences_;
  Tensor after_;
  mutable std::optional<Slopes> slopes_;  // A pass that is only evaluated never needs them.
};

}  // namespace

std::unique_ptr<GruCells> make_tensor_cells(const Mlp::Layer& layer, const Tensor& input_sums,
                                            const Sequences& sequences) {
  return std::make_unique<TensorCells>(layer, input_sums, sequences);
}

}  // namespace keel
