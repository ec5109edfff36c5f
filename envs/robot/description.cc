#include <keel/envs/robot/description.h>

#include <nlohmann/json.hpp>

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
  if (!reading.others.empty()) entry["with"] = describe_objects(model, mjOBJ_GEOM, reading.others);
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
    spaces.action_names.push_back(concat(control.name, " from ", format_fixed(control.rest, 6),
                                         " by ", format_fixed(control.share * control.reach, 6),
                                         " every ", format_fixed(robot.step_seconds(), 6), " s"));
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
    std::string name = stem;
    for (int copy = 2; std::ranges::count(names, name) > 0; ++copy) name = concat(stem, '_', copy);
    names.push_back(name);
  }
  return names;
}

std::string describe_interface(const Robot& robot) {
  const RobotOptions& options = robot.options();
  const mjModel& model = robot.model();
  Json all = {{"control_period", robot.step_seconds()},
              {"frame_skip", robot.frame_skip()},
              {"start_qpos", options.start.qpos()},
              {"commands", Json::object()},
              {"signals", Json::object()},
              {"inputs", describe_inputs(robot)},
              {"controls", Json::array()}};
  for (const Command& command : options.commands) {
    for (const auto [low, high] : command.ranges)
      all["commands"][command.name].push_back({low, high});
  }
  for (const Quantity& signal : options.signals.named)
    all["signals"][signal.name] = describe_quantity(signal, model);
  for (const Control& control : options.controls) {
    all["controls"].push_back(
        {{"actuator", describe_object(model, mjOBJ_ACTUATOR, control.actuator)},
         {"offset", control.rest},
         {"scale", control.share * control.reach},
         {"range", {control.range.low, control.range.high}},
         {"delay", {control.delay.low, control.delay.high}}});
  }
  return all.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace keel
