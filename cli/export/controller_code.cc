#include <keel/cli/export/controller_code.h>

#include <nlohmann/json.hpp>

#include <set>

#include <keel/cli/export/formula_code.h>
#include <keel/core/text.h>
#include <keel/envs/robot/description.h>
#include <keel/io/formats/c_text.h>

namespace keel {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view kControls = R"(
/* What is safe when there is no action: a position servo holds `target`, and any other gets 0. */
static inline void @_hold(const float* target, float* controls) {
  for (int i = 0; i < @_action_size; ++i) {
    const float x = @_control_is_position[i] != 0.0f ? target[i] : 0.0f;
    controls[i] = @_clamp(x, @_control_low[i], @_control_high[i]);
  }
}

/* Turns an action into the actuators' controls, to be held for @_control_period[0] seconds. Those
 * that move by changes must arrive with their last values. It returns 1 for a NaN or an infinity, and
 * other position servos then get the start pose. */
static inline int @_controls(const float* action, float* controls) {
  const int fault = !@_is_finite(action, @_action_size);
  for (int i = 0; i < @_action_size; ++i) {
    const float from = @_control_is_delta[i] != 0.0f ? controls[i] : @_control_offset[i];
    const float x = fault ? from : from + @_control_scale[i] * action[i];
    controls[i] = @_clamp(x, @_control_low[i], @_control_high[i]);
  }
  if (fault) @_hold(controls, controls);
  return fault;
}

/* Puts one input's newest values in front of its history. */
static inline void @_push(const float* values, int size, int history, float low, float high,
                          int is_first, float* input) {
  for (int i = size * history - 1; i >= 0; --i) {
    const float x = is_first || i < size ? @_clamp(values[i % size], low, high) : input[i - size];
    input[i] = x > 3e38f || x < -3e38f ? x + x : x; /* An infinity that no clip bounds stays one. */
  }
}
)";

constexpr std::string_view kStep = R"(
typedef struct {
  float numbers[sizeof @_first_numbers / sizeof(float)];
  float observation[@_observation_size];
  @_bits steps;STATE_FIELD
} @_controller;

/* Call it before the first step, with the robot near its start pose. */
static inline void @_reset(@_controller* c) {
  for (int i = 0; i < (int)(sizeof c->numbers / sizeof(float)); ++i) c->numbers[i] = @_first_numbers[i];
  for (int i = 0; i < @_observation_size; ++i) c->observation[i] = 0.0f;
  c->steps = 0;RESET_STATE
}

/* Call it every @_control_period[0] seconds. `sensors` has @_sensor_size raw values, in the order
 * of `sensors` above. It returns 0, or 1 if a number is NaN or infinite. The controller is then
 * left as it was, position servos hold their last targets, and other controls are 0. */
static inline int @_step(@_controller* c, const float* sensors, float* controls) {
  @_controller next = *c;
  float* const m = next.numbers;
FORMULAS  if (!@_is_finite(sensors, @_sensor_size) || @_act(next.observation, STATE_ARGUMENTm + ACTION) != 0) {
    @_hold(c->numbers + TARGET, controls);
    return 1;
  }
  @_controls(m + ACTION, m + TARGET);
  for (int i = 0; i < @_action_size; ++i) controls[i] = m[TARGET + i];
  ++next.steps;
  *c = next;
  return 0;
}
)";

// In JSON's strings these escapes mean the same, and in C they end no comment and form no trigraph.
std::string comment_of(const Json& interface) {
  std::string text;
  for (const auto& [key, part] : interface.items()) {
    if (key == "start_qpos" || !part.is_structured()) {
      text += concat(" * ", key, ": ", part.dump(), '\n');
      continue;
    }
    for (const auto& [name, item] : part.items())
      text += concat(" * ", key, '[', name, "]: ", item.dump(-1, ' ', true), '\n');
  }
  for (const auto& [plain, escaped] : {std::pair{"*/", R"(*\u002f)"},
                                       {"/*", R"(\u002f*)"},
                                       {"?", R"(\u003f)"},
                                       {"@", R"(\u0040)"}})
    text = replace_all(text, plain, escaped);
  return concat("\n/* The robot's interface. An input's history comes newest first.\n", text,
                " */\n");
}

std::string constants_of(const Json& interface) {
  std::string text;
  int64_t sensors = 0;
  std::set<std::string> taken;
  for (const std::string kind : {"input", "sensor"}) {
    for (const Json& entry : interface[kind + 's']) {
      std::string name = c_identifier(concat(kind, '_', entry["name"].get<std::string>()));
      while (!taken.insert(name).second) name += '_';
      for (const char* const field : {"start", "size", "history"}) {
        if (entry.contains(field))
          text += concat("  @_", name, '_', field, " = ", entry[field].dump(), ",\n");
      }
      if (kind == "sensor") sensors += entry["size"].get<int64_t>();
    }
  }
  return concat("enum {\n", text, "  @_sensor_size = ", sensors, "\n};\n");
}

