#include <cmath>

#include <keel/envs/gymnasium/gymnasium_task.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

class Pusher : public GymnasiumTask {
 public:
  struct Options {
    double near_weight = 0.5;
    double distance_weight = 1;
    double control_weight = 0.1;

    void declare(OptionReader& reader) {
      reader.add("reward_near_weight", near_weight, "Cost of the hand's distance to the object");
      reader.add("reward_dist_weight", distance_weight,
                 "Cost of the object's distance to the goal");
      reader.add("reward_control_weight", control_weight, "Cost of the squared action");
    }
  };

  explicit Pusher(const Options& options)
      : GymnasiumTask("pusher_v5.xml", 5, {"reward_dist", "reward_near", "reward_ctrl"}),
        options_(options) {}

 private:
  static constexpr int kArmJoints = 7;

  void randomize(Random& random) override {
    double* const object = data().qpos + kArmJoints;
    do {
      object[0] = random.uniform(-0.3, 0);
      object[1] = random.uniform(-0.2, 0.2);
    } while (std::hypot(object[0], object[1]) <= 0.17);
    for (int joint = 0; joint < kArmJoints; ++joint) {
      data().qvel[joint] = random.uniform(-0.005, 0.005);
    }
  }

  void observe(std::vector<double>& observation) const override {
    append(observation, positions().first(kArmJoints));
    append(observation, velocities().first(kArmJoints));
    for (const char* body : {"tips_arm", "object", "goal"})
      append(observation, body_position(body));
  }

  [[nodiscard]] Step score(Values action) const override {
    const auto object_to = [&](const char* body) {
      return mju_dist3(body_position("object").data(), body_position(body).data());
    };
    const double distance = options_.distance_weight * object_to("goal");
    const double near = options_.near_weight * object_to("tips_arm");
    const double control = options_.control_weight * sum_of_squares(action);
    set_info({-distance, -near, -control});
    return {.reward = -distance - near - control};
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_pusher(OptionReader& reader) { return read_task<Pusher>(reader); }

}  // namespace keel
