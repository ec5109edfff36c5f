#include <keel/experiments/registry.h>

#include <keel/algos/npg.h>
#include <keel/algos/ppo.h>
#include <keel/algos/trpo.h>
#include <keel/algos/vpg.h>
#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/tasks.h>
#include <keel/policies/mlp_policy.h>
#include <keel/value_functions/linear_baseline.h>
#include <keel/value_functions/mlp_value_function.h>
#include <keel/value_functions/zero_baseline.h>

namespace keel {

Registry::Registry() {
  add_algorithm<Trpo>("trpo", "Trust region policy optimisation");
  add_algorithm<Vpg>("vpg", "Vanilla policy gradient");
  add_algorithm<Npg>("npg", "Natural policy gradient");
  add_algorithm<Ppo>("ppo", "Proximal policy optimisation, clipped");
  add_policy<MlpPolicy>("mlp", "A network with a Gaussian or categorical output");
  add_value_function<MlpValueFunction>("mlp", "A network fitted by Adam");
  add_value_function<LinearBaseline>("linear", "Ridge regression on fixed features");
  add_value_function<ZeroBaseline>("zero", "No baseline; gae_lambda is then 1");
  for (const BuiltinTask& task : builtin_tasks()) {
    add_task(task.name, task.help, task.max_episode_steps, task.read);
    tasks_.back().implied_by = task.implied_by;
  }
}

void Registry::require_distinct(const std::string& name, const std::string& other) {
  if (lowercase(name) == lowercase(other)) {
    throw InputError(concat("cannot register ", name, ": there is already a ", other));
  }
}

void Registry::add_task(const std::string& name, const std::string& help, int64_t max_episode_steps,
                        const std::function<Maker<Environment>(OptionReader&)>& read_options) {
  insert(tasks_, {name, help, [=](OptionReader& reader) {
                    Task task{{}, max_episode_steps, name};
                    reader.add("max_episode_steps", task.max_episode_steps,
                               "An episode is cut after this many steps", at_least(1));
                    task.make = read_options(reader);
                    return task;
                  }});
}

}  // namespace keel
