#include <keel/cli/support.h>
#include <keel/cli/training_loop.h>
#include <keel/core/text.h>

namespace keel {
namespace {

std::filesystem::path unused_folder(const Config& config) {
  std::string name = concat(config.resolved().find("algo.name")->text, '-',
                            config.resolved().find("env.name")->text, "-seed", config.run().seed);
  std::ranges::replace(name, '/', '-');
  std::filesystem::path folder = "runs/" + name;
  for (int copy = 2; exists(folder); ++copy) folder = concat("runs/", name, '-', copy);
  return folder;
}

}  // namespace

ExitStatus train_command(const Arguments& arguments) {
  const Config config = read_config(arguments);
  Trainer trainer(config, &arguments.ranks);
  Arrays state = trainer.state();  // A part that cannot be saved fails now, not in an hour.
  catch_stop_signals();
  if (arguments.ranks.rank() > 0) return run_training(trainer, nullptr, arguments);
  RunFolder folder = RunFolder::create(
      arguments.out.empty() ? unused_folder(config) : std::filesystem::path(arguments.out));
  try {
    folder.write_config(config.resolved());
    folder.require_self_contained(config, std::move(state), arguments.registry);
  } catch (...) {
    folder.discard();
    throw;
  }
  return run_training(trainer, &folder, arguments);
}

}  // namespace keel
