#include <keel/envs/robot/report.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <keel/core/text.h>
#include <keel/envs/robot/description.h>
#include <keel/envs/robot/start_report.h>

namespace keel {
namespace {

struct Moments {
  void add(double value) {  // Welford's update
    const double deviation = value - mean;
    mean += deviation / ++count;
    squares += deviation * (value - mean);
  }
  [[nodiscard]] double spread() const { return count > 0 ? std::sqrt(squares / count) : 0; }

  double count = 0;
  double mean = 0;
  double squares = 0;
};

std::string three_digits(double value) {
  std::array<char, 32> digits{};
  std::to_chars(digits.begin(), digits.end(), value + 0.0, std::chars_format::general, 3);
  return digits.data();
}

// The moments of each term, and last those of the reward. Short episodes meet many commands.
std::vector<Moments> play(Robot& robot, int64_t max_episode_steps, double largest_action) {
  constexpr int kSteps = 2000;
  const int64_t longest = std::min<int64_t>(max_episode_steps, 100);
  const Spaces spaces = robot.spaces();
  Random random(0, "report");
  std::vector<double> observation(spaces.observation.size());
  std::vector<double> action(spaces.action.size());
  std::vector<Moments> moments(robot.term_values().size() + 1);
  for (int64_t i = 0, age = 0; i < kSteps; ++i) {
    if (age == 0) robot.reset(random, observation);
    for (size_t k = 0; k < action.size(); ++k)
      action[k] = random.uniform(-1, 1) * std::min(largest_action, spaces.action.high[k]);
    const Step step = robot.step(action, random, observation);
    age = step.terminated ? 0 : (age + 1) % longest;
    if (step.diverged) continue;
    for (size_t k = 0; k + 1 < moments.size(); ++k) moments[k].add(robot.term_values()[k]);
    moments.back().add(step.reward);
  }
  return moments;
}

std::string layout(const std::string& whose, const ObservationVector& view) {
  if (view.entries().empty()) return "";
  std::vector<std::vector<std::string>> rows = {
      {whose + " observation", "slice", "history", "noise"}};
  const std::vector<std::string> names = input_names(view);
  size_t start = 0;
  for (const Observation* entry : view.entries()) {
    std::vector<std::string> noises;
    for (const auto& [kind, size] :
         {std::pair{"", entry->noise}, {"std ", entry->noise_std}, {"bias ", entry->bias}}) {
      if (size > 0 && whose == "Policy's") noises.push_back(concat(kind, size));
    }
    rows.push_back({"  " + names[rows.size() - 1], concat(start, ':', start + entry->size()),
                    concat(entry->history), join(noises)});
    start += entry->size();
  }
  return '\n' + format_table(rows);
}

}  // namespace

RobotReport report_on(Robot& robot, int64_t max_episode_steps) {
  const RobotOptions& options = robot.options();
  const std::vector<Moments> still = play(robot, max_episode_steps, 0);
  const std::vector<Moments> moving = play(robot, max_episode_steps, 1);
  RobotReport report = report_on_start(options);
  std::vector<std::vector<std::string>> rows = {
      {"Per step, weighted", "zero actions", "spread", "random actions", "spread"}};
  const auto add_row = [&](const std::string& name) {
    const size_t i = rows.size() - 1;
    rows.push_back({"  " + name, three_digits(still[i].mean), three_digits(still[i].spread()),
                    three_digits(moving[i].mean), three_digits(moving[i].spread())});
    return moving[i].count > 0 && still[i].squares + moving[i].squares == 0 &&
           still[i].mean == moving[i].mean;
  };
  for (const Term& term : options.rewards) {
    const Quantity& quantity = term.quantity;
    const bool is_constant =
        add_row(quantity.name.empty() ? concat("rewards[", rows.size() - 1, ']')
                                      : "reward/" + quantity.name);
    // These are bonuses for staying alive.
    if (!is_constant || quantity.slot.reads_health || parse_number(quantity.formula)) continue;
    report.warnings.push_back(concat(quantity.label,
                                     " never changed under zero or random actions; it was always ",
                                     three_digits(moving[rows.size() - 2].mean)));
  }
  for (const Term& term : options.costs) add_row("cost/" + term.quantity.name);
  for (const Term& term : options.info) add_row("info/" + term.quantity.name);
  add_row("the reward");
  if (options.reward_floor && moving.back().mean == *options.reward_floor) {
    report.warnings.emplace_back(
        "under random actions the reward never rose above reward_floor, so there is nothing to "
        "learn from");
  }
  report.text =
      concat(layout("Policy's", robot.policy_view()), layout("Critic's", robot.critic_view()), '\n',
             format_table(rows), '\n', report.text);
  return report;
}

}  // namespace keel
