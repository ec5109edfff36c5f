#include <keel/envs/robot/robot_options.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/error_scope.h>
#include <keel/envs/mujoco/model_option.h>

namespace keel {
namespace {

// An earlier Keel may have let a stored run train with this fault, and that run must still open.
void object(const OptionReader& reader, bool stored, std::string_view key,
            const std::string& fault) {
  if (fault.empty()) return;
  if (!stored) reader.refuse(key, fault);
  reader.warn(key, fault);
}

void check_controls(const OptionReader& reader, const RobotOptions& robot) {
  const std::string unlimited = unlimited_controls(robot.controls);
  const std::string outside = controls_resting_outside(robot.controls);
  const bool both = !unlimited.empty() && !outside.empty();
  object(reader, is_stored(reader), unlimited.empty() ? "keyframe" : "model",
         concat(unlimited, both ? ". Also, " : "", outside));
  const std::string one_sided = one_sided_controls(robot.controls, robot.action_scale);
  if (!one_sided.empty()) reader.warn("keyframe", one_sided);
}

Model read_actuated_model(OptionReader& reader) {
  Model model = read_model(reader);
  if (!model) return nullptr;
  if ((model->opt.disableflags & mjDSBL_ACTUATION) != 0 || model->opt.disableactuator != 0) {
    reader.warn("model", "its <option> disables actuators, whose actions will do nothing");
  }
  if ((model->opt.disableflags & mjDSBL_SENSOR) != 0 && model->nsensor > 0) {
    reader.warn("model", "its <flag> disables its sensors, which will all read 0");
  }
  if (model->nu == 0) {
    reader.refuse("model", "it has no actuators; add a <motor> or <position> under <actuator>");
  }
  return model;
}

int read_keyframe(OptionReader& reader, const mjModel* model) {
  std::string name;
  reader.add("keyframe", name, "The keyframe that episodes start from; empty is the model's pose");
  if (name.empty() || model == nullptr) return -1;
  const int id = mj_name2id(model, mjOBJ_KEY, name.c_str());
  if (id < 0) {
    reader.refuse("keyframe", concat("the model has no such keyframe; ",
                                     suggest(name, object_names(*model, mjOBJ_KEY))));
  }
  return id;
}

RobotOptions::Reward read_reward(OptionReader& reader, const mjModel& model) {
  RobotOptions::Reward reward{Signal(reader, model)};
  reader.add("as", reward.form, "How the reading becomes one number",
             {"sum", "rate", "square", "distance"});
  if (reward.signal.is_action() && reward.form == RobotOptions::Reward::Form::kRate) {
    reader.warn("as",
                "that is the signed change in the actions' sum, which cancels over an episode, so "
                "it does not penalise jerky actions");
  }
  reader.add("weight", reward.weight, "Negative for a cost");
  reader.add("target", reward.target, "Subtracted from the reading first");
  if (reward.target.size() > 1 && reward.target.size() != reward.signal.size()) {
    reader.refuse("target", concat("give one number, or ", reward.signal.size()));
  }
  reward.target.resize(reward.signal.size(), reward.target.empty() ? 0 : reward.target.front());
  return reward;
}

RobotOptions::Termination read_termination(OptionReader& reader, const mjModel& model) {
  RobotOptions::Termination termination{Signal(reader, model)};
  if (termination.signal.is_health()) reader.refuse("read", "terminations are what defines it");
  if (reader.given("range") == nullptr) reader.refuse("range", "give the healthy [low, high]");
  reader.add("range", termination.range, "The episode ends when a value leaves this");
  return termination;
}

// A robot that starts outside a healthy range, or stays on its end, has episodes of one step.
std::string unhealthy_start(const RobotOptions& robot, const RobotOptions::Termination& rule) {
  const mjModel& model = *robot.model;
  const Data data = make_data(model);
  const auto read = [&] {
    std::vector<double> values;
    mj_forward(&model, data.get());
    rule.signal.read(model, *data, std::vector<double>(model.nu), true, values);
    return values;
  };
  Random unused(0, "");
  robot.start.apply(model, *data, {}, unused);
  const std::vector<double> first = read();
  std::ranges::transform(robot.controls, data->ctrl, &Control::rest);
  for (int i = 0; i < std::min(robot.frame_skip, kMostTrialFrames); ++i)
    mj_step(&model, data.get());
  const std::vector<double> next = read();
  for (size_t i = 0; i < first.size(); ++i) {
    if (!rule.range.contains(first[i]))
      return concat("the robot starts at ", first[i], ", outside it");
    if (rule.range.surrounds(first[i]) || rule.range.surrounds(next[i])) continue;
    return concat("the robot rests at ", first[i],
                  ", and the ends of a range are unhealthy; widen it, as with -.inf or .inf");
  }
  return "";
}

}  // namespace

void RobotOptions::declare(OptionReader& reader) {
  const MujocoErrorScope errors;
  model = read_actuated_model(reader);
  reader.add("frame_skip", frame_skip, "Physics steps for each action", at_least(1));
  const int keyframe = read_keyframe(reader, model.get());
  reader.add("action_scale", action_scale,
             "How far an action of 1 moves a control, as a share of half its range", above(0));
  if (model) {
    start = RobotStart(*model, keyframe);
    controls = controls_of(*model, keyframe);
    check_controls(reader, *this);
  }
  reader.section("reset_noise", [&](OptionReader& section) {
    section.add("position", noise.position, "Uniform noise on the first positions", at_least(0));
    section.add("velocity", noise.velocity, "Uniform noise on the first velocities", at_least(0));
  });
  const auto loaded = [&]() -> const mjModel& {
    if (!model) reader.refuse("model", "name an MJCF file");
    return *model;
  };
  reader.list("observations", "What the policy sees", [&](OptionReader& entry) {
    observations.push_back({Signal(entry, loaded())});
    entry.add("clip", observations.back().clip, "The values are clipped to this");
  });
  reader.list("rewards", "Weighted terms that add up to the reward",
              [&](OptionReader& entry) { rewards.push_back(read_reward(entry, loaded())); });
  reader.list("terminations", "Ranges that a healthy robot stays inside", [&](OptionReader& entry) {
    terminations.push_back(read_termination(entry, loaded()));
    object(entry, is_stored(reader), "range", unhealthy_start(*this, terminations.back()));
  });
  if (model && observations.empty()) {
    reader.refuse("observations", "list at least one, such as {read: joint_position}");
  }
  if (model && rewards.empty()) {
    reader.refuse("rewards", "list at least one, such as {read: body_velocity, of: NAME, axes: x}");
  }
}

}  // namespace keel
