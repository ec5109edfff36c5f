#include <keel/experiments/critic.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {
namespace {

// Shows a value function the critic's observations in the place of the policy's, so that neither it
// nor the algorithm need know of them.
class CriticsView : public ValueFunction {
 public:
  CriticsView(std::unique_ptr<ValueFunction> inner, bool has_images)
      : inner_(std::move(inner)), has_images_(has_images) {}

  [[nodiscard]] Tensor predict(const States& states) const override {
    return inner_->predict(view(states));
  }
  void fit(const States& states, const Tensor& returns, int64_t steps_taken) override {
    inner_->fit(view(states), returns, steps_taken);
  }
  [[nodiscard]] int64_t heads() const override { return inner_->heads(); }
  [[nodiscard]] bool learns() const override { return inner_->learns(); }
  void observe(const States& states) override { inner_->observe(view(states)); }
  void visit(const State& state) override { inner_->visit(state); }

 private:
  [[nodiscard]] States view(const States& states) const {
    if (states.critic_observations.defined())
      return {states.critic_observations,
              states.times,
              {},
              has_images_ ? states.images : std::vector<Tensor>()};
    throw Error(
        "this run's critic has observations of its own, but these States have no "
        "critic_observations");
  }

  std::unique_ptr<ValueFunction> inner_;
  bool has_images_;
};

}  // namespace

Critic::Critic(const Registry::Maker<ValueFunction, Context>& make, const Context& run,
               const std::string& name, int64_t own_size, int64_t heads)
    : name_(name),
      ranks_(run.ranks.duplicate()),
      context_{run.spaces,
               run.device,
               run.pool,
               *ranks_,
               name.empty() ? run.seed : Random(run.seed, scope()).bits(),
               run.batch_rows,
               run.image_scalings,
               heads,
               run.captures} {
  Channels& channels = context_.spaces.channels;
  if (channels.critic_observation_size > 0) channels.images.clear();
  if (own_size > 0) context_.spaces.observation = Box::symmetric(own_size);
  function_ = make(context_);
  if (own_size > 0)
    function_ = std::make_unique<CriticsView>(std::move(function_), !channels.images.empty());
}

void Critic::require_sound(const Batch& batch) const {
  constexpr double kLargestValue = 1e15;  // As for advantages: gradients get squared in float32.
  const Tensor values = function_->predict(batch.states.slice(0, batch.rows, 1 + batch.rows / 32));
  if (values.abs().max().item<double>() < kLargestValue) return;
  throw Error(concat(
      "the update made the ", name_.empty() ? "value function" : name_ + " critic",
      "'s predictions NaN, infinite or beyond 1e15; try a lower value_function.learning_rate"));
}

}  // namespace keel
