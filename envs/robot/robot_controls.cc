#include <keel/envs/robot/robot_controls.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include <keel/core/text.h>
#include <keel/envs/robot/objects.h>

namespace keel {
namespace {

// `describe` gives nothing for a control that has no fault.
template <typename Describe>
std::string list_faults(const std::vector<Control>& controls, const Describe& describe,
                        const char* advice) {
  std::vector<std::string> faults(controls.size());
  std::ranges::transform(controls, faults.begin(), describe);
  std::erase(faults, "");
  return faults.empty() ? "" : concat(join(faults), "; ", advice);
}

std::string range_text(double low, double high) { return concat('[', low, ", ", high, ']'); }

void read_mapping(OptionReader& reader, const std::vector<Control*>& controls) {
  if (reader.has("scale")) {
    double scale = 0;
    reader.add("scale", scale, "How far an action of 1 moves the control", above(0));
    for (Control* control : controls) {
      if (!std::exchange(control->limited, true)) control->range = {};
      control->reach = scale;
    }
  }
  if (reader.has("range")) {
    std::string word;
    reader.add("range", word, "Actions from -1 to 1 span the control range", {"full"});
    if (reader.has("scale")) reader.refuse("range", "give either this or a scale");
    for (Control* control : controls) {
      const auto [low, high] = control->range;
      if (!control->limited || std::isinf(high))
        reader.refuse("range", control->name + " has no control range; give a scale instead");
      control->rest = (low + high) / 2;
      control->reach = (high - low) / 2;
    }
  }
  if (!reader.has("scale") && !reader.has("range")) return;
  for (Control* control : controls) {
    control->share = 1;
    control->is_scaled = true;
  }
}

Interval read_delay(OptionReader& reader, double timestep, double step_seconds, Revision revision) {
  std::vector<Interval> seconds;
  reader.add("delay", seconds, "Seconds until an action takes effect");
  if (seconds.size() != 1 || seconds[0].low < 0 || seconds[0].high > kLongestDelay * step_seconds) {
    reader.refuse(
        "delay",
        concat("it must be seconds, or [low, high] of them, from 0 to the limit of ", kLongestDelay,
               " actions, ", format_fixed(kLongestDelay * step_seconds, 3), " s"));
  }
  const double longest = seconds[0].high;
  if (longest > 0 && std::llround(longest / timestep) == 0 && revision != Revision::kFirst) {
    reader.refuse("delay", concat("that rounds to no physics step of ", timestep,
                                  " s; set a shorter `timestep`, or a longer delay"));
  }
  return seconds[0];
}

}  // namespace

double Control::after(double last, double action) const {
  return std::clamp((is_change ? last : rest) + share * action * reach, range.low, range.high);
}

std::optional<Servo> position_servo(const mjModel& model, int actuator) {
  const int type = model.actuator_gaintype[actuator];
  const int controls = model.actuator_ctrlnum[actuator];
  if (controls == 0 || model.actuator_dyntype[actuator] == mjDYN_INTEGRATOR) return std::nullopt;
  if (const int instance = model.actuator_plugin[actuator]; instance >= 0) {
    const std::string_view plugin = mjp_getPluginAtSlot(model.plugin[instance])->name;
    return plugin == "mujoco.pid" ? std::optional(Servo()) : std::nullopt;
  }
  if (type == mjGAIN_PID || type == mjGAIN_DCMOTOR || type == mjGAIN_SO3) {
    const bool takes_length = type == mjGAIN_SO3
                                  ? controls == model.actuator_outnum[actuator]
                                  : (model.actuator_ctrlspec[actuator] & mjINPUT_POS) != 0;
    return takes_length ? std::optional(Servo()) : std::nullopt;
  }
  const double gain = model.actuator_gainprm[actuator * mjNGAIN];
  const mjtNum* const bias = model.actuator_biasprm + actuator * mjNBIAS;
  if (type != mjGAIN_FIXED || model.actuator_biastype[actuator] != mjBIAS_AFFINE || bias[1] >= 0 ||
      gain == 0)
    return std::nullopt;
  return Servo{-bias[0] / gain, -bias[1] / gain};
}

std::vector<Control> controls_of(const mjModel& model, int keyframe, double action_scale) {
  std::vector<Control> controls;
  for (int id = 0; id < model.nactuator; ++id) {
    const std::string name = name_of(model, mjOBJ_ACTUATOR, id);
    const std::string actuator = concat("actuator ", name.empty() ? concat("number ", id) : name);
    for (int input = 0; input < model.actuator_ctrlnum[id]; ++input) {
      const int64_t i = model.actuator_ctrladr[id] + input;
      const Interval range{model.actuator_ctrlrange[2 * i], model.actuator_ctrlrange[2 * i + 1]};
      controls.push_back({.name = model.actuator_ctrlnum[id] > 1
                                      ? concat("input ", input + 1, " of ", actuator)
                                      : actuator,
                          .actuator = id,
                          .limited = model.actuator_ctrllimited[i] != 0,
                          .range = range,
                          .rest = keyframe < 0 ? (range.low + range.high) / 2
                                               : model.key_ctrl[keyframe * model.nu + i],
                          .reach = (range.high - range.low) / 2,
                          .share = action_scale});
    }
  }
  return controls;
}

void read_actions(OptionReader& reader, const mjModel* model, double step_seconds,
                  Revision revision, std::vector<Control>& controls) {
  int entries = 0;
  reader.list(
      "actions", "The scale, clip and delay of the actuators that each entry names",
      [&](OptionReader& entry) {
        const std::vector<int> ids = read_objects(entry, "of", *model, mjOBJ_ACTUATOR);
        std::vector<Control*> named;
        for (Control& control : controls) {
          if (std::ranges::count(ids, control.actuator) > 0) named.push_back(&control);
        }
        read_mapping(entry, named);
        if (double clip = 0; entry.has("clip")) {
          entry.add("clip", clip, "Actions are clipped to plus or minus this", above(0, 1e6));
          for (Control* control : named) control->clip = clip;
        }
        if (bool is_change = false; entry.has("delta")) {
          entry.add("delta", is_change, "Each action is added to the last target");
          for (Control* control : named) control->is_change = is_change;
        }
        if (entry.has("delay")) {
          const Interval delay = read_delay(entry, model->opt.timestep, step_seconds, revision);
          for (Control* control : named) {
            control->delay = delay;
            control->entry = entries;
          }
        }
        ++entries;
      });
}

std::string unlimited_controls(const std::vector<Control>& controls) {
  const auto describe = [](const Control& control) {
    return control.limited ? "" : control.name + " has no control range";
  };
  return list_faults(
      controls, describe,
      R"(give it ctrlrange="low high" in MJCF, and a further input its velrange or ffrange; or in any model, add actions: [{of: NAME, scale: X}])");
}

std::string controls_resting_outside(const std::vector<Control>& controls) {
  const auto describe = [](const Control& control) {
    if (!control.limited || control.range.contains(control.rest)) return std::string();
    return concat(control.name, " rests at ", control.rest, ", outside ",
                  range_text(control.range.low, control.range.high));
  };
  return list_faults(
      controls, describe,
      "set the joints in `pose` to positions that it can hold, or change a keyframe's ctrl");
}

std::string one_sided_controls(const std::vector<Control>& controls) {
  const auto describe = [](const Control& control) {
    const auto [low, high] = control.range;
    const bool at_an_end = std::min(control.rest - low, high - control.rest) < (high - low) / 20;
    if (!at_an_end || control.is_scaled || control.is_change ||
        (control.at(-control.clip) == low && control.at(control.clip) == high))
      return std::string();
    return concat(control.name, " rests at an end of its control range ", range_text(low, high),
                  " and actions reach only ",
                  range_text(control.at(-control.clip), control.at(control.clip)));
  };
  return list_faults(
      controls, describe,
      "to reach it all, set action_scale: 2, or start nearer the middle with `pose`");
}

}  // namespace keel
