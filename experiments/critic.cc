#include <keel/experiments/critic.h>

#include <utility>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

// Shows a value function the critic's observations and memory in the place of the policy's, so that
// neither it nor the algorithm need know of them.
class Critic::View : public ValueFunction {
 public:
  View(std::unique_ptr<ValueFunction> own, bool has_own_observations, bool has_images, Batch* batch)
      : inner(std::move(own)),
        has_own_observations_(has_own_observations),
        has_images_(has_images),
        batch_(batch) {
    if (batch == nullptr || inner->memory_size() == 0) return;
    batch->keep_order();
    memory.emplace(*batch, inner->memory_size());
  }

  [[nodiscard]] Tensor predict(const States& states) const override {
    return inner->predict(view(states));
  }
  void fit(const States& states, const Tensor& returns, int64_t steps_taken) override {
    inner->fit(view(states), returns, steps_taken);
    follow_batch();
  }
  [[nodiscard]] int64_t heads() const override { return inner->heads(); }
  [[nodiscard]] int64_t memory_size() const override { return inner->memory_size(); }
  [[nodiscard]] bool learns() const override { return inner->learns(); }
  void observe(const States& states) override { inner->observe(view(states)); }
  void visit(const State& state) override { inner->visit(state); }

  void follow_batch() {
    if (memory) memory->follow(*inner, observed(batch_->states));
  }

  std::unique_ptr<ValueFunction> inner;
  std::optional<CriticMemory> memory;

 private:
  [[nodiscard]] States view(const States& states) const {
    if (memory) return memory->give_to(observed(states));
    return observed(memory_size() > 0 ? states : states.unordered());
  }

  [[nodiscard]] States observed(States states) const {
    if (!has_own_observations_) return states;
    if (!states.critic_observations.defined()) {
      throw Error(
          "this run's critic has observations of its own, but these States have no "
          "critic_observations");
    }
    states.observations = std::exchange(states.critic_observations, Tensor());
    states.action_mask = Tensor();
    if (!has_images_) states.images.clear();
    return states;
  }

  bool has_own_observations_;
  bool has_images_;
  const Batch* batch_;
};

Critic::Critic(const Registry::Maker<ValueFunction, Context>& make, const Context& run,
               const std::string& name, int64_t own_size, int64_t heads, Batch* batch)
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
  view_ = std::make_unique<View>(make(context_), own_size > 0, !channels.images.empty(), batch);
}

Critic::~Critic() = default;

ValueFunction& Critic::function() const { return *view_; }

const CriticMemory* Critic::memory() const { return view_->memory ? &*view_->memory : nullptr; }

void Critic::begin_batch() const {
  if (view_->memory) view_->memory->carry_over();
  view_->follow_batch();
}

void Critic::require_sound(const Batch& batch) const {
  constexpr double kLargestValue = 1e15;  // As for advantages: gradients get squared in float32.
  const Tensor values = view_->predict(batch.states.slice(0, batch.rows, 1 + batch.rows / 32));
  if (values.abs().max().item<double>() < kLargestValue) return;
  throw Error(concat(
      "the update made the ", name_.empty() ? "value function" : name_ + " critic",
      "'s predictions NaN, infinite or beyond 1e15; try a lower value_function.learning_rate"));
}

}  // namespace keel
