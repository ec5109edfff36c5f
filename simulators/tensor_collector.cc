#include <keel/simulators/tensor_collector.h>

#include <ATen/Context.h>
#include <ATen/TensorOperators.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>

#include <numeric>
#include <utility>

#include <keel/simulators/step_ledger.h>
#include <keel/simulators/tensor_normalizer.h>
#include <keel/simulators/tensor_simulator.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

using Observations = TensorSimulator::Observations;

// A batch's steps as the simulator gave them, each with a row for each environment.
struct Steps {
  std::vector<Observations> seen;  // Before each step, after the last, and then any final ones
  std::vector<int64_t> finals{};   // For each step, where in `seen` its time limits lead
  std::vector<Tensor> actions{};
  std::vector<Tensor> figures{};
  std::vector<Tensor> memory{};  // The policy's, before each step
};

Tensor is_sound(const Tensor& rows) { return rows.abs().sum(1) < StepLedger::kLargest; }

Tensor is_sound(const Observations& observations) {
  const Tensor own = is_sound(observations.policy);
  return observations.critic.defined() ? own.logical_and_(is_sound(observations.critic)) : own;
}

Tensor has_ended(const Tensor& figures) {
  return figures.slice(1, StepLedger::kTerminated, StepLedger::kFirstChannel).sum(1) != 0;
}

// Whether an episode goes on after a reward or a cost that is not sound.
Tensor is_spoilt(const Tensor& figures, int64_t costs) {
  return is_sound(figures.slice(1, 0, StepLedger::kFirstChannel + costs))
      .logical_not_()
      .logical_and_(has_ended(figures).logical_not_());
}

Tensor sample(const Distribution& policy, const at::Generator& generator) {
  const Tensor& location = policy.location();
  if (policy.is_gaussian())
    return location.addcmul(at::randn(location.sizes(), generator, location.options()),
                            policy.log_std().exp());
  const Tensor uniform =
      at::rand(location.sizes(), generator, location.options()).clamp_min_(1e-20);
  const Tensor choices = (location - uniform.log_().neg_().log_()).argmax(-1);  // Gumbel's trick
  return choices.view({location.size(0), -1}).to(at::kFloat);
}

class TensorCollector : public Collector {
 public:
  TensorCollector(const Task& task, const SamplerOptions& options, const Policy& policy,
                  const Context& context, Batch& batch, RunStatistics& statistics)
      : policy_(policy),
        context_(context),
        batch_(batch),
        statistics_(statistics),
        staggers_(options.stagger_episodes),
        count_(batch.rows / batch.rows_per_environment),
        simulator_(task.make_tensor_simulator(count_, batch.time_limit)),
        ledger_(context.spaces.channels, batch.host, statistics,
                simulator_->resets_in_next_step()) {
    if (batch.memory_size == 0) return;
    memory_ = batch.rewards.new_zeros({count_, batch.memory_size});
    awaits_reset_ = memory_.new_zeros({count_}, at::kBool);
  }

  Metrics collect(const Actor& actor) override {
    const at::NoGradGuard no_graph;
    // A batch has at least a row per rank, so no two pairs of step count and rank share a sum.
    Random random(context_.seed, "simulator", statistics_.steps() + context_.ranks.rank());
    if (std::exchange(is_stale_, true)) start(random);  // After an error, it starts again.
    const Steps steps = play(actor.units, random);

    RunStatistics::Sums sums{{}, {}, RewardScaler::empty_tally()};
    const StepLedger::Plan plan =
        ledger_.write(download(at::cat(steps.figures)), random, sums.returns);
    gather(steps, plan, sums);
    if (!plan.is_sound) sums.observations[0] = kMissing;
    for (Normalizer::Tally* const tally :
         {&sums.observations, &sums.critic_observations, &sums.returns})
      context_.ranks.sum(*tally);
    Metrics metrics = ledger_.episodes(context_.ranks);
    metrics.set("reward_mean", mean_reward());
    statistics_.end_batch(std::move(sums), metrics);
    current_ = steps.seen[batch_.rows_per_environment];
    is_stale_ = false;
    return metrics.merge(simulator_->take_logs());
  }

  void visit(const State& state) override {
    if (state.loading()) is_stale_ = true;
  }

  [[nodiscard]] bool restores_episodes() const override { return false; }

 private:
  [[nodiscard]] Tensor copy_of(const Tensor& given) const {
    return given.to(at::device(context_.device).dtype(at::kFloat), false, /*copy=*/true);
  }
  [[nodiscard]] Observations copy_of(const Observations& given) const {
    return {copy_of(given.policy), given.critic.defined() ? copy_of(given.critic) : Tensor()};
  }

  void start(Random& random) {
    constexpr int64_t kSeeds = int64_t{1} << 30;
    const TensorSimulator::Start first = simulator_->start(random.below(kSeeds), staggers_);
    current_ = copy_of(first.observations);
    ledger_.start(download(first.ages), download(is_sound(current_)));
    if (!memory_.defined()) return;
    memory_.zero_();
    awaits_reset_.zero_();
  }

  Distribution decide(const Tensor& observations, Steps& steps) {
    if (!memory_.defined()) return policy_.evaluate(policy_.parameters(), {observations});
    steps.memory.push_back(memory_.clone());
    const Decision decision =
        policy_.decide(policy_.parameters(), {.observations = observations, .memory = memory_});
    memory_.copy_(decision.memory.nan_to_num(0, 0, 0));
    return decision.distribution;
  }

