#pragma once

#include <keel/envs/task.h>
#include <keel/samplers/evaluator.h>
#include <keel/samplers/sampler.h>

#include "support/fixtures.h"

namespace keel {

inline SamplerOptions raw(int envs, int64_t steps) {
  return {.envs = envs,
          .batch_steps = steps,
          .normalize_observations = false,
          .normalize_rewards = false,
          .stagger_episodes = false};
}

template <typename Value>
std::vector<Value> copy_of(std::span<Value> field) {
  return {field.begin(), field.end()};
}

struct Sampling {
  Sampling(const Task& task, const SamplerOptions& options, int threads = 2, uint64_t seed = 1)
      : pool(threads),
        batch(Sampler::header(options, task, ranks), spaces_of(task),
              [this](size_t bytes) {
                memory.resize(bytes);
                return memory.data();
              }),
        sampler(options, task, spaces_of(task), batch, seed, pool, ranks),
        evaluator(task, seed, pool, ranks) {}

  const HostBatch& collect(const Actor& actor = FixedActor(0)) {
    metrics = sampler.collect(actor);
    return batch;
  }
  Evaluation evaluate(int64_t episodes) {
    return evaluator.run(FixedActor(0, 1), sampler.statistics.observations, {episodes, true},
                         sampler.statistics.episode_length());
  }

  ThreadPool pool;
  Collectives ranks;
  std::vector<std::byte> memory;
  HostBatch batch;
  Sampler sampler;
  Evaluator evaluator;
  Metrics metrics;
};

}  // namespace keel
