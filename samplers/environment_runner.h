#pragma once

#include <keel/core/actor.h>
#include <keel/samplers/episode_tracker.h>

namespace keel {

/// One environment with its random stream, and the episode that it is in.
class EnvironmentRunner {
 public:
  /// Makes the environment, and resets it at that `progress` of training.
  EnvironmentRunner(const Task& task, Random random, double progress = 1);

  void reset();
  /// Resets on a new random stream.
  void restart(Random random);
  /// Takes a policy's `action`, which is in `units`.
  Step step(std::span<const float> action, const ActionUnits& units = {});
  /// Takes the `action` that `actor` chooses, given the normalised `observation` and its `memory`.
  Step step(const Actor& actor, std::span<const float> observation, Random* noise,
            std::span<float> action, std::span<float> memory = {},
            std::span<const float> normals = {});
  Step step_randomly();

  [[nodiscard]] const EpisodeTracker& episode() const { return episode_; }
  [[nodiscard]] const Spaces& spaces() const { return episode_.spaces(); }
  /// As the environment last received it.
  [[nodiscard]] std::span<const double> action() const { return action_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] Environment& environment() { return *environment_; }
  void visit(const State& state);

 private:
  std::unique_ptr<Environment> environment_;
  EpisodeTracker episode_;
  Random random_;
  std::vector<double> action_;
  std::vector<double> next_observation_;
  ChannelValues values_;
};

}  // namespace keel
