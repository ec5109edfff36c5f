#pragma once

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

struct Sampling {
  Sampling(const Task& task, const SamplerOptions& options, int threads = 2, uint64_t seed = 1)
      : pool(threads),
        sampler(options, task, seed, pool, ranks),
        evaluator(task, seed, pool, ranks) {}

  const Batch& collect(const Actor& actor = FixedActor(0)) {
    metrics = sampler.collect(actor);
    return sampler.batch();
  }
  Evaluation evaluate(int64_t episodes) {
    return evaluator.run(FixedActor(0, 1), sampler.observation_normalizer(), {episodes, true},
                         sampler.episode_length());
  }

  ThreadPool pool;
  Collectives ranks;
  Sampler sampler;
  Evaluator evaluator;
  Metrics metrics;
};

}  // namespace keel
