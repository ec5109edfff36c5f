#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/gymnasium/speed_limit.h>

namespace keel {
namespace {

class Walker2d : public Runner {
 public:
  struct Options : UprightOptions {
    Options()
        : UprightOptions{.running = {{.ctrl_cost_weight = 1e-3, .reset_noise_scale = 5e-3}},
                         .health = {.z_range = {0.8, 2}},
                         .angle_range = {-1, 1}} {}
  };

  explicit Walker2d(const Options& options)
      : Runner({.model = "walker2d_v5.xml", .frame_skip = 4, .seen_velocities = {-10, 10}},
               options.running, {"reward_forward", "reward_ctrl", "reward_survive", "x_velocity"}),
        options_(options) {}

 private:
  [[nodiscard]] Step score(Values action) const override {
    const bool healthy = options_.upright(positions());
    set_info({forward_reward(), -control_cost(action), options_.health.bonus(healthy), rate()});
    return options_.health.step(healthy, forward_reward() - control_cost(action));
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_walker2d(OptionReader& reader) {
  return read_speed_limit(reader, Speed::kSignedForward, read_task<Walker2d>(reader));
}

}  // namespace keel
