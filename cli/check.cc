#include <iostream>

#include <keel/cli/support.h>
#include <keel/core/text.h>
#include <keel/envs/checker.h>

namespace keel {

ExitStatus check_command(const Arguments& arguments) {
  const std::filesystem::path word = only_word(arguments, "task or config file");
  const Config config = word.has_extension() || is_regular_file(word)
                            ? Config::load(word, arguments.overrides, arguments.registry)
                            : Config::preset("trpo", word, arguments.overrides, arguments.registry);
  const Spaces spaces = config.task().make()->spaces();
  std::cout << concat(config.resolved().find("env.name")->text, ": ", spaces.observation.size(),
                      " observations, ",
                      spaces.choices > 0 ? concat(spaces.choices, " choices")
                                         : concat(spaces.action.size(), " actions"),
                      '\n');
  const std::vector<std::string> problems = check_environment(config.task());
  for (const std::string& problem : problems) std::cout << "- " << problem << '\n';
  for (const std::string& warning : config.warnings()) std::cout << "warning: " << warning << '\n';
  if (problems.empty() && config.warnings().empty()) std::cout << "No problems found.\n";
  return problems.empty() ? kDone : kFailed;
}

}  // namespace keel
