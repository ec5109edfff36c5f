
#include <keel/cli/support.h>
#include <keel/experiments/run/opening.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

Config wanted_config(const std::filesystem::path& run, const Arguments& arguments) try {
  const Setting stored = run_settings(run);
  Setting wanted = stored;
  wanted.merge(parse_overrides(arguments.overrides));
  Config config(wanted, arguments.registry);
  require_same_run(stored_config(stored, config).resolved(), config.resolved());
  return config;
} catch (const InputError& error) {
  const std::string fault = error.what();
  if (!fault.starts_with((run / kConfigFile).string()) ||
      fault.find("env.model") != std::string::npos ||
      fault.find(" is custom;") != std::string::npos || list_checkpoints(run).empty()) {
    throw;
  }
  throw InputError(fault + ". If that file is damaged, remove it: each checkpoint has a copy");
}

}  // namespace

ExitStatus resume_command(const Arguments& arguments) {
  const std::filesystem::path run = only_word(arguments, "run's folder");
  require_run(run);
  Trainer trainer(wanted_config(run, arguments), &arguments.ranks);
  return run_training(trainer, run, /*resume=*/true, arguments);
}

}  // namespace keel
