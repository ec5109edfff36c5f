#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

class Swimmer : public Runner {
 public:
  struct Options : RunningOptions {
    Options() : RunningOptions{{.ctrl_cost_weight = 1e-4, .reset_noise_scale = 0.1}} {}
  };

  explicit Swimmer(const Options& options)
      : Runner({.model = "swimmer.xml", .frame_skip = 4, .floor_axes = 2}, options) {}
};

}  // namespace

EnvironmentMaker read_swimmer(OptionReader& reader) { return read_task<Swimmer>(reader); }

}  // namespace keel
