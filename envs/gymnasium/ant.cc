#include <algorithm>

#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/gymnasium/speed_limit.h>

namespace keel {
namespace {

class Ant : public Runner {
 public:
  struct Options {
    RunningOptions running{{.ctrl_cost_weight = 0.5, .reset_noise_scale = 0.1}};
    HealthOptions health{.z_range = {0.2, 1}};
    double contact_cost_weight = 5e-4;
    Interval contact_force_range{-1, 1};
    bool include_contacts = true;

    void declare(OptionReader& reader) {
      running.declare(reader);
      health.declare(reader);
      reader.add("contact_cost_weight", contact_cost_weight, "Cost of squared contact forces");
      reader.add("contact_force_range", contact_force_range, "Contact forces are clipped to this");
      reader.as(Role::kInterface)
          .add("include_cfrc_ext_in_observation", include_contacts, "Observe contact forces");
    }
  };

  explicit Ant(const Options& options)
      : Runner({.model = "ant.xml",
                .frame_skip = 5,
                .floor_axes = 2,
                .velocity_noise = Noise::kNormal},
               options.running,
               {"reward_forward", "reward_ctrl", "reward_contact", "reward_survive", "x_velocity",
                "y_velocity"}),
        options_(options) {}

 private:
  void after_physics() override { mj_rnePostConstraint(&model(), &data()); }

  void track(std::vector<double>& quantities) const override {
    append(quantities, body_position("torso").first(2));
  }

  void observe(std::vector<double>& observation) const override {
    Runner::observe(observation);
    if (options_.include_contacts) {
      append(observation, per_body(data().cfrc_ext, 6).subspan(6), options_.contact_force_range);
    }
  }

  [[nodiscard]] Step score(Values action) const override {
    const auto [low, high] = options_.contact_force_range;
    double contact = 0;
    for (const double force : per_body(data().cfrc_ext, 6)) {
      const double clipped = std::clamp(force, low, high);
      contact += clipped * clipped;
    }
    const double contact_cost = options_.contact_cost_weight * contact;
    const bool healthy = options_.health.z_range.contains(positions()[2]);
    set_info({forward_reward(), -control_cost(action), -contact_cost,
              options_.health.bonus(healthy), rate(0), rate(1)});
    return options_.health.step(healthy, forward_reward() - control_cost(action) - contact_cost);
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_ant(OptionReader& reader) {
  return read_speed_limit(reader, Speed::kInThePlane, read_task<Ant>(reader));
}

}  // namespace keel
