#include <keel/envs/robot/commands.h>

#include <keel/core/text.h>

namespace keel {

std::optional<Interval> read_every(OptionReader& reader) {
  if (!reader.has("every")) return std::nullopt;
  std::vector<Interval> seconds;
  reader.add("every", seconds, "Seconds between draws");
  if (seconds.size() != 1 || seconds[0].low <= 0)
    reader.refuse("every", "it must be a number of seconds above 0, or [low, high] of them");
  return seconds[0];
}

double next_draw(const std::optional<Interval>& every, double now, Random& random) {
  return every ? now + random.uniform(every->low, every->high) : std::numeric_limits<double>::max();
}

Command::Command(OptionReader& commands, std::string key, Signals& signals) : name(std::move(key)) {
  commands.section(name, [&](OptionReader& reader) {
    ranges = Ranges(reader, {"every", "zero"});
    if (ranges.size() == 0)
      reader.refuse("uniform", "give each number's range, as in [[-1, 1], [0, 2]]");
    every = read_every(reader);
    reader.add("zero", zero_chances, "Each number's chance of being drawn as 0", between(0, 1));
    if (zero_chances.size() > 1 && zero_chances.size() != ranges.size())
      reader.refuse("zero", concat("give one chance, or ", ranges.size()));
    zero_chances.resize(ranges.size(), zero_chances.empty() ? 0 : zero_chances.front());
  });
  slot = signals.add_input(commands, name, ranges.size());
}

void Command::draw(double progress, Random& random, Program::Memory& memory) const {
  const std::vector<Interval> now = ranges.at(progress);
  for (size_t i = 0; i < ranges.size(); ++i) {
    const auto [low, high] = now[i];
    const bool is_zero = random.uniform() < zero_chances[i] && low < high;
    slot.in(memory)[i] = is_zero ? 0 : random.uniform(low, high);
  }
}

}  // namespace keel
