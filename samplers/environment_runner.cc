#include <keel/samplers/environment_runner.h>

#include <keel/core/action_mask.h>
#include <keel/envs/task.h>

namespace keel {

EnvironmentRunner::EnvironmentRunner(const Task& task, Random random, double progress)
    : environment_(make_environment(task)),
      episode_(task, environment_->spaces()),
      random_(random),
      action_(spaces().action.size()),
      next_observation_(spaces().observation.size()) {
  environment_->set_progress(progress);
  reset();
}

void EnvironmentRunner::reset() {
  environment_->reset(random_, next_observation_);
  read_channels(*environment_, spaces().channels, /*after_reset=*/true, values_);
  episode_.begin(next_observation_, values_);
}

void EnvironmentRunner::restart(Random random) {
  random_ = random;
  reset();
}

Step EnvironmentRunner::step(std::span<const float> action, const ActionUnits& units) {
  spaces().to_task(action, units, action_);
  episode_.require_allowed(action_);
  const Step step = environment_->step(action_, random_, next_observation_);
  if (!step.diverged)
    read_channels(*environment_, spaces().channels, /*after_reset=*/false, values_);
  return episode_.advance(step, next_observation_, values_);
}

Step EnvironmentRunner::step_randomly() {
  std::vector<float> action(action_.size());
  for (size_t i = 0; i < action.size(); ++i) {
    if (spaces().choices == 0) {
      action[i] = static_cast<float>(random_.normal() / 2);
    } else if (episode_.action_mask().empty()) {
      action[i] = static_cast<float>(random_.below(spaces().choices));
    } else {
      action[i] = static_cast<float>(random_allowed(spaces(), episode_.action_mask(), i, random_));
    }
  }
  return step(action, spaces().range_units());
}

Step EnvironmentRunner::step(const Actor& actor, std::span<const float> observation, Random* noise,
                             std::span<float> action, std::span<float> memory,
                             std::span<const float> normals) {
  actor.act_on_rows({observation, episode_.images(), episode_.action_mask(), memory, normals},
                    {&noise, 1}, action);
  return step(action, actor.units);
}

void EnvironmentRunner::visit(const State& state) {
  environment_->visit(state.scope("task"));
  random_.visit(state);
  episode_.visit(state);
}

}  // namespace keel
