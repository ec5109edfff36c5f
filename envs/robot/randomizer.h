#pragma once

#include <keel/envs/robot/event.h>

namespace keel {

/// Runs the events of one environment, which has its own copy of the model if any of them changes
/// that. The copy is always the original with each event's latest draws applied in order, so that
/// repeated draws do not add up.
class Randomizer {
 public:
  /// `events` must outlive it.
  Randomizer(const std::vector<Event>& events, const Model& original);

  [[nodiscard]] Model model() const { return copy_ ? copy_ : original_; }

  /// Draws a new episode's model. Then put the robot in its start pose, and call `start`.
  void reset(double progress, Random& random, mjData& data);
  void start(mjData& data) const;
  /// Runs the events that are due, and returns whether there were any.
  bool step(double time, double progress, Random& random, mjData& data);
  void visit(const State& state, mjData& data);

 private:
  void draw(size_t event, double progress, Random& random);
  [[nodiscard]] Values draws_of(size_t event) const;
  void rebuild(mjData& data);

  const std::vector<Event>* events_;
  Model original_;
  std::shared_ptr<mjModel> copy_;
  std::vector<int> massless_;  // Bodies that an event gives a mass, but that have no centre for it
  std::vector<size_t> first_draws_;
  std::vector<double> draws_;
  std::vector<double> next_times_;
  std::vector<uint8_t> has_run_;
  std::vector<mjtNum> physics_;  // Kept here while `mj_setConst` works in the data.
};

}  // namespace keel
