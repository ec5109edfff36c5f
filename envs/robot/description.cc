#include <keel/envs/robot/description.h>

#include <nlohmann/json.hpp>

#include <cmath>
#include <iterator>
#include <ranges>
#include <sstream>

#include <keel/core/text.h>

namespace keel {
namespace {

using Json = nlohmann::ordered_json;

// An object with no name goes by its id.
Json describe_object(const mjModel& model, mjtObj type, int id) {
  const std::string name = name_of(model, type, id);
  return name.empty() ? Json(id) : Json(name);
}

Json describe_objects(const mjModel& model, mjtObj type, const std::vector<int>& ids) {
  Json objects = Json::array();
  for (const int id : ids) objects.push_back(describe_object(model, type, id));
  return objects;
}

Json describe_quantity(const Quantity& quantity, const mjModel& model) {
  if (!quantity.reading) return {{"value", quantity.formula}};
  const Reading& reading = *quantity.reading;
  const mjtObj type = reading.object_type();
  Json entry = {{"read", reading.name()}, {"of", Json::array()}};
  for (const std::vector<int>& group : reading.groups) {
    entry["of"].push_back(group.size() > 1 ? describe_objects(model, type, group)
                                           : describe_object(model, type, group[0]));
  }
  if (!reading.axes.empty()) entry["axes"] = reading.axes;
  for (const auto& [key, place] :
       {std::pair{"frame", reading.frame}, {"relative_to", reading.origin}}) {
    if (!place.is_world())
      entry[key] = {{mju_type2Str(place.type), describe_object(model, place.type, place.id)}};
  }
  for (const std::vector<int>& geoms : {reading.others, reading.ground.geoms()}) {
    if (!geoms.empty()) entry["with"] = describe_objects(model, mjOBJ_GEOM, geoms);
  }
  if (!reading.offsets.empty()) entry["subtract"] = reading.offsets;
  return entry;
}

Json describe_inputs(const Robot& robot) {
  const std::vector<std::string> names = input_names(robot.policy_view());
  Json inputs = Json::array();
  size_t start = 0;
  for (const Observation* entry : robot.policy_view().entries()) {
    Json input = {{"name", names[inputs.size()]},
                  {"start", start},
                  {"size", entry->quantity.slot.size},
                  {"history", entry->history},
                  {"clip", {entry->clip.low, entry->clip.high}}};
    input.update(describe_quantity(entry->quantity, robot.model()));
    inputs.push_back(input);
    start += entry->size();
  }
  return inputs;
}

Json describe_sensors(const Robot& robot) {
  Json sensors = Json::array();
  size_t start = 0;
  for (const auto& [name, slot, reading] : sensors_of(robot)) {
    Json sensor = {{"name", name}, {"start", start}, {"size", slot.size}};
    sensor.update(reading != nullptr ? describe_quantity({slot, *reading}, robot.model())
                                     : Json{{"command", name}});
    sensor.erase("subtract");  // The controller does that.
    sensors.push_back(sensor);
    start += slot.size;
  }
  return sensors;
}

Json describe_joints(const RobotOptions& options) {
  const mjModel& model = *options.model;
  Json joints = Json::array();
  for (int id = 0; id < model.njnt; ++id) {
    const auto start = options.start.qpos().begin() + model.jnt_qposadr[id];
    joints.push_back({{"joint", describe_object(model, mjOBJ_JOINT, id)},
                      {"start", std::vector(start, start + position_width(model.jnt_type[id]))}});
  }
  return joints;
}

Json describe_control(const Control& control, const mjModel& model) {
  const int id = control.actuator;
  const auto in_steps = [&](double seconds) {
    return std::round(seconds / model.opt.timestep) * model.opt.timestep;
  };
  Json entry = {{"actuator", describe_object(model, mjOBJ_ACTUATOR, id)},
                {"offset", control.rest},
                {"scale", control.share * control.reach},
                {"delta", control.is_change},
                {"clip", control.clip},
                {"range", {control.range.low, control.range.high}},
                {"delay", {in_steps(control.delay.low), in_steps(control.delay.high)}},
                {"gear", model.actuator_gear[6 * model.actuator_outadr[id]]}};
  if (model.actuator_trntype[id] <= mjTRN_JOINTINPARENT) {
    const int joint = model.actuator_trnid[2 * id];
    entry["joint"] = describe_object(model, mjOBJ_JOINT, joint);
    if (model.jnt_actfrclimited[joint] != 0)
      entry["torque_range"] = {model.jnt_actfrcrange[2 * joint],
                               model.jnt_actfrcrange[2 * joint + 1]};
  }
  if (model.actuator_gaintype[id] == mjGAIN_FIXED)
    entry["gain"] = model.actuator_gainprm[id * mjNGAIN];
  if (model.actuator_biastype[id] == mjBIAS_AFFINE) {
    entry["kp"] = 0 - model.actuator_biasprm[id * mjNBIAS + 1];
    entry["kv"] = 0 - model.actuator_biasprm[id * mjNBIAS + 2];
  }
  if (model.actuator_forcelimited[id] != 0)
    entry["force_range"] = {model.actuator_forcerange[2 * id],
                            model.actuator_forcerange[2 * id + 1]};
  return entry;
}

std::string unused_name(const std::string& stem, const std::vector<std::string>& names) {
  std::string name = stem;
  for (int copy = 2; std::ranges::count(names, name) > 0; ++copy) name = concat(stem, '_', copy);
  return name;
}

std::string one_line(const Quantity& quantity, const mjModel& model) {
  std::string text =
      describe_quantity(quantity, model).dump(-1, ' ', true, Json::error_handler_t::replace);
  std::erase_if(text, [](char letter) { return letter == '"' || letter == ' '; });
  return text;
}

// What a quantity reads or computes, followed by the signals that it is computed from.
std::string definition(const Quantity& quantity, const Robot& robot) {
  std::string text = one_line(quantity, robot.model());
  std::set<std::string> used;
  const auto note_words = [&](std::string formula) {
    std::ranges::replace_if(
        formula, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; }, ' ');
    std::istringstream words(formula);
    used.insert(std::istream_iterator<std::string>(words), {});
  };
  note_words(quantity.formula);
  for (const Quantity& signal : std::views::reverse(robot.options().signals.named)) {
    if (!used.contains(signal.name)) continue;
    note_words(signal.formula);
    text += concat(", ", signal.name, " = ", one_line(signal, robot.model()));
  }
  return text;
}

}  // namespace

