#include <keel/cli/support.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

// Whether a run's config.yaml cannot be used, though the copy in its newest checkpoint can.
bool has_damaged_config(const std::filesystem::path& run, const Registry& registry) {
  const auto works = [&](const std::function<Setting()>& read) {
    try {
      const Config config({.stored = read()}, registry);
      return true;
    } catch (const InputError&) {
      return false;
    }
  };
  return !works([&] { return run_settings(run); }) && works([&] {
    const auto [file, checkpoint] = find_checkpoint(run);
    return settings_of(checkpoint, file);
  });
}

Config wanted_config(const std::filesystem::path& run, const Arguments& arguments) try {
  return resumed_config(
      {.overrides = parse_overrides(arguments.overrides), .trusted = arguments.trust}, run,
      arguments.registry);
} catch (const InputError& error) {
  if (!has_damaged_config(run, arguments.registry)) throw;
  throw InputError(std::string(error.what()) +
                   ". If that file is damaged, remove it: each checkpoint has a copy");
}

}  // namespace

ExitStatus resume_command(const Arguments& arguments) {
  const std::filesystem::path run = only_word(arguments, "run's folder");
  Trainer trainer(wanted_config(run, arguments), &arguments.ranks);
  return run_training(trainer, run, /*resume=*/true, arguments);
}

}  // namespace keel
