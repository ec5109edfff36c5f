#include <algorithm>
#include <cmath>
#include <numeric>

#include <keel/core/errors.h>
#include <keel/envs/robot/robot_options.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

Model required(const Model& model) {
  if (!model) throw InputError("env.model is missing; a robot needs an MJCF file");
  return model;
}

class Robot : public MujocoEnvironment {
 public:
  using Options = RobotOptions;

  explicit Robot(const Options& options)
      : MujocoEnvironment(required(options.model), options.frame_skip),
        options_(options),
        action_(model().nu) {
    const auto derived = [](const auto& entry) { return entry.signal.is_derived(); };
    needs_forward_ = std::ranges::any_of(options.observations, derived) ||
                     std::ranges::any_of(options.rewards, derived) ||
                     std::ranges::any_of(options.terminations, derived);
  }

  [[nodiscard]] Spaces spaces() const override {
    return {MujocoEnvironment::spaces().observation, Box::symmetric(model().nu, 1)};
  }

 private:
  using Form = RobotOptions::Reward::Form;

  void randomize(Random& random) override {
    std::ranges::fill(action_, 0);
    options_.start.apply(model(), data(), options_.noise, random);
  }

  // Action 0 is the keyframe's control, so a position-controlled robot begins by holding its pose.
  void control(Values action) override {
    std::ranges::copy(action, action_.begin());
    for (int64_t i = 0; i < model().nu; ++i) {
      data().ctrl[i] = options_.controls[i].at(options_.action_scale * action[i]);
    }
  }

  void after_physics() override {
    if (needs_forward_) mj_forward(&model(), &data());
  }

  // The result lasts until the next call.
  std::vector<double>& read(const Signal& signal) const {
    const bool is_healthy = signal.is_health() && healthy();
    values_.clear();
    signal.read(model(), data(), action_, is_healthy, values_);
    return values_;
  }

  [[nodiscard]] bool healthy() const {
    return std::ranges::all_of(options_.terminations, [&](const auto& rule) {
      return std::ranges::all_of(read(rule.signal),
                                 [&](double value) { return rule.range.surrounds(value); });
    });
  }

  void observe(std::vector<double>& observation) const override {
    for (const auto& [signal, clip] : options_.observations)
      append(observation, read(signal), clip);
    // The normaliser takes any variation for a signal, whatever its units. This much is rounding.
    constexpr double kRoundingError = 1e-13;
    std::ranges::replace_if(observation, [](double x) { return std::abs(x) < kRoundingError; }, 0);
  }

  [[nodiscard]] double measure(const RobotOptions::Reward& term) const {
    std::vector<double>& values = read(term.signal);
    std::ranges::transform(values, term.target, values.begin(), std::minus());
    if (term.form == Form::kSquare) return sum_of_squares(values);
    if (term.form == Form::kDistance) return std::sqrt(sum_of_squares(values));
    return std::accumulate(values.begin(), values.end(), 0.0);
  }

  void track(std::vector<double>& quantities) const override {
    for (const auto& term : options_.rewards) {
      if (term.form == Form::kRate) quantities.push_back(measure(term));
    }
  }

  [[nodiscard]] Step score(Values /*action*/) const override {
    double reward = 0;
    size_t tracked = 0;
    for (const auto& term : options_.rewards) {
      reward += term.weight * (term.form == Form::kRate ? rate(tracked++) : measure(term));
    }
    return {.reward = reward, .terminated = !healthy()};
  }

  Options options_;
  bool needs_forward_ = false;
  std::vector<double> action_;
  mutable std::vector<double> values_;
};

bool diverges_early(RobotOptions options, RobotStart::Noise noise) {
  options.noise = noise;
  options.frame_skip = std::min(options.frame_skip, kMostTrialFrames);
  Robot robot(options);
  Random random(0, "trial");
  std::vector<double> observation(robot.spaces().observation.size());
  std::vector<double> action(options.controls.size());
  for (int step = 0; step < 20; ++step) {
    if (step % 5 == 0) robot.reset(random, observation);
    for (double& value : action) value = random.uniform(-1, 1);
    if (robot.step(action, random, observation).diverged) return true;
  }
  return false;
}

}  // namespace

EnvironmentMaker read_robot(OptionReader& reader) {
  RobotOptions options;
  options.declare(reader);
  if (options.model && diverges_early(options, options.noise) && !diverges_early(options, {})) {
    reader.warn("reset_noise",
                "the simulation diverges with this reset noise, and not without it. Lower it; a "
                "joint that is locked by high damping needs a velocity noise of 0");
  }
  return [options] { return std::make_unique<Robot>(options); };
}

}  // namespace keel
