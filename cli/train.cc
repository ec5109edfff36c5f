#include <keel/cli/support.h>
#include <keel/core/text.h>

namespace keel {
namespace {

std::filesystem::path unused_folder(const Config& config) {
  std::string name = concat(config.resolved().find("algo.name")->text, '-',
                            config.resolved().find("env.name")->text, "-seed", config.run().seed);
  std::ranges::replace_if(name, [](char letter) { return letter == '/' || letter == ':'; }, '-');
  std::filesystem::path folder = "runs/" + name;
  for (int copy = 2; exists(folder); ++copy) folder = concat("runs/", name, '-', copy);
  return folder;
}

}  // namespace

ExitStatus train_command(const Arguments& arguments) {
  const Config config = read_config(arguments);
  Trainer trainer(config, &arguments.ranks);
  if (!arguments.init.empty()) trainer.initialize_from(arguments.init);
  return run_training(
      trainer, arguments.out.empty() ? unused_folder(config) : std::filesystem::path(arguments.out),
      /*resume=*/false, arguments);
}

}  // namespace keel
