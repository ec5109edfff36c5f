#pragma once

#include <functional>
#include <memory>
#include <span>

#include <keel/core/random.h>
#include <keel/core/spaces.h>
#include <keel/core/state.h>

namespace keel {

struct Step {
  double reward = 0;
  /// The task has ended, and nothing follows.
  bool terminated = false;
  /// The episode was cut short, and its last state still has a value. Keel applies
  /// `env.max_episode_steps` itself.
  bool truncated = false;
  /// The simulation blew up. The reward and observation are ignored, and the episode ends.
  bool diverged = false;
};

/// One instance of a task. Instances run on different threads, so they must share nothing that
/// changes, and must take all their randomness from `random`.
class Environment {
 public:
  virtual ~Environment() = default;

  [[nodiscard]] virtual Spaces spaces() const = 0;
  /// Starts an episode that owes nothing to earlier ones, and fills `observation`.
  virtual void reset(Random& random, std::span<double> observation) = 0;
  /// `action` is within the action space. Fills `observation`.
  virtual Step step(std::span<const double> action, Random& random,
                    std::span<double> observation) = 0;
  /// Names all that the next steps depend on, so that a run resumes exactly.
  virtual void visit(const State& /*state*/) {}
};

/// A configured task.
struct Task {
  std::function<std::unique_ptr<Environment>()> make;
  int64_t max_episode_steps = 1000;
};

}  // namespace keel
