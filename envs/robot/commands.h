#pragma once

#include <keel/core/random.h>
#include <keel/envs/robot/ranges.h>
#include <keel/envs/robot/signals.h>

namespace keel {

/// Reads `every`: the range of the seconds between two draws. Without it there is no second draw.
std::optional<Interval> read_every(OptionReader& reader);
/// The episode's time of the draw after one at `now`.
double next_draw(const std::optional<Interval>& every, double now, Random& random);
inline bool is_due(double next, double now) { return now >= next - 1e-9; }

/// Random numbers that tell a robot what to do, such as a velocity to hold or a goal to reach.
struct Command {
  /// Reads the entry `key` of the map `commands`.
  Command(OptionReader& commands, std::string key, Signals& signals);

  void draw(double progress, Random& random, Program::Memory& memory) const;

  std::string name;
  Ranges ranges;
  std::vector<double> zero_chances;
  std::optional<Interval> every;
  Slot slot;
};

}  // namespace keel
