#include <keel/experiments/run/opening.h>

#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/run/migration.h>
#include <keel/io/formats/csv.h>

namespace keel {
namespace {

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

// Nothing if the run is to start over.
std::optional<Checkpoint> checkpoint_to_resume(const std::filesystem::path& run,
                                               const Config& wanted) {
  const auto newest = newest_checkpoint(run);
  const Setting stored = newest ? settings_of(newest->second, newest->first) : run_settings(run);
  const Config earlier = stored_config(stored, wanted);
  require_same_run(earlier.resolved(), wanted.resolved());
  if (has_model(stored) && stored.find("env.model_checksum")->text !=
                               wanted.resolved().find("env.model_checksum")->text) {
    warn("the model's files are not those that the run was trained on");
  }
  if (!newest) {
    require_nothing_to_lose(run, earlier.run());
    return exists(run / kInitial) ? std::optional(Checkpoint::read(run / kInitial)) : std::nullopt;
  }
  warn_of_another_mujoco(newest->second);
  return newest->second;
}

}  // namespace

std::optional<RunFolder> start_run(Trainer& trainer, const std::filesystem::path& folder) {
  Arrays state = trainer.state();  // A part that cannot be saved fails now, not in an hour.
  if (trainer.finished()) throw InputError("the trainer has finished; raise total_steps");
  if (trainer.ranks().rank() > 0) return std::nullopt;
  RunFolder run = RunFolder::create(folder);
  try {
    run.write_config(trainer.config().resolved(), trainer.is_fresh() ? nullptr : &state);
    run.require_self_contained(trainer.config(), std::move(state));
  } catch (...) {
    run.discard();
    throw;
  }
  return run;
}

std::optional<RunFolder> reopen_run(Trainer& trainer, const std::filesystem::path& folder) {
  const Config& config = trainer.config();
  std::optional<RunFolder> run;
  std::string bytes;
  // Rank 0 chooses the checkpoint, so that all ranks load the same one.
  if (trainer.ranks().rank() == 0) {
    run = RunFolder::open(folder);
    if (const auto checkpoint = checkpoint_to_resume(folder, config)) bytes = checkpoint->encode();
  }
  bytes = trainer.ranks().broadcast(bytes);
  if (!bytes.empty()) trainer.restore(Checkpoint::decode(bytes, folder.string()).arrays);

  const std::string done =
      concat(folder.string(), " has taken ", with_commas(trainer.steps()), " steps");
  if (trainer.steps() - config.run().sampler.batch_steps >= config.run().total_steps) {
    throw InputError(concat("total_steps is ", config.run().total_steps, ", but ", done));
  }
  if (run && trainer.finished()) {
    warn(concat(
        done, " and is finished, so nothing was changed; to go on, raise ",
        trainer.steps() < config.run().total_steps ? "evaluation.stop_at_return" : "total_steps"));
  } else if (run) {
    run->write_config(config.resolved());
  }
  return run;
}

Config stored_config(Setting stored, const Config& wanted) {
  if (stored.find("env.model") != nullptr && has_model(wanted.resolved())) {
    for (const char* const key : {"env.model", "env.model_checksum"})
      stored.set(key, *wanted.resolved().find(key));
  }
  return Config(stored, wanted.registry());
}

// A refused epoch has learned nothing, and its checkpoint would push out an earlier one.
bool checkpoint_is_due(const Trainer& trainer) {
  const int every = trainer.config().run().checkpoint_every;
  return every > 0 && trainer.epoch() % every == 0 && trainer.refusal().empty();
}

}  // namespace keel
