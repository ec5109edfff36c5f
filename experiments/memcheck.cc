#include <c10/core/DeviceGuard.h>

#include <keel/experiments/assembly.h>
#include <keel/experiments/run/alarm.h>
#include <keel/experiments/trainer.h>
#include <keel/tensors/transfer.h>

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
    episode.step(action);
  };
  const Batch& batch = assembly.sampler.batch();
  const auto states = [&] {
    return States{upload(batch.observations, context.device).view({batch.rows, -1}),
                  upload(batch.times, context.device),
                  batch.critic_observations.empty()
                      ? Tensor()
                      : upload(batch.critic_observations, context.device).view({batch.rows, -1})};
  };
  const auto use_policy = [&] {
    const std::span observation = std::span(batch.observations).first(batch.observation_size);
    assembly.policy->actor()->act(observation, &episode.random(), action);
    static_cast<void>(
        assembly.policy->evaluate(assembly.policy->parameters(), states().observations));
    static_cast<void>(assembly.policy->gradient(
        states().observations, [](const Distribution& each) { return each.entropy().mean(); }));
  };
  const auto sample = [&] { assembly.sampler.collect(*assembly.actor); };
  const auto fit_values = [&] {
    static_cast<void>(assembly.critics.front().function().predict(states()));
    assembly.critics.front().function().fit(states(), upload(batch.rewards, context.device), 0);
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
