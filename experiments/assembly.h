#pragma once

#include <list>

#include <keel/experiments/config.h>
#include <keel/experiments/critic.h>
#include <keel/experiments/diagnosis.h>
#include <keel/samplers/evaluator.h>
#include <keel/samplers/sampler.h>
#include <keel/tensors/guest.h>

// The live parts that a config describes, wired together. Make and use them in a GuestScope.
namespace keel {

/// What acting needs.
struct ActingAssembly {
  /// `world` is null for a single process. There are no `batch_rows` if it will only play stored
  /// weights.
  ActingAssembly(const Config& config, Collectives* world, std::optional<int64_t> batch_rows);

  Collectives alone;
  Collectives& ranks;
  ThreadPool pool;
  Context context;
  std::unique_ptr<Policy> policy;
  /// A snapshot of `policy`, which whoever changes that must renew.
  std::unique_ptr<Actor> actor;
  Evaluator evaluator;
};

/// What training needs.
struct TrainingAssembly : ActingAssembly {
  TrainingAssembly(const Config& config, Collectives* world);
  TrainingAssembly(const Config& config, Collectives* world, const BatchHeader& header);

  /// Overwrites the batch, and returns the episode statistics of all ranks.
  Metrics collect();
  /// After an update: adds the batch to every running statistic, and renews the actor.
  void accept_batch();
  Evaluation evaluate(const Evaluator::Request& request) {
    return evaluator.run(*actor, sampler.statistics.observations, request,
                         sampler.statistics.episode_length());
  }
  void visit(const State& state);
  void visit_critics_memory(const State& state);
  /// The arrays that differ from rank to rank: the environments', and the generator's once used.
  Arrays own_state();
  void load_generator(const Arrays& arrays);
  /// Warns of each part that a checkpoint could not bring back.
  void warn_of_lost_state(const std::string& task) const;

  Batch batch;
  Sampler sampler;
  /// The first is the one that every run has. The algorithm asks for any others.
  std::list<Critic> critics;
  std::unique_ptr<Algorithm> algorithm;
  Diagnosis diagnosis{context.spaces};
  /// For users' parts that draw from LibTorch's generator. It starts from the run's seed.
  GeneratorState generator = GeneratorState::current();
  GeneratorState first_generator = generator;
};

}  // namespace keel