  void forget(const Tensor& ended) {
    memory_.masked_fill_(ended.logical_or(awaits_reset_).unsqueeze(1), 0);
    if (simulator_->resets_in_next_step()) awaits_reset_.copy_(ended);
  }

  Steps play(const ActionUnits& units, Random& random) {
    at::Generator generator = at::globalContext().defaultGenerator(context_.device).clone();
    generator.set_current_seed(random.bits());
    const TensorNormalizer normalize(statistics_.observations, context_.device);
    const auto row = [&](const std::vector<double>& values) {
      return upload(values, context_.device).to(at::kFloat);
    };
    const Tensor low = row(context_.spaces.action.low);
    const Tensor high = row(context_.spaces.action.high);
    const Tensor offset = row(units.offset);
    const Tensor scale = row(units.scale);

    Steps steps{{current_}};
    std::vector<Observations> finals;
    for (int64_t t = 0; t < batch_.rows_per_environment; ++t) {
      const Tensor actions = sample(decide(normalize(steps.seen.back().policy), steps), generator);
      const TensorSimulator::Outcome outcome = simulator_->step(
          (units.scale.empty() ? actions : offset.addcmul(actions, scale)).clamp(low, high));
      steps.actions.push_back(actions);
      steps.seen.push_back(copy_of(outcome.next));
      const bool has_finals = outcome.final.policy.defined();
      if (has_finals) finals.push_back(copy_of(outcome.final));
      steps.finals.push_back(has_finals ? batch_.rows_per_environment + std::ssize(finals) : t);

      const Tensor figures = outcome.figures.to(at::device(context_.device).dtype(at::kFloat));
      const Tensor sound = is_sound(steps.seen.back());
      const Tensor flags =
          at::stack({sound, has_finals ? is_sound(finals.back()) : sound.new_ones({count_})}, 1);
      steps.figures.push_back(at::cat({figures, flags.to(at::kFloat)}, 1));
      if (memory_.defined()) forget(has_ended(figures));
      simulator_->abandon(
          is_spoilt(figures, std::ssize(batch_.host.costs)).logical_or_(sound.logical_not()));
    }
    steps.seen.insert(steps.seen.end(), finals.begin(), finals.end());
    return steps;
  }

  // Puts the states and actions into the batch, in the order of its rows.
  void gather(const Steps& steps, const StepLedger::Plan& plan, RunStatistics::Sums& sums) {
    std::vector<int64_t> successors;
    std::vector<float> times;
    for (int64_t row = 0; row < batch_.rows; ++row) {
      const Ending ending = batch_.host.endings[row];
      if (!bootstraps(ending)) continue;
      const int64_t step = plan.rows[row];
      successors.push_back(ending == Ending::kCut
                               ? step + count_
                               : steps.finals[step / count_] * count_ + step % count_);
      times.push_back(batch_.host.times[row] + 1);
    }
    const Tensor rows = upload(plan.rows, context_.device);
    const Tensor following = upload(successors, context_.device);
    const Tensor trusted = upload(plan.trusted, context_.device);
    batch_.actions.copy_(at::cat(steps.actions).index_select(0, rows));
    if (memory_.defined()) batch_.states.memory.copy_(at::cat(steps.memory).index_select(0, rows));

    States& after = batch_.device_bootstraps.emplace(Tensor(), upload(times, context_.device));
    const auto place = [&](Tensor Observations::* source, Tensor States::* target,
                           Normalizer& normalizer) {
      std::vector<Tensor> parts(steps.seen.size());
      std::ranges::transform(steps.seen, parts.begin(), source);
      const Tensor all = at::cat(parts);
      const Tensor raw = all.index_select(0, rows);
      const Tensor counted = plan.trusted.empty() ? raw : raw.index_select(0, trusted);
      // A new policy hardly looks at its observations, so the first batch can set its own scales.
      TensorNormalizer::calibrate(normalizer, counted, context_.ranks);
      const TensorNormalizer normalize(normalizer, context_.device);
      (batch_.states.*target).copy_(normalize(raw));
      after.*target = normalize(all.index_select(0, following));
      return normalize.tally(counted);
    };
    sums.observations =
        place(&Observations::policy, &States::observations, statistics_.observations);
    if (!statistics_.critic_observations) return;
    sums.critic_observations =
        place(steps.seen.front().critic.defined() ? &Observations::critic : &Observations::policy,
              &States::critic_observations, *statistics_.critic_observations);
  }

  [[nodiscard]] double mean_reward() const {
    double sum = std::reduce(batch_.host.rewards.begin(), batch_.host.rewards.end(), 0.0);
    context_.ranks.sum(std::span(&sum, 1));
    return sum / static_cast<double>(batch_.rows * context_.ranks.size());
  }

  const Policy& policy_;
  const Context& context_;
  Batch& batch_;
  RunStatistics& statistics_;
  bool staggers_;
  int64_t count_;
  std::unique_ptr<TensorSimulator> simulator_;
  StepLedger ledger_;
  Observations current_;
  Tensor memory_;  // Undefined unless the policy is recurrent
  Tensor awaits_reset_;
  bool is_stale_ = true;
};

}  // namespace

std::unique_ptr<Collector> make_tensor_collector(const Task& task, const SamplerOptions& options,
                                                 const Policy& policy, const Context& context,
                                                 Batch& batch, RunStatistics& statistics) {
  return std::make_unique<TensorCollector>(task, options, policy, context, batch, statistics);
}

}  // namespace keel
