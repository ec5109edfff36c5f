#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/gymnasium/speed_limit.h>

namespace keel {
namespace {

class Swimmer : public Runner {
 public:
  struct Options : RunningOptions {
    Options() : RunningOptions{{.ctrl_cost_weight = 1e-4, .reset_noise_scale = 0.1}} {}
  };

  explicit Swimmer(const Options& options)
      : Runner({.model = "swimmer.xml", .frame_skip = 4, .floor_axes = 2}, options,
               {"reward_forward", "reward_ctrl", "x_velocity", "y_velocity"}) {}

 private:
  [[nodiscard]] Step score(Values action) const override {
    set_info({forward_reward(), -control_cost(action), rate(0), rate(1)});
    return {.reward = forward_reward() - control_cost(action)};
  }
};

}  // namespace

EnvironmentMaker read_swimmer(OptionReader& reader) {
  return read_speed_limit(reader, Speed::kSignedForward, read_task<Swimmer>(reader));
}

}  // namespace keel
