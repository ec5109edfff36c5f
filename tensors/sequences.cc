#include <keel/tensors/sequences.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/constant_pad_nd.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

Sequences::Sequences(const States& states, int64_t width)
    : count(states.sequences()), steps(states.steps()), memory(states.memory) {
  if (!memory.defined() || memory.sizes() != at::IntArrayRef{states.rows(), width}) {
    throw InputError(
        concat("this network is recurrent, but these states lack its memory of ", width,
               " numbers a row; a batch's own states have it, and its next states do not"));
  }
  if (steps == 1) {
    follows = memory.new_zeros({count, 1}, at::kBool);
    return;
  }
  const Tensor gaps = states.places.view({count, steps}).diff();
  follows = at::constant_pad_nd(gaps, {1, 0}).view({-1, 1}) == 1;
}

std::vector<Tensor> Sequences::split(const Tensor& rows) const {
  return rows.unflatten(0, {count, steps}).unbind(1);
}

// The second derivative of `cat` makes a tensor of the whole result's size for each part.
Tensor Sequences::join(std::vector<Tensor> steps) {
  const size_t most = steps.front().requires_grad() ? 8 : steps.size();
  for (Tensor& step : steps) step = step.unsqueeze(1);
  while (steps.size() > 1) {
    std::vector<Tensor> groups;
    for (size_t i = 0; i < steps.size(); i += most)
      groups.push_back(at::cat(at::TensorList(&steps[i], std::min(most, steps.size() - i)), 1));
    steps.swap(groups);
  }
  return steps.front().flatten(0, 1);
}

Tensor Sequences::unroll(const Cell& cell) const {
  const std::vector<Tensor> stored = split(memory);
  const std::vector<Tensor> goes_on = split(follows);
  std::vector<Tensor> after = {cell(0, stored[0].contiguous())};
  for (int64_t t = 1; t < steps; ++t)
    after.push_back(cell(t, after.back().where(goes_on[t], stored[t])));
  return join(std::move(after));
}

Tensor Sequences::before(const Tensor& after) const {
  return after.roll(1, 0).where(follows, memory);
}

}  // namespace keel
