#include <keel/cli/support.h>

namespace keel {

ExitStatus train_command(const Arguments& arguments) {
  const Config config = read_config(arguments);
  Trainer trainer(config, &arguments.ranks);
  if (!arguments.init.empty()) trainer.initialize_from(arguments.init);
  return run_training(trainer,
                      arguments.out.empty() ? unused_folder(config.resolved())
                                            : std::filesystem::path(arguments.out),
                      /*resume=*/false, arguments);
}

}  // namespace keel
