#include <iostream>

#include <keel/cli/support.h>
#include <keel/core/text.h>
#include <keel/envs/checker.h>
#include <keel/envs/robot/report.h>
#include <keel/envs/task.h>

namespace keel {

ExitStatus check_command(const Arguments& arguments) {
  const std::filesystem::path word = only_word(arguments, "task or config file");
  const bool is_file = (word.has_extension() && word.string().find(':') == std::string::npos) ||
                       is_regular_file(word);
  std::vector<std::string> words = {word};
  if (!is_file) words.insert(words.begin(), "trpo");
  ConfigSources sources = read_sources(words, arguments.overrides);
  sources.trusted = arguments.trust;
  const Config config(sources, arguments.registry);
  if (!sources.stored.children.empty()) make_environment(config.task());  // It may need --trust.
  const Spaces spaces = spaces_of(config.task());
  std::cout << concat(
      config.resolved().find("env.name")->text, ": ", spaces.observation.size(), " observations, ",
      spaces.choices > 0
          ? concat(
                spaces.action.size() > 1 ? concat(spaces.action.size(), " actions of up to ") : "",
                spaces.choices, " choices")
          : concat(spaces.action.size(), " actions"),
      '\n');
  if (const int64_t size = spaces.channels.critic_observation_size; size > 0) {
    std::cout << concat("The critic has ", counted(size, "observation"), " of its own\n");
  }
  if (const auto columns = spaces.channels.columns(); !columns.empty())
    std::cout << "Channels: " << join(columns) << '\n';
  const std::vector<std::string> problems = check_environment(config.task());
  std::vector<std::string> warnings = config.warnings();
  const auto instance = problems.empty() ? make_environment(config.task()) : nullptr;
  if (auto* const robot = dynamic_cast<Robot*>(instance.get())) {
    const RobotReport report = report_on(*robot, config.task().max_episode_steps);
    std::cout << report.text;
    std::ranges::copy(report.warnings, std::back_inserter(warnings));
  }
  for (const std::string& problem : problems) std::cout << "- " << problem << '\n';
  for (const std::string& warning : warnings) std::cout << "warning: " << warning << '\n';
  if (problems.empty() && warnings.empty()) std::cout << "No problems found.\n";
  return problems.empty() ? kDone : kFailed;
}

}  // namespace keel
