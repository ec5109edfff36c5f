#include <c10/core/DeviceGuard.h>

#include <keel/experiments/assembly.h>
#include <keel/experiments/run/alarm.h>
#include <keel/experiments/trainer.h>

namespace keel {

LeakReport memcheck(const Config& config, const LeakOptions& options) {
  Trainer trainer(traced_config(config));
  TrainingAssembly& assembly = *trainer.assembly_;
  const GuestScope guest;
  const Context& context = assembly.context;
  const c10::DeviceGuard on_this_device(context.device);

  EnvironmentRunner episode(config.task(), Random(context.seed, "memcheck"));
  std::vector<float> action(context.spaces.action.size());
  const auto step_environment = [&] {
    episode.reset();
    episode.step_randomly();
  };
  const Batch& batch = assembly.batch;
  if (context.spaces.channels.action_mask) assembly.collect();  // Blank masks allow nothing.
  const auto use_policy = [&] {
    const std::span observation = batch.host.observations.first(batch.observation_size);
    Random* const noise = &episode.random();
    std::vector<float> memory(batch.memory_size);
    assembly.policy->actor()->act_on_rows({observation, episode.episode().images(), {}, memory},
                                          {&noise, 1}, action);
    static_cast<void>(assembly.policy->evaluate(assembly.policy->parameters(), batch.states));
    static_cast<void>(assembly.policy->gradient(
        batch.states, [](const Distribution& each) { return each.entropy().mean(); }));
  };
  const auto sample = [&] { assembly.collect(); };
  const auto fit_values = [&] {
    static_cast<void>(assembly.critics.front().function().predict(batch.states));
    assembly.critics.front().function().fit(batch.states, batch.rewards, 0);
  };
  const auto evaluate = [&] { trainer.evaluate(1); };
  return find_leaks({{"environment", step_environment},
                     {"policy", use_policy},
                     {"sampler", sample},
                     {"value_function", fit_values},
                     {"update", [&] { assembly.algorithm->update(batch); }},
                     {"evaluation", evaluate},
                     {"epoch", [&] { trainer.run_epoch(); }}},
                    context.device, options);
}

}  // namespace keel
