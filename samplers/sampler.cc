#include <keel/samplers/sampler.h>

#include <algorithm>

#include <keel/core/platform/machine.h>
#include <keel/core/text.h>
#include <keel/envs/task.h>
#include <keel/samplers/calibration.h>

namespace keel {
namespace {

int64_t time_limit(const SamplerOptions& options, const Task& task) {
  return options.episode_steps > 0 ? std::min(task.max_episode_steps, options.episode_steps)
                                   : task.max_episode_steps;
}

}  // namespace

BatchHeader Sampler::header(const SamplerOptions& options, const Task& task,
                            const Collectives& ranks) {
  const int64_t envs = ranks.share(options.envs, "sampler.envs");
  const int64_t rows = options.batch_steps / ranks.size();
  const Spaces spaces = spaces_of(task);
  const int64_t observed = spaces.observation.size() + options.critic_width(spaces);
  const auto floats =
      static_cast<double>(observed + spaces.action.size() + std::ssize(spaces.channels.costs) + 3);
  const double row_bytes = 4 * floats + static_cast<double>(spaces.channels.image_bytes());
  // What a small MuJoCo model touches. A tensor simulator has its memory already.
  const double environment_bytes = task.make_tensor_simulator ? 0 : 256e3;
  require_memory(
      row_bytes * static_cast<double>(rows) + environment_bytes * static_cast<double>(envs),
      concat("sampler.batch_steps of ", with_commas(options.batch_steps), " with sampler.envs of ",
             with_commas(options.envs)));
  return {.rows = rows,
          .rows_per_environment = rows / envs,
          .first_environment = ranks.rank() * envs,
          .time_limit = time_limit(options, task),
          .critic_observation_size = options.critic_width(spaces)};
}

Sampler::Sampler(const SamplerOptions& options, const Task& task, const Spaces& spaces,
                 HostBatch& batch, uint64_t seed, ThreadPool& pool, Collectives& ranks,
                 const MakeCollector& own_collector)
    : statistics(options, spaces, batch, ranks) {
  if (task.make_tensor_simulator) {
    collector_ = own_collector(statistics);
    return;
  }
  Task trained = task;
  trained.max_episode_steps = batch.time_limit;
  trained.spaces = spaces;  // Every instance must have these, since the batch is sized by them.
  const bool has_numbers = spaces.observation.size() + batch.critic_observation_size > 0;
  if (has_numbers && (options.normalizes_for_policy() || options.normalizes_for_critic()))
    calibrate_normalizers(trained, seed, options.batch_steps, statistics);
  BatchRecorder recorder(options, spaces, batch, statistics, ranks);
  collector_ = task.make_vector ? make_lockstep_collector(trained, seed, std::move(recorder))
                                : make_threaded_collector(trained, seed, std::move(recorder), pool);
}

void Sampler::visit(const State& state) {
  statistics.visit(state);
  visit_environments(state);
}

}  // namespace keel
