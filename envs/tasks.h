#pragma once

#include <string>
#include <vector>

#include <keel/core/options.h>
#include <keel/envs/environment.h>

namespace keel {

using EnvironmentMaker = std::function<std::unique_ptr<Environment>()>;

struct BuiltinTask {
  std::string name;
  std::string help;
  int64_t max_episode_steps;
  EnvironmentMaker (*read)(OptionReader& reader);
  std::string implied_by{};
};

const std::vector<BuiltinTask>& builtin_tasks();

/// Reads the options of an environment class, and returns what makes its instances.
template <typename Type>
EnvironmentMaker read_task(OptionReader& reader) {
  typename Type::Options options;
  options.declare(reader);
  return [options] { return std::make_unique<Type>(options); };
}

EnvironmentMaker read_ant(OptionReader& reader);
EnvironmentMaker read_cart_pole(OptionReader& reader);
EnvironmentMaker read_half_cheetah(OptionReader& reader);
EnvironmentMaker read_hopper(OptionReader& reader);
EnvironmentMaker read_humanoid(OptionReader& reader);
EnvironmentMaker read_humanoid_standup(OptionReader& reader);
EnvironmentMaker read_inverted_double_pendulum(OptionReader& reader);
EnvironmentMaker read_inverted_pendulum(OptionReader& reader);
EnvironmentMaker read_pendulum(OptionReader& reader);
EnvironmentMaker read_pusher(OptionReader& reader);
EnvironmentMaker read_reacher(OptionReader& reader);
EnvironmentMaker read_robot(OptionReader& reader);
EnvironmentMaker read_swimmer(OptionReader& reader);
EnvironmentMaker read_walker2d(OptionReader& reader);

}  // namespace keel
