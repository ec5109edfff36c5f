#include <keel/envs/gymnasium/humanoid_body.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

class HumanoidStandup : public HumanoidBody {
 public:
  struct Options : HumanoidBody::Options {
    double height_weight = 1;

    void declare(OptionReader& reader) {
      reader.add("uph_cost_weight", height_weight, "Reward for the torso's height");
      HumanoidBody::Options::declare(reader, "impact_cost");
    }
  };

  explicit HumanoidStandup(const Options& options)
      : HumanoidBody("humanoidstandup.xml", options,
                     {"reward_linup", "reward_quadctrl", "reward_impact"}),
        height_weight_(options.height_weight) {}

 private:
  [[nodiscard]] Step score(Values action) const override {
    const double height = height_weight_ * positions()[2] / model().opt.timestep;
    const double control = control_cost(action);
    const double contact = contact_cost();
    set_info({height, -control, -contact});
    return {.reward = height - (control + contact) + 1};
  }

  double height_weight_;
};

}  // namespace

EnvironmentMaker read_humanoid_standup(OptionReader& reader) {
  return read_task<HumanoidStandup>(reader);
}

}  // namespace keel
