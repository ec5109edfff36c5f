#pragma once

#include <algorithm>
#include <string>

#include <keel/envs/gymnasium/locomotion.h>

namespace keel {

/// What Humanoid and HumanoidStandup share: the start, the observation and the contact cost.
class HumanoidBody : public GymnasiumTask {
 public:
  struct Options {
    BodyOptions body{.ctrl_cost_weight = 0.1, .reset_noise_scale = 0.01};
    double contact_weight = 5e-7;
    Interval contact_range{-kInfinity, 10};
    bool inertias = true;
    bool body_velocities = true;
    bool actuator_forces = true;
    bool contacts = true;

    /// Gymnasium gives the contact cost another name in each task.
    void declare(OptionReader& reader, const std::string& cost) {
      body.declare(reader);
      reader.add(cost + "_weight", contact_weight, "Cost of squared contact forces");
      reader.add(cost + "_range", contact_range, "The cost of contact forces is clipped to this");
      reader.as(Role::kInterface)
          .add("include_cinert_in_observation", inertias, "Observe body inertias");
      reader.as(Role::kInterface)
          .add("include_cvel_in_observation", body_velocities, "Observe body velocities");
      reader.as(Role::kInterface)
          .add("include_qfrc_actuator_in_observation", actuator_forces, "Observe motor forces");
      reader.as(Role::kInterface)
          .add("include_cfrc_ext_in_observation", contacts, "Observe contact forces");
    }
  };

 protected:
  HumanoidBody(const char* model, const Options& options, std::vector<std::string> info_names)
      : GymnasiumTask(model, 5, std::move(info_names)), options_(options) {}

  [[nodiscard]] double control_cost(Values action) const { return options_.body.cost(action); }
  [[nodiscard]] double contact_cost() const {
    const double contact = options_.contact_weight * sum_of_squares(per_body(data().cfrc_ext, 6));
    return std::clamp(contact, options_.contact_range.low, options_.contact_range.high);
  }

 private:
  void randomize(Random& random) override {
    perturb(random, options_.body.reset_noise_scale, Noise::kUniform);
  }

  void after_physics() override { mj_rnePostConstraint(&model(), &data()); }

  void observe(std::vector<double>& observation) const override {
    append(observation, options_.body.visible(positions(), 2));
    append(observation, velocities());
    if (options_.inertias) append(observation, per_body(data().cinert, 10).subspan(10));
    if (options_.body_velocities) append(observation, per_body(data().cvel, 6).subspan(6));
    if (options_.actuator_forces) {
      append(observation, Values(data().qfrc_actuator, model().nv).subspan(6));
    }
    if (options_.contacts) append(observation, per_body(data().cfrc_ext, 6).subspan(6));
  }

  Options options_;
};

}  // namespace keel
