#include <keel/samplers/environment_runner.h>

#include <algorithm>

namespace keel {

EnvironmentRunner::EnvironmentRunner(const Task& task, Random random)
    : environment_(task.make()),
      spaces_(environment_->spaces()),
      limit_(task.max_episode_steps),
      random_(random),
      observation_(spaces_.observation.size()),
      next_observation_(observation_),
      action_(spaces_.action.size()) {
  reset();
}

void EnvironmentRunner::reset() {
  environment_->reset(random_, observation_);
  length_ = 0;
  total_reward_ = 0;
}

void EnvironmentRunner::restart(Random random) {
  random_ = random;
  reset();
}

Step EnvironmentRunner::step(std::span<const float> action) {
  for (size_t i = 0; i < action_.size(); ++i) {
    action_[i] = std::clamp<double>(action[i], spaces_.action.low[i], spaces_.action.high[i]);
  }
  Step step = environment_->step(action_, random_, next_observation_);
  if (step.diverged) {
    step = {.terminated = true, .diverged = true};
  } else {
    observation_.swap(next_observation_);
  }
  total_reward_ += step.reward;
  step.truncated |= ++length_ >= limit_;
  return step;
}

void EnvironmentRunner::visit(const State& state) {
  environment_->visit(state.scope("task"));
  random_.visit(state);
  state.add("observation", observation_);
  state.add("length", length_);
  state.add("total_reward", total_reward_);
}

}  // namespace keel
