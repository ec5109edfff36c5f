#include <keel/envs/robot/robot_controls.h>

#include <algorithm>

#include <keel/core/text.h>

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

}  // namespace

double Control::at(double scaled_action) const {
  return std::clamp(rest + scaled_action * (range.high - range.low) / 2, range.low, range.high);
}

std::vector<Control> controls_of(const mjModel& model, int keyframe) {
  std::vector<Control> controls;
  for (int id = 0; id < model.nactuator; ++id) {
    const char* const name = mj_id2name(&model, mjOBJ_ACTUATOR, id);
    const std::string actuator =
        concat("actuator ", name != nullptr ? name : concat("number ", id));
    for (int input = 0; input < model.actuator_ctrlnum[id]; ++input) {
      const int64_t i = model.actuator_ctrladr[id] + input;
      const Interval range{model.actuator_ctrlrange[2 * i], model.actuator_ctrlrange[2 * i + 1]};
      controls.push_back(
          {model.actuator_ctrlnum[id] > 1 ? concat("input ", input + 1, " of ", actuator)
                                          : actuator,
           model.actuator_ctrllimited[i] != 0, range,
           keyframe < 0 ? (range.low + range.high) / 2 : model.key_ctrl[keyframe * model.nu + i]});
    }
  }
  return controls;
}

std::string unlimited_controls(const std::vector<Control>& controls) {
  const auto describe = [](const Control& control) {
    return control.limited ? "" : control.name + " has no control range";
  };
  return list_faults(
      controls, describe,
      R"(give it ctrlrange="low high", and a further input its velrange or ffrange)");
}

std::string controls_resting_outside(const std::vector<Control>& controls) {
  const auto describe = [](const Control& control) {
    if (!control.limited || control.range.contains(control.rest)) return std::string();
    return concat(control.name, " rests at ", control.rest, ", outside ",
                  range_text(control.range.low, control.range.high));
  };
  return list_faults(controls, describe, "give the <key> a ctrl that holds its pose");
}

std::string one_sided_controls(const std::vector<Control>& controls, double action_scale) {
  const auto describe = [&](const Control& control) {
    const auto [low, high] = control.range;
    const bool at_an_end = std::min(control.rest - low, high - control.rest) < (high - low) / 20;
    if (!at_an_end || (control.at(-action_scale) == low && control.at(action_scale) == high))
      return std::string();
    return concat(control.name, " rests at an end of its control range ", range_text(low, high),
                  " and actions reach only ",
                  range_text(control.at(-action_scale), control.at(action_scale)));
  };
  return list_faults(
      controls, describe,
      "to reach it all, set action_scale: 2, or move the <key>'s ctrl to the middle");
}

}  // namespace keel
