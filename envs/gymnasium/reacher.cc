#include <cmath>

#include <keel/envs/gymnasium/gymnasium_task.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

class Reacher : public GymnasiumTask {
 public:
  struct Options {
    double distance_weight = 1;
    double control_weight = 1;

    void declare(OptionReader& reader) {
      reader.add("reward_dist_weight", distance_weight, "Cost of the distance to the target");
      reader.add("reward_control_weight", control_weight, "Cost of the squared action");
    }
  };

  explicit Reacher(const Options& options)
      : GymnasiumTask("reacher.xml", 2, {"reward_dist", "reward_ctrl"}), options_(options) {}

 private:
  void randomize(Random& random) override {
    for (int joint = 0; joint < 2; ++joint) {
      data().qpos[joint] += random.uniform(-0.1, 0.1);
      data().qvel[joint] = random.uniform(-0.005, 0.005);
    }
    double* const target = data().qpos + 2;
    do {
      target[0] = random.uniform(-0.2, 0.2);
      target[1] = random.uniform(-0.2, 0.2);
    } while (std::hypot(target[0], target[1]) >= 0.2);
  }

  void observe(std::vector<double>& observation) const override {
    const Values q = positions();
    observation = {std::cos(q[0]), std::cos(q[1]), std::sin(q[0]), std::sin(q[1]), q[2], q[3]};
    append(observation, velocities().first(2));
    for (int axis = 0; axis < 2; ++axis) {
      observation.push_back(body_position("fingertip")[axis] - body_position("target")[axis]);
    }
  }

  [[nodiscard]] Step score(Values action) const override {
    const double distance = options_.distance_weight * mju_dist3(body_position("fingertip").data(),
                                                                 body_position("target").data());
    const double control = options_.control_weight * sum_of_squares(action);
    set_info({-distance, -control});
    return {.reward = -distance - control};
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_reacher(OptionReader& reader) { return read_task<Reacher>(reader); }

}  // namespace keel
