#include <keel/nn/gru.h>

#include <ATen/ops/cat.h>
#include <ATen/ops/linspace.h>

#include <cmath>

namespace keel {

Gru::Gru(int64_t inputs, int64_t width, int64_t rows)
    : input_(inputs, {.hidden = {}}, 3 * width, rows),
      state_(width, {.hidden = {}}, 3 * width, rows) {}

Tensor Gru::initial_weights(Random& random) const {
  // With fewer inputs than outputs, an orthogonal matrix would leave each gate almost constant.
  const double spread = std::sqrt(
      std::max(1.0, static_cast<double>(3 * width()) / static_cast<double>(input_.widths()[0])));
  Tensor weights = at::cat({input_.initial_weights(Random(random.bits(), "input"), spread / 2),
                            state_.initial_weights(Random(random.bits(), "state"), 1)});
  // Half of the units start quick, to compare neighbouring steps. The others keep their state for
  // up to 55 steps, so that gradients reach that far (Tallec and Ollivier, 2018).
  layers(weights).state.bias.narrow(0, width(), width()).copy_(at::linspace(-4, 4, width()));
  return weights;
}

Gru::Layers Gru::layers(const Tensor& weights) const {
  const std::vector<Tensor> parts = weights.split_with_sizes({input_.size(), state_.size()});
  return {input_.layers(parts[0]).front(), state_.layers(parts[1]).front()};
}

Network::Gru Gru::copy(const Tensor& weights) const {
  return {input_.network(weights.slice(0, 0, input_.size())).layers.front(),
          state_.network(weights.slice(0, input_.size())).layers.front()};
}

void Gru::visit(const State& state, const Tensor& weights) const {
  input_.visit(state.scope("input"), weights.slice(0, 0, input_.size()));
  state_.visit(state.scope("state"), weights.slice(0, input_.size()));
}

GruPass::GruPass(const Gru::Layers& layers, const Tensor& inputs, const States& states)
    : layers_(layers), inputs_(inputs) {
  const Sequences sequences(states, layers.state.weight.size(0));
  const Tensor sums = layers.input.bias.addmm(inputs, layers.input.weight);
  const bool is_plain = sums.is_cpu() && sums.scalar_type() == at::kFloat && !sums.requires_grad();
  cells_ = (is_plain ? make_cpu_cells : make_tensor_cells)(layers.state, sums, sequences);
}

Tensor GruPass::push_forward(const Gru::Layers& changes, const Tensor& input_change) const {
  const Tensor from_inputs = changes.input.bias.addmm(inputs_, changes.input.weight);
  if (input_change.defined()) from_inputs.addmm_(input_change, layers_.input.weight);
  return cells_->push_forward(
      {from_inputs, changes.state.bias.addmm(cells_->before(), changes.state.weight)});
}

std::vector<Tensor> GruPass::pull_back(const Tensor& sensitivity, const Tensor& to_inputs) const {
  const auto [input, state] = cells_->pull_back(sensitivity);
  if (to_inputs.defined()) to_inputs.addmm_(input, layers_.input.weight.t());
  return {inputs_.t().mm(input).flatten(), input.sum(0), cells_->before().t().mm(state).flatten(),
          state.sum(0)};
}

}  // namespace keel
