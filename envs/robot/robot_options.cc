#include <keel/envs/robot/robot_options.h>

#include <algorithm>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/error_scope.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/envs/robot/smoke_runs.h>

namespace keel {
namespace {

// An earlier Keel may have let a stored run train with this fault, and that run must still open.
void object(const OptionReader& reader, bool lenient, std::string_view key,
            const std::string& fault) {
  if (fault.empty()) return;
  if (!lenient) reader.refuse(key, fault);
  reader.warn(key, fault);
}

const char* start_key(const OptionReader& reader) {
  const Setting* const keyframe = reader.given("keyframe");
  return keyframe != nullptr && !keyframe->text.empty() ? "keyframe" : "pose";
}

void check_controls(const OptionReader& reader, const RobotOptions& robot) {
  const std::string unlimited = unlimited_controls(robot.controls);
  const std::string outside = controls_resting_outside(robot.controls);
  const bool both = !unlimited.empty() && !outside.empty();
  object(reader, is_stored(reader), unlimited.empty() ? start_key(reader) : "model",
         concat(unlimited, both ? ". Also, " : "", outside));
  const std::string one_sided = one_sided_controls(robot.controls);
  if (!one_sided.empty()) reader.warn(start_key(reader), one_sided);
}

Model read_actuated_model(OptionReader& reader, ModelEdits& edits) {
  Model model =
      read_model(reader, [&](mjSpec& spec, bool is_urdf) { edits.read(reader, &spec, is_urdf); });
  if (!model) {
    for (const char* const key : {"pose", "actions", "commands", "signals", "events",
                                  "observations", "rewards", "costs", "info", "terminations"}) {
      if (const Setting* const given = reader.given(key);
          given != nullptr && !given->children.empty())
        reader.refuse("model", "name an MJCF or URDF file");
    }
    edits.read(reader, nullptr);
    return nullptr;
  }
  if ((model->opt.disableflags & mjDSBL_ACTUATION) != 0 || model->opt.disableactuator != 0) {
    reader.warn("model", "its <option> disables actuators, whose actions will do nothing");
  }
  if ((model->opt.disableflags & mjDSBL_SENSOR) != 0 && model->nsensor > 0) {
    reader.warn("model", "its <flag> disables its sensors, which will all read 0");
  }
  if (model->nu == 0) {
    reader.refuse("model",
                  "it has no actuators; add a <motor> or <position> under <actuator>, or list "
                  "`actuators` here");
  }
  return model;
}

// The model, its start, and how actions drive it.
void read_body(OptionReader& reader, RobotOptions& robot) {
  ModelEdits edits;
  edits.revision = robot.revision;
  robot.model = read_actuated_model(reader, edits);
  robot.source = edits.source;
  const mjModel* const model = robot.model.get();
  reader.as(Role::kInterface)
      .add("frame_skip", robot.frame_skip, "Physics steps for each action", at_least(1));
  StartPose pose;
  pose.read(reader, model, edits);
  double action_scale = 1;
  reader.add("action_scale", action_scale,
             "How far an action of 1 moves a control, as a share of half its range", above(0));
  const double step_seconds = model != nullptr ? model->opt.timestep * robot.frame_skip : 0;
  if (model != nullptr) {
    robot.controls = controls_of(*model, pose.keyframe, action_scale);
    pose.hold(*model, edits, robot.controls);
  }
  read_actions(reader, model, step_seconds, robot.revision, robot.controls);
  if (model != nullptr) {
    check_controls(reader, robot);
    robot.start = RobotStart(*model, pose, robot.controls, robot.revision);
    robot.signals = Signals(robot.model, pose.qpos, step_seconds, robot.revision);
  }
  reader.section("reset_noise", [&](OptionReader& section) {
    section.add("position", robot.noise.position, "Uniform noise on the first positions",
                at_least(0));
    section.add("velocity", robot.noise.velocity, "Uniform noise on the first velocities",
                at_least(0));
  });
}

void read_observations(OptionReader& reader, RobotOptions& robot) {
  int64_t size = 0;
  reader.list("observations", "What the policy and the critic see", [&](OptionReader& entry) {
    size += static_cast<int64_t>(robot.observations.emplace_back(entry, robot.signals).size());
    if (size > Observation::kMostNumbers)
      entry.refuse("history", concat("the observations have more numbers than the limit of ",
                                     with_commas(Observation::kMostNumbers)));
  });
  const auto only = [&](Observation::Audience audience) {
    return std::ranges::count(robot.observations, audience, &Observation::audience) ==
           std::ssize(robot.observations);
  };
  if (robot.model &&
      (only(Observation::Audience::kCritic) || only(Observation::Audience::kPolicy))) {
    reader.refuse("observations",
                  "list at least one that both the policy and the critic see, such as {read: "
                  "joint_position}");
  }
}

// One that an override adds to a file's commands is most likely misspelt.
void check_commands(const OptionReader& reader, const RobotOptions& robot) {
  for (const Command& command : robot.commands) {
    if (robot.signals.is_used(command.name)) continue;
    const bool is_override = reader.given("commands." + command.name)->file.empty() &&
                             !reader.given("commands")->file.empty();
    object(reader, !is_override, "commands." + command.name,
           concat("no formula uses this command",
                  is_override ? "; " + suggest(command.name, {robot.commands.front().name}) : ""));
  }
}

}  // namespace

void RobotOptions::declare(OptionReader& reader) {
  const MujocoErrorScope errors;
  int number = static_cast<int>(revision);
  reader.add("revision", number, "The rules of the simulation. A run of Keel 0.1 or 0.2 keeps 1",
             between(1, number));
  revision = static_cast<Revision>(number);
  read_body(reader, *this);
  reader.map("commands", "Random numbers that tell the robot what to do",
             [&](OptionReader& section, const std::string& name) {
               commands.emplace_back(section, name, signals);
             });
  reader.map(
      "signals", "Named readings and formulas, for later formulas",
      [&](OptionReader& section, const std::string& name) { signals.read_signal(section, name); });
  reader.list("events", "Random changes to the model and the state", [&](OptionReader& entry) {
    events.push_back(Event(entry, model, events, revision));
  });
  read_observations(reader, *this);
  const auto read_terms = [&](const char* key, const char* role, const char* help,
                              std::vector<Term>& terms) {
    reader.list(key, help,
                [&](OptionReader& entry) { terms.push_back(Term(entry, signals, role, terms)); });
  };
  read_terms("rewards", "reward", "Weighted terms that add up to the reward", rewards);
  if (model && rewards.empty()) {
    reader.refuse("rewards", "list at least one, such as {read: body_velocity, of: NAME, axes: x}");
  }
  reader.add("reward_floor", reward_floor, "The least that a step's terms can add up to");
  reader.add("termination_reward", termination_reward,
             "Added, after the floor, when a termination ends the episode");
  read_terms("costs", "cost", "Named terms that an algorithm may constrain", costs);
  if (revision == Revision::kFirst && !costs.empty() && frame_skip > 1) {
    reader.warn("revision",
                "its costs see only an action's last physics step, and may miss peaks. With "
                "env.revision=2, `eval` counts those");
  }
  read_terms("info", "info", "Named terms that are only logged", info);
  reader.list("terminations", "What ends an episode", [&](OptionReader& entry) {
    const Termination& rule = terminations.emplace_back(entry, signals);
    // A formula may depend on what the trial happens to draw.
    const bool lenient = is_stored(reader) || !rule.quantity.reading;
    object(entry, lenient,
           rule.range              ? "range"
           : rule.quantity.reading ? "read"
                                   : "value",
           unhealthy_start(*this, rule));
  });
  check_commands(reader, *this);
  if (model && diverges_early(*this, noise) && !diverges_early(*this, {})) {
    reader.warn("reset_noise",
                "the simulation diverges with this reset noise, and not without it. Lower it; a "
                "joint that is locked by high damping needs a velocity noise of 0");
  }
}

}  // namespace keel
