#include <keel/experiments/assembly.h>

#include <ATen/CPUGeneratorImpl.h>

#include <keel/core/errors.h>
#include <keel/core/platform/machine.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/envs/checker.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/envs/task.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/samplers/calibration.h>
#include <keel/simulators/tensor_collector.h>
#include <keel/tensors/device.h>
#include <keel/tensors/replay.h>

namespace keel {
namespace {

int thread_count(const Config& config, const Collectives& ranks) {
  if (config.run().threads > 0) return config.run().threads;
  const double own_cores = static_cast<double>(allowed_cpus().size()) / ranks.ranks_sharing_cores();
  return static_cast<int>(std::max(1.0, std::min(own_cores, cpu_quota() / ranks.local_size())));
}

Context make_context(const Config& config, ThreadPool& pool, Collectives& ranks, int64_t rows,
                     bool is_new) {
  const MemoryProbe counts_from_here(c10::kCPU);
  const auto seed = static_cast<uint64_t>(config.run().seed);
  // For users' parts that start from at::randn: all ranks and all repeats must start alike.
  at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(seed);

  const Spaces spaces = spaces_of(config.task());
  if (const auto problems = check_spaces(spaces); !problems.empty()) {
    throw InputError(concat(config.resolved().find("env.name")->text, ": ", join(problems, "; ")));
  }
  Context context{spaces, open_device(config.run().device, ranks.local_rank()), pool, ranks, seed,
                  rows};
  if (is_new && !spaces.channels.images.empty())
    context.image_scalings = calibrate_images(config.task(), seed);
  if (is_new && config.run().cuda_graphs && !context.device.is_cpu()) {
    if (ranks.size() > 1)
      throw InputError(
          "cuda_graphs is true, but a graph cannot hold MPI's sums; set it to false, or use one "
          "rank");
    context.captures = std::make_shared<Captures>(context.device);
  }
  return context;
}

// Ranks that differ would average the gradients of different networks, or wait for each other.
void require_same_config(const Config& config, Collectives& ranks) {
  Setting own = config.resolved();
  own.erase("threads");
  if (has_model(own)) own.erase("env.model");  // Its checksum is compared.
  own.set("device",
          Setting::of(lowercase(config.run().device.substr(0, config.run().device.find(':')))));
  const std::vector<std::string> all = ranks.gather(to_yaml(own));
  std::string fault;
  for (size_t rank = 1; rank < all.size() && fault.empty(); ++rank) {
    const auto changes = differences(parse_yaml(all[rank], ""), parse_yaml(all[0], ""));
    if (changes.empty()) continue;
    fault = concat("on rank ", rank, ", ", changes.front().describe("rank 0"),
                   "; all ranks need the same config");
  }
  fault = ranks.broadcast(fault);
  if (!fault.empty()) throw InputError(fault);
}

// Also refuses, before anything large is allocated, a batch that cannot be shared out or held.
BatchHeader batch_header(const Config& config, Collectives* world) {
  if (world != nullptr && world->size() > 1) require_same_config(config, *world);
  const Collectives alone;
  return Sampler::header(config.run().sampler, config.task(), world != nullptr ? *world : alone);
}

BatchHeader with_memory_of(const Policy& policy, BatchHeader header) {
  header.memory_size = policy.memory_size();
  return header;
}

}  // namespace

ActingAssembly::ActingAssembly(const Config& config, Collectives* world,
                               std::optional<int64_t> batch_rows)
    : ranks(world != nullptr ? *world : alone),
      pool(thread_count(config, ranks)),
      context(make_context(config, pool, ranks, batch_rows.value_or(1), batch_rows.has_value())),
      policy(config.make_policy_(context)),
      evaluator(config.task(), context.seed, pool, ranks) {
  if (!policy->parameters().defined()) {
    throw InputError("the policy has no parameters; call set_parameters in its constructor");
  }
  actor = policy->actor();
}

TrainingAssembly::TrainingAssembly(const Config& config, Collectives* world)
    : TrainingAssembly(config, world, batch_header(config, world)) {}

TrainingAssembly::TrainingAssembly(const Config& config, Collectives* world,
                                   const BatchHeader& header)
    : ActingAssembly(config, world, header.rows),
      batch(with_memory_of(*policy, header), context.spaces, context.device),
      sampler(config.run().sampler, config.task(), context.spaces, batch.host, context.seed, pool,
              ranks, [&](RunStatistics& statistics) {
                return make_tensor_collector(config.task(), config.run().sampler, *policy, context,
                                             batch, statistics);
              }) {
  if (context.captures) context.captures->batch = batch.rewards;
  const auto critic = [this, make = config.make_value_function_](const std::string& name,
                                                                 int64_t heads) -> ValueFunction* {
    const auto known = std::ranges::find(critics, name, &Critic::name);
    if (known != critics.end()) return &known->function();
    if (algorithm)
      throw Error(
          concat("ask for the critic named '", name, "' in the algorithm's constructor first"));
    ValueFunction& made =
        critics.emplace_back(make, context, name, batch.critic_observation_size, heads, &batch)
            .function();
    if (made.heads() == heads) return &made;
    critics.pop_back();
    return nullptr;
  };
  const auto further_critic = [critic](const std::string& name) -> ValueFunction& {
    if (name.empty()) throw InputError("a further critic needs a name");
    return *critic(name, 1);
  };
  const auto shared_critic = [critic](const std::vector<std::string>& names) {
    return critic(join(names, "+"), std::ssize(names));
  };
  algorithm =
      config.make_algorithm_({*policy, *critic("", 1), context, further_critic, shared_critic});
  // Made later, its environments would count as growth. But a second simulator may be costly or
  // impossible to make, so a run that never evaluates does without.
  if (config.task().make || config.run().evaluate_every > 0) evaluator.prepare();
}

Metrics TrainingAssembly::collect() {
  Metrics episodes = sampler.collect(*actor);
  batch.upload();
  for (const Critic& critic : critics) critic.begin_batch();
  return episodes;
}

void TrainingAssembly::accept_batch() {
  if (const auto drift = sampler.statistics.accept(); !drift.empty()) policy->cancel_drift(drift);
  policy->observe(batch.states);
  for (const Critic& critic : critics) critic.function().observe(batch.states);
  actor = policy->actor();
}

Arrays TrainingAssembly::own_state() {
  return State::save([this](const State& state) {
    sampler.visit_environments(state.scope("sampler"));
    visit_critics_memory(state);
    if (!generator.is_at(first_generator))
      generator.visit(state.scope(concat("generator", ranks.rank())));
  });
}

void TrainingAssembly::load_generator(const Arrays& arrays) {
  const std::string scope = concat("generator", ranks.rank());
  generator = first_generator;
  if (arrays.contains(scope + "/words"))
    State::load(arrays, [&](const State& state) { generator.visit(state.scope(scope)); });
}

void TrainingAssembly::warn_of_lost_state(const std::string& task) const {
  if (!sampler.restores_episodes()) {
    warn(task +
         " cannot save its state, so its episodes start again, and the run goes on from the same "
         "weights but not bit for bit");
  }
  const auto check = [](const char* name, auto& part) {
    if (!State::is_undeclared([&](const State& state) { part.visit(state); })) return;
    warn(concat("the ", name,
                " has no `visit`, so any state of its own starts afresh. If it has none, say so "
                "with an empty `visit`"));
  };
  check("algorithm", *algorithm);
  check("value function", critics.front().function());
}

void TrainingAssembly::visit_critics_memory(const State& state) {
  for (const Critic& critic : critics) {
    if (critic.memory() == nullptr) continue;
    if (sampler.restores_episodes()) {
      critic.memory()->visit(state.scope(critic.scope()));
    } else if (state.loading()) {
      critic.memory()->forget();
    }
  }
}

void TrainingAssembly::visit(const State& state) {
  policy->visit(state.scope("policy"));
  for (const Critic& critic : critics) critic.function().visit(state.scope(critic.scope()));
  algorithm->visit(state.scope("algo"));
  sampler.visit(state.scope("sampler"));
  visit_critics_memory(state);
  if (state.loading()) actor = policy->actor();
}

}  // namespace keel