void add_names(const Robot& robot, Spaces& spaces) {
  const std::vector<std::string> names = input_names(robot.policy_view());
  for (const Observation* entry : robot.policy_view().entries()) {
    spaces.observation_names.push_back(
        concat(names[spaces.observation_names.size()], ' ', definition(entry->quantity, robot),
               entry->history > 1 ? concat(" over ", entry->history, " steps") : ""));
  }
  for (const Control& control : robot.options().controls) {
    spaces.action_names.push_back(concat(control.name, control.is_change ? ", by changes," : "",
                                         " from ", format_fixed(control.rest, 6), " by ",
                                         format_fixed(control.share * control.reach, 6), " every ",
                                         format_fixed(robot.step_seconds(), 6), " s"));
  }
}

std::vector<std::string> input_names(const ObservationVector& view) {
  std::vector<std::string> names;
  for (const Observation* entry : view.entries()) {
    const Quantity& quantity = entry->quantity;
    const std::string stem = !quantity.name.empty()      ? quantity.name
                             : quantity.reading          ? quantity.reading->name()
                             : is_name(quantity.formula) ? quantity.formula
                                                         : "value";
    names.push_back(unused_name(stem, names));
  }
  return names;
}

Program::Part observation_formulas(const Robot& robot) {
  std::vector<Slot> seen;
  for (const Observation* entry : robot.policy_view().entries())
    seen.push_back(entry->quantity.slot);
  return robot.options().signals.program.part_for(seen, /*over_time=*/true);
}

std::vector<Sensor> sensors_of(const Robot& robot) {
  const RobotOptions& options = robot.options();
  const Program::Part formulas = observation_formulas(robot);
  std::vector<Sensor> sensors;
  std::vector<std::string> names;
  for (const Command& command : options.commands) {
    if (formulas.needs(command.slot))
      sensors.push_back({names.emplace_back(command.name), command.slot, nullptr});
  }
  std::vector<Quantity> named = options.signals.named;
  for (const Observation& entry : options.observations) named.push_back(entry.quantity);
  for (const auto& [reading, slot] : options.signals.readings) {
    if (!formulas.needs(slot) || reading.source <= Reading::Source::kTarget) continue;
    const auto own = std::ranges::find_if(named, [offset = slot.offset](const Quantity& it) {
      return it.reading && it.slot.offset == offset && !it.name.empty();
    });
    names.push_back(unused_name(own != named.end() ? own->name : reading.name(), names));
    sensors.push_back({names.back(), slot, &reading});
  }
  return sensors;
}

std::string describe_interface(const Robot& robot) {
  const RobotOptions& options = robot.options();
  const mjModel& model = robot.model();
  Json all = {{"control_period", robot.step_seconds()},
              {"frame_skip", robot.frame_skip()},
              {"timestep", model.opt.timestep},
              {"start_qpos", options.start.qpos()},
              {"joints", describe_joints(options)},
              {"sensors", describe_sensors(robot)},
              {"commands", Json::object()},
              {"signals", Json::object()},
              {"inputs", describe_inputs(robot)},
              {"controls", Json::array()}};
  for (const Command& command : options.commands) {
    for (const auto [low, high] : command.ranges.at(1))
      all["commands"][command.name].push_back({low, high});
  }
  for (const Quantity& signal : options.signals.named)
    all["signals"][signal.name] = describe_quantity(signal, model);
  for (const Control& control : options.controls)
    all["controls"].push_back(describe_control(control, model));
  return all.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace keel
