#include <iostream>
#include <set>

#include <keel/cli/export/controller_code.h>
#include <keel/cli/export/deployment.h>
#include <keel/cli/export/model_file.h>
#include <keel/cli/support.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/envs/robot/description.h>
#include <keel/envs/robot/robot.h>
#include <keel/envs/task.h>
#include <keel/experiments/stored_policy.h>

namespace keel {
namespace {

// Null for any other task.
std::shared_ptr<Robot> robot_of(const StoredPolicy& policy) {
  policy.require_trained_task();
  if (!has_model(policy.config().resolved())) return nullptr;
  return std::dynamic_pointer_cast<Robot>(
      std::shared_ptr(make_environment(policy.config().task())));
}

}  // namespace

DeployedPolicy deployment_of(const StoredPolicy& policy) {
  DeployedPolicy deployed = policy.deploy();
  if (const std::shared_ptr<Robot> robot = robot_of(policy)) {
    deployed.interface = describe_interface(*robot);
    deployed.controller = controller_code(*robot, deployed.network.gru.has_value());
  }
  return deployed;
}

ExitStatus export_command(const Arguments& arguments) {
  if (arguments.onnx.empty() && arguments.header.empty() && arguments.model.empty()) {
    throw InputError("say what to write, with --onnx FILE, --header FILE or --model FILE");
  }
  const std::filesystem::path source = only_word(arguments, "run or checkpoint");
  const auto stored = StoredPolicy::open(source, arguments.overrides, arguments.registry);
  std::vector<std::pair<std::filesystem::path, std::string>> files;
  if (!arguments.onnx.empty()) files.emplace_back(arguments.onnx, to_onnx(deployment_of(*stored)));
  if (const std::filesystem::path header = arguments.header; !header.empty()) {
    files.emplace_back(header, to_c_header(deployment_of(*stored), header.stem()));
  }
  if (const std::filesystem::path model = arguments.model; !model.empty()) {
    const std::shared_ptr<Robot> robot = robot_of(*stored);
    if (!robot) throw InputError("--model is for a robot, whose model is your own file");
    const std::string extension = lowercase(model.extension().string());
    if (extension != ".xml" && extension != ".mjb")
      throw InputError(
          "--model writes MJCF or MuJoCo's binary, so its file must end in .xml or .mjb");
    if (extension == ".xml" && is_regular_file(model) &&
        read_file(model, std::numeric_limits<int>::max()).find(kStartKey) == std::string::npos) {
      throw InputError(concat(model.string(),
                              " exists and is no export, so it may be your own model; choose "
                              "another name"));
    }
    files.emplace_back(model, (extension == ".mjb" ? to_mjb : to_mjcf)(robot->options()));
  }
  std::set<std::filesystem::path> used = {canonical(source)};
  for (const auto& [file, bytes] : files) {
    if (used.insert(require_output_file(file)).second) continue;
    throw InputError(concat(file.string(),
                            " is named twice; the checkpoint and each export "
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
