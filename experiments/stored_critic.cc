#include <keel/experiments/stored_critic.h>

#include <ATen/ops/arange.h>

#include <keel/experiments/run/migration.h>

namespace keel {

StoredCritic::StoredCritic(const StoredPolicy& policy, const Checkpoint& checkpoint)
    : StoredCritic(
          Config::partial({"sampler", "policy", "value_function"},
                          {.stored = policy.config().sources().stored}, policy.config().registry()),
          policy.context()) {
  load(checkpoint);
}

StoredCritic::StoredCritic(const Config& config, const Context& context)
    : own_size_(config.run().sampler.critic_width(context.spaces)),
      critic_(config.make_value_function_, context, "", own_size_),
      normalizer_(own_size_ > 0 ? own_size_ : context.spaces.observation.size(),
                  config.run().sampler.normalizes_for_critic(),
                  config.run().sampler.spike_shrinkage),
      rewards_(config.run().sampler.normalize_rewards, std::nullopt) {}

void StoredCritic::load(const Checkpoint& checkpoint) {
  State::load(migrated(checkpoint), [this](const State& state) {
    critic_.function().visit(state.scope(critic_.scope()));
    normalizer_.visit(state.scope(own_size_ > 0 ? "sampler/critic_normalizer"
                                                : "sampler/observation_normalizer"));
    rewards_.visit(state.scope("sampler/reward_normalizer"));
  });
}

Tensor StoredCritic::values(States states, bool is_episode) const {
  if (is_episode) {
    states.places = at::arange(states.rows());
    states.times = states.places.to(at::kFloat);
    states.sequence = std::max<int64_t>(1, states.rows());
  }
  if (const int64_t width = critic_.function().memory_size(); width > 0) {
    if (!is_episode) {
      throw InputError(
          "this critic is recurrent, so give it an episode's observations from its start, with "
          "episode=True");
    }
    states.memory = states.observations.new_zeros({states.rows(), width});
  }
  states.critic_observations = states.observations;
  // There is no scale while every reward has been 0.
  return critic_.function().predict(states).mul(rewards_.scale() > 0 ? 1 / rewards_.scale() : 0);
}

}  // namespace keel
