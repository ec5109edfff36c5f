#include <algorithm>

#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/gymnasium/speed_limit.h>

namespace keel {
namespace {

class Hopper : public Runner {
 public:
  struct Options {
    UprightOptions body{.running = {{.ctrl_cost_weight = 1e-3, .reset_noise_scale = 5e-3}},
                        .health = {.z_range = {0.7, kInfinity}},
                        .angle_range = {-0.2, 0.2}};
    Interval state_range{-100, 100};

    void declare(OptionReader& reader) {
      body.declare(reader);
      reader.add("healthy_state_range", state_range, "Healthy joint angles and velocities");
    }
  };

  explicit Hopper(const Options& options)
      : Runner({.model = "hopper.xml", .frame_skip = 4, .seen_velocities = {-10, 10}},
               options.body.running,
               {"reward_forward", "reward_ctrl", "reward_survive", "x_velocity"}),
        options_(options) {}

 private:
  [[nodiscard]] Step score(Values action) const override {
    const auto in_range = [&](double value) { return options_.state_range.surrounds(value); };
    const bool healthy = options_.body.upright(positions()) &&
                         std::ranges::all_of(positions().subspan(2), in_range) &&
                         std::ranges::all_of(velocities(), in_range);
    set_info(
        {forward_reward(), -control_cost(action), options_.body.health.bonus(healthy), rate()});
    return options_.body.health.step(healthy, forward_reward() - control_cost(action));
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_hopper(OptionReader& reader) {
  return read_speed_limit(reader, Speed::kSignedForward, read_task<Hopper>(reader));
}

}  // namespace keel
