#pragma once

#include <keel/samplers/episode_tracker.h>

namespace keel {

/// One environment with its random stream, and the episode that it is in.
class EnvironmentRunner : public EpisodeTracker {
 public:
  /// Makes the environment, and resets it.
  EnvironmentRunner(const Task& task, Random random);

  void reset();
  /// Resets on a new random stream.
  void restart(Random random);
  /// Takes a policy's `action`, which is in `units`.
  Step step(std::span<const float> action, const ActionUnits& units = {});

  /// As the environment last received it.
  [[nodiscard]] std::span<const double> action() const { return action_; }
  [[nodiscard]] Random& random() { return random_; }
  [[nodiscard]] Environment& environment() { return *environment_; }
  void visit(const State& state);

 private:
  EnvironmentRunner(const Task& task, Random random, std::unique_ptr<Environment> environment);

  std::unique_ptr<Environment> environment_;
  Random random_;
  std::vector<double> action_;
  std::vector<double> next_observation_;
  ChannelValues values_;
};

}  // namespace keel
