#include <keel/envs/task.h>

#include <algorithm>
#include <cmath>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/checked_vector.h>

namespace keel {
namespace {

// `names` is empty for a list whose values go by their index.
std::string list_fault(const char* list, const char* prefix, const std::vector<std::string>& names,
                       int64_t size, const std::vector<double>& values) {
  if (std::ssize(values) != size) {
    return concat("it gave ", counted(std::ssize(values), "value"), " in `", list,
                  "`, but declares ", size, names.empty() ? "" : concat(": ", join(names)));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (std::isfinite(values[i])) continue;
    return concat(names.empty() ? concat(list, '[', i, ']') : prefix + names[i], " is ", values[i],
                  ", which is not finite");
  }
  return {};
}

}  // namespace

std::unique_ptr<Environment> make_environment(const Task& task) {
  if (!task.make && task.make_vector) return std::make_unique<SingleEnvironment>(task);
  if (task.make_tensor_simulator) {
    throw InputError(
        task.name +
        " is a tensor simulator, of which Keel cannot make a second. Score a policy on it with "
        "keel.evaluate in Python, and train with evaluation.every at 0");
  }
  if (!task.make)
    throw InputError(concat(task.name, ": the task has neither `make` nor `make_vector`"));
  std::unique_ptr<Environment> environment = task.make();
  if (task.spaces) require_stated_spaces(task, environment->spaces());
  return environment;
}

Spaces spaces_of(const Task& task) {
  return task.spaces ? *task.spaces : make_environment(task)->spaces();
}

void require_stated_spaces(const Task& task, const Spaces& actual) {
  const auto describe = [](const Spaces& spaces) {
    return concat(counted(spaces.observation.size(), "observation"), ", ",
                  counted(spaces.action.size(), "action"), ", ", counted(spaces.choices, "choice"),
                  ", ", spaces.channels.critic_observation_size, " observations for the critic, ",
                  spaces.channels.image_bytes(), " bytes of images, ",
                  spaces.channels.action_mask ? "a" : "no", " mask and the channels [",
                  join(spaces.channels.columns()), ']');
  };
  if (!task.spaces || describe(*task.spaces) == describe(actual)) return;
  throw InputError(concat(task.name, ": the task states ", describe(*task.spaces),
                          ", but its instance has ", describe(actual)));
}

void read_channels(const Environment& environment, const Channels& channels, bool after_reset,
                   ChannelValues& values) {
  values.costs.clear();
  values.info.clear();
  values.critic_observation.clear();
  values.images.clear();
  values.action_mask.clear();
  const bool describes_state =
      channels.critic_observation_size > 0 || !channels.images.empty() || channels.action_mask;
  if (!after_reset || describes_state) environment.report_channels(values);
}

std::string channel_fault(const Channels& channels, const ChannelValues& values, bool after_reset) {
  std::string fault = list_fault("critic_observation", "", {}, channels.critic_observation_size,
                                 values.critic_observation);
  if (std::ssize(values.images) != channels.image_bytes()) {
    return concat("it gave ", counted(std::ssize(values.images), "byte"),
                  " in `images`, but declares ", channels.image_bytes());
  }
  if (!channels.action_mask && !values.action_mask.empty())
    return "it gave an `action_mask`, but its spaces declare none";
  if (after_reset || !fault.empty()) return fault;
  fault = list_fault("costs", "cost/", channels.costs, std::ssize(channels.costs), values.costs);
  return fault.empty()
             ? list_fault("info", "info/", channels.info, std::ssize(channels.info), values.info)
             : fault;
}

}  // namespace keel
