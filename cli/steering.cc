#include <keel/cli/steering.h>

#include <algorithm>

#include <keel/core/text.h>
#include <keel/envs/robot/robot.h>

namespace keel {

std::string commands_text(const MujocoEnvironment& simulation) {
  const auto* const robot = dynamic_cast<const Robot*>(&simulation);
  if (robot == nullptr) return "";
  std::vector<std::string> commands;
  for (const Command& command : robot->options().commands) {
    std::vector<std::string> numbers;
    for (const double value : robot->value_of(command.slot))
      numbers.push_back(format_fixed(value, 2));
    commands.push_back(concat(command.name, " [", join(numbers), ']'));
  }
  return join(commands);
}

void steer(MujocoEnvironment& simulation, Display::Key key) {
  auto* const robot = dynamic_cast<Robot*>(&simulation);
  if (robot == nullptr || robot->options().commands.empty()) return;
  if (key == Display::Key::kEnter) return robot->hold_command({});
  constexpr double kPressesPerRange = 20;
  const Command& command = robot->options().commands.front();
  std::vector<double> values;
  for (const auto [low, high] : command.ranges.at(1)) {
    const size_t i = values.size();
    const auto code = static_cast<size_t>(key);  // Each number has a key for up, and one for down.
    const double change =
        code / 2 != i ? 0 : (code % 2 == 0 ? 1 : -1) * (high - low) / kPressesPerRange;
    values.push_back(std::clamp(
        key == Display::Key::kSpace ? 0 : robot->value_of(command.slot)[i] + change, low, high));
  }
  robot->hold_command(values);
}

}  // namespace keel
