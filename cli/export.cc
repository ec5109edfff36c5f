#include <iostream>
#include <set>

#include <keel/cli/support.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/envs/robot/description.h>
#include <keel/envs/task.h>
#include <keel/experiments/stored_policy.h>

namespace keel {

ExitStatus export_command(const Arguments& arguments) {
  if (arguments.onnx.empty() && arguments.header.empty()) {
    throw InputError("say what to write, with --onnx FILE or --header FILE");
  }
  const std::filesystem::path source = only_word(arguments, "run or checkpoint");
  const auto stored = StoredPolicy::open(source, arguments.overrides, arguments.registry);
  DeployedPolicy policy = stored->deploy();
  const std::unique_ptr<Environment> instance =
      has_model(stored->config().resolved()) ? make_environment(stored->config().task()) : nullptr;
  if (const auto* const robot = dynamic_cast<Robot*>(instance.get()))
    policy.interface = describe_interface(*robot);
  std::vector<std::pair<std::filesystem::path, std::string>> files;
  if (!arguments.onnx.empty()) files.emplace_back(arguments.onnx, to_onnx(policy));
  if (const std::filesystem::path header = arguments.header; !header.empty()) {
    files.emplace_back(header, to_c_header(policy, header.stem()));
  }
  std::set<std::filesystem::path> used = {canonical(source)};
  for (const auto& [file, bytes] : files) {
    if (used.insert(require_output_file(file)).second) continue;
    throw InputError(concat(file.string(),
                            " is named twice; the checkpoint, --onnx and --header "
                            "must be different files"));
  }
  for (const auto& [file, bytes] : files) {
    // Standard output may be a file that others write to as well, and so must not be replaced.
    if (std::error_code other; equivalent(file, "/dev/stdout", other)) {
      std::cout << bytes;
      continue;
    }
    write_atomically(file, bytes);
    std::cerr << "Wrote " << file.string() << '\n';
  }
  return kDone;
}

}  // namespace keel