std::string control_tables(const Robot& robot) {
  const std::vector<Control>& controls = robot.options().controls;
  const auto table = [&](const char* name, const auto& value_of) {
    std::vector<double> values(controls.size());
    std::ranges::transform(controls, values.begin(), value_of);
    return c_table(concat("control_", name), values);
  };
  const mjModel& model = robot.model();
  const auto is_position = [&](const Control& it) {
    const int64_t input = &it - controls.data() - model.actuator_ctrladr[it.actuator];
    return position_servo(model, it.actuator) && input < model.actuator_outnum[it.actuator];
  };
  return c_table("control_period", std::vector{robot.step_seconds()}) +
         table("offset", &Control::rest) +
         table("scale", [](const Control& it) { return it.share * it.reach; }) +
         table("low", [](const Control& it) { return it.range.low; }) +
         table("high", [](const Control& it) { return it.range.high; }) +
         table("is_delta", &Control::is_change) + table("is_position", is_position);
}

// The statements that fill in the formulas' inputs.
std::string read_inputs(const Robot& robot, const FormulaCode& code) {
  const Signals& signals = robot.options().signals;
  std::string text =
      concat("  m[", code.place_of(signals.time), "] = (float)next.steps * @_control_period[0];\n");
  size_t start = 0;
  for (const auto& [name, slot, reading] : sensors_of(robot)) {
    for (size_t i = 0; i < slot.size; ++i) {
      const bool has_offset = reading != nullptr && !reading->offsets.empty();
      text += concat("  m[", code.place_of(slot) + i, "] = sensors[", start++, ']',
                     has_offset ? " - " + c_float(reading->offsets[i]) : "", ";\n");
    }
  }
  // Read from the places themselves, these give where each of their numbers comes from.
  std::vector<double> actions;
  std::vector<double> targets;
  for (size_t i = 0; i < signals.action.size; ++i) {
    actions.push_back(static_cast<double>(code.place_of(signals.action) + i));
    targets.push_back(static_cast<double>(code.place_of(signals.target) + i));
  }
  for (const auto& [reading, slot] : signals.readings) {
    if (reading.source > Reading::Source::kTarget) continue;
    std::vector<double> places(slot.size);
    reading.read(robot.model(), robot.data(), actions, targets, places);
    for (size_t i = 0; i < slot.size; ++i)
      text += concat("  m[", code.place_of(slot) + i, "] = m[", places[i], "];\n");
  }
  return text;
}

std::string fill_observation(const Robot& robot, const FormulaCode& code) {
  std::string text;
  size_t start = 0;
  for (const Observation* entry : robot.policy_view().entries()) {
    text += concat("  @_push(m + ", code.place_of(entry->quantity.slot), ", ",
                   entry->quantity.slot.size, ", ", entry->history, ", ", c_float(entry->clip.low),
                   ", ", c_float(entry->clip.high), ", m[",
                   code.place_of(robot.options().signals.program.started()),
                   "] == 0.0f, next.observation + ", start, ");\n");
    start += entry->size();
  }
  return text;
}

}  // namespace

std::string controller_code(const Robot& robot, bool has_state) {
  const Signals& signals = robot.options().signals;
  FormulaCode code(signals.program, observation_formulas(robot));
  for (const Slot slot : {signals.action, signals.target, signals.time, signals.healthy})
    code.keep(slot);
  for (const Sensor& sensor : sensors_of(robot)) code.keep(sensor.slot);
  for (const auto& [reading, slot] : signals.readings) {
    if (reading.source <= Reading::Source::kTarget) code.keep(slot);
  }
  std::vector<double> first = code.initial_memory();
  first[code.place_of(signals.healthy)] = 1;
  for (size_t i = 0; i < signals.target.size; ++i)
    first[code.place_of(signals.target) + i] = robot.options().controls[i].at(0);

  const auto with_state = [&](const char* text) { return std::string(has_state ? text : ""); };
  std::string step(kStep);
  for (const auto& [word, text] : std::vector<std::pair<const char*, std::string>>{
           {"STATE_FIELD", with_state("\n  float state[@_state_size];")},
           {"RESET_STATE",
            with_state("\n  for (int i = 0; i < @_state_size; ++i) c->state[i] = 0.0f;")},
           {"STATE_ARGUMENT", with_state("next.state, ")},
           {"ACTION", concat(code.place_of(signals.action))},
           {"TARGET", concat(code.place_of(signals.target))},
           {"FORMULAS", concat(read_inputs(robot, code), code.run(), fill_observation(robot, code),
                               code.remember())}})
    step = replace_all(step, word, text);
  const Json interface = Json::parse(describe_interface(robot));
  return concat(comment_of(interface), constants_of(interface), control_tables(robot),
                c_table("first_numbers", first), code.declarations(), kControls, step);
}

}  // namespace keel
