#include <keel/experiments/launch.h>

#include <keel/cli/arguments.h>
#include <keel/envs/mujoco/error_scope.h>
#include <keel/tensors/guest.h>

namespace keel {

int launch(int argc, char** argv, const Registry& registry) {
  const GuestScope guest;
  const MujocoErrorScope errors;
  return run_command_line(argc, argv, registry, {std::filesystem::read_symlink("/proc/self/exe")});
}

}  // namespace keel
