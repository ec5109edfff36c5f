#include <keel/envs/gymnasium/humanoid_body.h>
#include <keel/envs/gymnasium/speed_limit.h>

namespace keel {
namespace {

class Humanoid : public HumanoidBody {
 public:
  struct Options : HumanoidBody::Options {
    double forward_reward_weight = 1.25;
    HealthOptions health{.z_range = {1, 2}, .reward = 5};

    void declare(OptionReader& reader) {
      reader.add("forward_reward_weight", forward_reward_weight, "Reward for forward velocity");
      health.declare(reader);
      HumanoidBody::Options::declare(reader, "contact_cost");
    }
  };

  explicit Humanoid(const Options& options)
      : HumanoidBody("humanoid.xml", options,
                     {"reward_forward", "reward_ctrl", "reward_contact", "reward_survive",
                      "x_velocity", "y_velocity"}),
        options_(options) {}

 private:
  void track(std::vector<double>& quantities) const override {
    for (int64_t axis = 0; axis < 2; ++axis) {  // Of the centre of mass.
      double moment = 0;
      double mass = 0;
      for (int64_t body = 0; body < model().nbody; ++body) {
        moment += model().body_mass[body] * data().xipos[3 * body + axis];
        mass += model().body_mass[body];
      }
      quantities.push_back(moment / mass);
    }
  }

  [[nodiscard]] Step score(Values action) const override {
    const double forward = options_.forward_reward_weight * rate();
    const double control = control_cost(action);
    const double contact = contact_cost();
    const bool healthy = options_.health.z_range.surrounds(positions()[2]);
    set_info({forward, -control, -contact, options_.health.bonus(healthy), rate(0), rate(1)});
    return options_.health.step(healthy, forward - (control + contact));
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_humanoid(OptionReader& reader) {
  return read_speed_limit(reader, Speed::kInThePlane, read_task<Humanoid>(reader));
}

}  // namespace keel
