#include <iostream>

#include <keel/cli/support.h>
#include <keel/cli/training_loop.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/run/migration.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/io/formats/csv.h>

namespace keel {
namespace {

// Stored settings with their defaults filled in. A robot's model is the one that this run will use,
// since the stored copy may not load; its checksum must match, unless the user gave another.
Config stored_config(Setting stored, const Config& wanted, const Arguments& arguments) {
  if (has_model(stored) && has_model(wanted.resolved())) {
    stored.set("env.model", *wanted.resolved().find("env.model"));
    const Setting changes = parse_overrides(arguments.overrides);
    if (const Setting* const checksum = changes.find("env.model_checksum")) {
      stored.set("env.model_checksum", *checksum);
    }
  }
  return Config(stored, arguments.registry);
}

Config wanted_config(const std::filesystem::path& run, const Arguments& arguments) try {
  const Setting stored = run_settings(run);
  Setting wanted = stored;
  wanted.merge(parse_overrides(arguments.overrides));
  Config config(wanted, arguments.registry);
  require_same_run(stored_config(stored, config, arguments).resolved(), config.resolved());
  return config;
} catch (const InputError& error) {
  const std::string fault = error.what();
  if (!fault.starts_with((run / kConfigFile).string()) ||
      fault.find("env.model") != std::string::npos || list_checkpoints(run).empty()) {
    throw;
  }
  throw InputError(fault + ". If that file is damaged, remove it: each checkpoint has a copy");
}

// With no checkpoint a run starts over, which is right only if it was stopped before its first.
void require_nothing_to_lose(const std::filesystem::path& run, const Config::Run& options) {
  int64_t rows = 0;
  try {
    rows = std::ssize(Table::read(run / kProgressFile).rows);
  } catch (const InputError&) {
    return;  // There is none, or it will be kept aside.
  }
  if ((options.checkpoint_every > 0 && rows > options.checkpoint_every) ||
      rows * options.sampler.batch_steps >= options.total_steps) {
    throw InputError(concat(run.string(), " has ", counted(rows, "epoch"),
                            " of results but no checkpoint; to start over, remove its ",
                            kProgressFile));
  }
}

// Rank 0 chooses the checkpoint, so that all ranks load the same one.
void restore(Trainer& trainer, const std::filesystem::path& run, const Arguments& arguments) {
  std::string bytes;
  if (const auto newest = arguments.ranks.rank() == 0 ? newest_checkpoint(run) : std::nullopt) {
    const auto& [file, checkpoint] = *newest;
    require_same_run(
        stored_config(settings_of(checkpoint, file), trainer.config(), arguments).resolved(),
        trainer.config().resolved());
    warn_of_another_mujoco(checkpoint);
    bytes = checkpoint.encode();
  } else if (arguments.ranks.rank() == 0) {
    require_nothing_to_lose(run,
                            stored_config(run_settings(run), trainer.config(), arguments).run());
  }
  bytes = arguments.ranks.broadcast(bytes);
  if (!bytes.empty()) trainer.restore(Checkpoint::decode(bytes, run.string()).arrays);
}

}  // namespace

ExitStatus resume_command(const Arguments& arguments) {
  const std::filesystem::path run = only_word(arguments, "run's folder");
  require_run(run);
  std::optional<RunFolder> folder;
  if (arguments.ranks.rank() == 0) folder = RunFolder::open(run);

  const Config config = wanted_config(run, arguments);
  Trainer trainer(config, &arguments.ranks);
  restore(trainer, run, arguments);
  const std::string done =
      concat(run.string(), " has taken ", with_commas(trainer.steps()), " steps");
  if (trainer.steps() - config.run().sampler.batch_steps >= config.run().total_steps) {
    throw InputError(concat("total_steps is ", config.run().total_steps, ", but ", done));
  }
  if (trainer.finished()) {
    if (folder) {
      std::cerr << concat(
          done, " and is finished, so nothing was changed; to go on, raise ",
          trainer.steps() < config.run().total_steps ? "evaluation.stop_at_return" : "total_steps",
          '\n');
    }
    return kDone;
  }
  catch_stop_signals();
  if (folder) folder->write_config(config.resolved());
  return run_training(trainer, folder ? &*folder : nullptr, arguments);
}

}  // namespace keel
