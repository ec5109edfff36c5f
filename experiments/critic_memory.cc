#include <keel/experiments/critic_memory.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

CriticMemory::CriticMemory(const Batch& batch, int64_t width)
    : batch_(batch),
      table_(batch.rewards.new_zeros({2 * batch.rows, width})),
      first_(table_.new_zeros({batch.rows / batch.rows_per_environment, width})),
      last_(at::zeros_like(first_)) {}

States CriticMemory::give_to(States states) const {
  if (!states.places.defined())
    throw Error("this run's critic is recurrent, so it takes only States that come from a batch");
  states.memory = table_.index_select(0, states.places);
  return states;
}

void CriticMemory::carry_over() {
  const Tensor times = batch_.states.times.slice(0, 0, batch_.rows, batch_.rows_per_environment);
  first_.copy_(last_ * (times > 0).unsqueeze(1));
}

void CriticMemory::follow(const ValueFunction& function, States seen) {
  const auto of_step = [&](const Tensor& rows, int64_t step) {
    return rows.slice(0, step, batch_.rows, batch_.rows_per_environment);
  };
  seen.places = batch_.own_places;
  table_.zero_().index_copy_(0, of_step(seen.places, 0), first_);
  // A batch with a NaN is refused, and must not spoil the next.
  const Tensor after = function.memory_after(give_to(seen)).nan_to_num(0, 0, 0);
  table_.index_copy_(0, seen.places + 1, after);
  const int64_t end = batch_.rows_per_environment - 1;
  const Tensor goes_on = of_step(batch_.endings, end) == static_cast<int>(Ending::kCut);
  last_.copy_(of_step(after, end) * goes_on.unsqueeze(1));
}

void CriticMemory::visit(const State& state) const {
  const Tensor host = last_.cpu();
  for (int64_t i = 0; i < host.size(0); ++i)
    visit_tensor(state.scope(concat("env", batch_.first_environment + i)), "memory", host[i]);
  if (state.loading()) last_.copy_(host);
}

}  // namespace keel
