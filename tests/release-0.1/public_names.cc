// Uses the public names of every header that Keel 0.1 installs, as a program of that time would.
#include <ATen/TensorOperators.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/zeros.h>

#include <array>
#include <atomic>
#include <cmath>

#include <keel/algos/advantages.h>
#include <keel/algos/algorithm.h>
#include <keel/algos/fisher.h>
#include <keel/algos/surrogate.h>
#include <keel/core/actor.h>
#include <keel/core/batch.h>
#include <keel/core/collectives.h>
#include <keel/core/errors.h>
#include <keel/core/metrics.h>
#include <keel/core/network.h>
#include <keel/core/options.h>
#include <keel/core/random.h>
#include <keel/core/setting.h>
#include <keel/core/spaces.h>
#include <keel/core/state.h>
#include <keel/core/thread_pool.h>
#include <keel/envs/checker.h>
#include <keel/envs/environment.h>
#include <keel/experiments/config.h>
#include <keel/experiments/launch.h>
#include <keel/experiments/registry.h>
#include <keel/experiments/trainer.h>
#include <keel/memory/gtest.h>
#include <keel/memory/guard.h>
#include <keel/memory/leak_finder.h>
#include <keel/memory/probe.h>
#include <keel/nn/distribution.h>
#include <keel/nn/mlp.h>
#include <keel/optimizers/adam.h>
#include <keel/optimizers/conjugate_gradients.h>
#include <keel/optimizers/hessian_vector_product.h>
#include <keel/optimizers/minibatches.h>
#include <keel/optimizers/schedule.h>
#include <keel/optimizers/trust_region.h>
#include <keel/policies/policy.h>
#include <keel/samplers/evaluation.h>
#include <keel/samplers/sampler_options.h>
#include <keel/tensors/context.h>
#include <keel/value_functions/value_function.h>

namespace {

using keel::Tensor;

static_assert(std::is_base_of_v<std::runtime_error, keel::Error>);
static_assert(std::is_base_of_v<keel::Error, keel::InputError>);
static_assert(std::is_base_of_v<keel::Error, keel::MemoryError>);
static_assert(std::is_base_of_v<keel::Error, keel::RefusedBatch>);

// Rewards an action that matches a random goal.
class Match : public keel::Environment {
 public:
  [[nodiscard]] keel::Spaces spaces() const override {
    return {
        .observation = keel::Box{{-1}, {1}}, .action = keel::Box::symmetric(1, 1), .choices = 0};
  }
  void reset(keel::Random& random, std::span<double> observation) override {
    observation[0] = goal_ = random.uniform(-1, 1);
  }
  keel::Step step(std::span<const double> action, keel::Random& random,
                  std::span<double> observation) override {
    const double reward = -std::abs(action[0] - goal_);
    reset(random, observation);
    return {.reward = reward, .terminated = false, .truncated = false, .diverged = false};
  }
  void visit(const keel::State& state) override { state.add("goal", goal_); }

 private:
  double goal_ = 0;
};

class Idle : public keel::Actor {
 public:
  void act(std::span<const float> /*observation*/, keel::Random* /*noise*/,
           std::span<float> action) const override {
    action[0] = 0;
  }
};

// Overrides every virtual function, mostly with the default.
class NetworkPolicy : public keel::Policy {
 public:
  explicit NetworkPolicy(const keel::Context& run) : Policy(run), mlp_(1, {.hidden = {4}}, 1) {
    set_parameters(mlp_.initial_weights(keel::Random(context().seed, "weights"), 0.1));
  }
  [[nodiscard]] keel::Distribution forward(const Tensor& parameters,
                                           const Tensor& observations) const override {
    return keel::Distribution::gaussian(mlp_.forward(parameters, observations), -at::ones({1}));
  }
  [[nodiscard]] keel::Distribution evaluate(const Tensor& parameters,
                                            const Tensor& observations) const override {
    return Policy::evaluate(parameters, observations);
  }
  [[nodiscard]] Tensor gradient(const Tensor& observations,
                                const Objective& objective) const override {
    return Policy::gradient(observations, objective);
  }
  [[nodiscard]] Product closed_form_fisher(const Tensor& observations) const override {
    return Policy::closed_form_fisher(observations);
  }
  [[nodiscard]] std::unique_ptr<keel::Actor> actor() const override { return Policy::actor(); }
  void visit(const keel::State& state) override { mlp_.visit(state, parameters()); }

 private:
  keel::Mlp mlp_;
};

class MeanValue : public keel::ValueFunction {
 public:
  explicit MeanValue(const keel::Context& context)
      : context_(context), mean_(at::zeros({1}, context.device)) {}
  [[nodiscard]] Tensor predict(const keel::States& states) const override {
    return mean_.expand_as(states.times).clone();
  }
  void fit(const keel::States& states, const Tensor& returns, int64_t /*steps_taken*/) override {
    EXPECT_EQ(states.observations.size(0), context_.batch_rows);
    mean_.copy_(context_.mean_over_ranks(returns.mean()));
  }
  [[nodiscard]] bool learns() const override { return true; }
  void visit(const keel::State& state) override { keel::visit_tensor(state, "mean", mean_); }

 private:
  const keel::Context& context_;
  Tensor mean_;
};

// A trust-region step, a natural step and some clipped steps, all from the public pieces.
class Medley : public keel::Algorithm {
 public:
  struct Options {
    keel::AdvantageOptions advantages{.discount = 0.5, .lambda = 0.9, .center = true};
    keel::SurrogateOptions surrogate{.entropy_bonus = 0};
    keel::FisherOptions fisher{.method = keel::FisherMethod::kAutograd, .stride = 1};
    keel::CgOptions cg{.iterations = 5, .damping = 0.1, .tolerance = 1e-6};
    keel::LineSearchOptions search{.trials = 5, .shrink = 0.5};
    keel::AdamOptions adam{.learning_rate = 1e-3, .max_gradient_norm = 1, .decay = {}};
    keel::MinibatchOptions minibatches{.epochs = 1, .size = 64};

    void declare(keel::OptionReader& reader) {
      advantages.declare(reader);
      surrogate.declare(reader);
      fisher.declare(reader);
      cg.declare(reader);
      search.declare(reader);
      adam.declare(reader);
      minibatches.declare(reader);
    }
  };

  Medley(const Options& options, const keel::Agent& agent)
      : options_(options),
        agent_{agent.policy, agent.value_function, agent.context},
        adam_(agent.policy.parameters(), options.adam),
        minibatches_(options.minibatches, agent.context, "algo") {
    options.fisher.check(agent);
  }

  keel::Metrics update(const keel::Batch& batch) override {
    const keel::Samples samples = keel::estimate_advantages(batch, agent_, options_.advantages);
    EXPECT_EQ(samples.advantages.sizes(), samples.returns.sizes());
    EXPECT_EQ(samples.actions.size(0), samples.states.times.size(0));
    EXPECT_EQ(samples.steps_before, batch.steps_before);
    EXPECT_GT(samples.metrics["value_loss"], 0);
    return keel::improve_and_fit(agent_, samples, [&] {
      const keel::Surrogate surrogate(agent_, samples, options_.surrogate);
      const Tensor& weights = agent_.policy.parameters();
      const keel::CgSummary direction = keel::conjugate_gradients(
          keel::FisherProduct(agent_, samples, options_.fisher), surrogate.gradient(), options_.cg);
      const keel::Judge judge = surrogate;
      const keel::StepSummary step =
          keel::line_search(weights, direction, 0.05, judge, options_.search);
      keel::natural_step(weights, direction, 1e-4, judge);
      minibatches_.for_each(batch.rows, batch.steps_before, [&](const Tensor& rows) {
        adam_.descend(-surrogate.clipped_gradient(rows, 0.2), batch.steps_before);
      });
      return surrogate.report(direction, step).merge(surrogate.report(surrogate(weights)));
    });
  }
  void visit(const keel::State& state) override { adam_.visit(state); }

 private:
  Options options_;
  keel::Agent agent_;
  keel::Adam adam_;
  keel::Minibatches minibatches_;
};

// Overrides every virtual function, and nothing else.
class OneRank : public keel::Collectives {
 public:
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int size() const override { return 1; }
  [[nodiscard]] int local_rank() const override { return 0; }
  [[nodiscard]] int local_size() const override { return 1; }
  [[nodiscard]] int ranks_sharing_cores() const override { return 1; }
  void sum(std::span<float> /*values*/) override {}
  void sum(std::span<double> /*values*/) override {}
  std::vector<std::string> gather(const std::string& bytes) override { return {bytes}; }
  std::string broadcast(const std::string& bytes) override { return bytes; }
  std::unique_ptr<Collectives> duplicate() override { return std::make_unique<OneRank>(); }
  void abort(int /*status*/) override {}
};

keel::Registry own_parts() {
  keel::Registry registry;
  // Later releases may have built-in parts with these names.
  registry.add_algorithm<Medley>("cpo", "Help");
  registry.add_policy<NetworkPolicy>("module", "Help");
  registry.add_value_function<MeanValue>("module", "Help");
  registry.add_environment<Match>("Match", "Help", 10);
  return registry;
}

keel::Config own_config() {
  const keel::Config::Overrides overrides = {
      "policy.type=module", "value_function.type=module", "sampler={envs: 2, batch_steps: 128}",
      "total_steps=2560",   "evaluation.every=5",         "threads=1"};
  return keel::Config::preset("cpo", "Match", overrides, own_parts());
}

TEST(Core, BatchesAndAdvantages) {
  keel::Batch batch(3, 2, 1);
  EXPECT_EQ(std::ssize(batch.observations), batch.rows * batch.observation_size);
  EXPECT_EQ(batch.next_observations.size(), 6);
  EXPECT_EQ(std::ssize(batch.actions), batch.rows * batch.action_size);
  batch.steps_before = 0;
  batch.rewards = {1, 1, 1};
  batch.times = {0, 1, 0};
  batch.endings = {keel::Ending::kNone, keel::Ending::kTerminated, keel::Ending::kCut};
  const std::vector<float> values = {0, 0, 0};
  const std::vector<float> next = {0, 8, 8};
  EXPECT_EQ(keel::generalized_advantages(batch, values, next, 0.5, 1),
            (std::vector<float>{1.5, 1, 5}));
}

TEST(Core, SmallTypes) {
  keel::Metrics metrics = {keel::Metrics::Entry{"a", 1}};
  metrics.set("b", keel::kMissing);
  EXPECT_EQ(metrics.merge({{"a", 2}})["a"], 2);
  EXPECT_EQ(metrics.end() - metrics.begin(), 2);

  const keel::Spaces spaces = keel::Spaces::discrete(keel::Box::symmetric(3), 4);
  EXPECT_EQ(spaces.observation.size(), 3);
  EXPECT_EQ(spaces.observation.low[0], -keel::kInfinity);
  EXPECT_EQ(spaces.action.high[0], spaces.choices - 1);
  EXPECT_TRUE(keel::check_spaces(spaces).empty());

  keel::ThreadPool pool(2);
  std::atomic<int64_t> sum = 0;
  pool.for_each(5, [&](int64_t i) { sum += i; });
  EXPECT_EQ(sum + pool.threads(), 12);

  const std::unique_ptr<keel::Collectives> ranks = keel::join_ranks();
  EXPECT_EQ(ranks->share(6, "six"), 6);
  std::array<float, 1> action = {1};
  Idle().act({}, nullptr, action);
  EXPECT_EQ(action[0], 0);
}

TEST(Core, RandomStreamsAndState) {
  keel::Random random(1, "purpose", 2);
  std::array<float, 4> matrix = {1, 2, 3, 4};
  int32_t word = 7;
  int loads = 0;
  const keel::State::Visit visit = [&](const keel::State& state) {
    random.visit(state);
    state.scope("part").add("matrix", std::span<float>(matrix), {2, 2});
    state.add_bytes("word", "I32", {}, std::as_writable_bytes(std::span(&word, 1)));
    loads += state.loading() ? 1 : 0;
  };
  const keel::Arrays arrays = keel::State::save(visit);
  const keel::Array& array = arrays.at("part/matrix");
  EXPECT_TRUE(array == (keel::Array{.type = "F32", .shape = {2, 2}, .bytes = array.bytes}));
  const auto draw = [&] {
    return std::tuple{random.bits(), random.uniform(), random.normal(), random.below(9)};
  };
  const auto first = draw();
  keel::State::load(arrays, visit);
  EXPECT_EQ(draw(), first);
  EXPECT_EQ(loads, 1);
}

// An option of every kind.
struct Everything {
  bool flag = false;
  int small = 1;
  int64_t large = 1;
  double real = 1;
  std::optional<double> maybe;
  std::vector<int> counts;
  std::vector<double> reals;
  keel::Interval interval{.low = 0, .high = 1};
  std::string text;
  std::vector<std::string> names;
  std::filesystem::path path;
  keel::Activation activation = keel::Activation::kTanh;
  keel::SamplerOptions sampler{8, 2048, true, true, 0.99, 0};
  keel::MemoryOptions memory{.check = keel::MemoryOptions::Check::kWarn};
  keel::MlpOptions network;
  keel::Decay decay{.steps = 10, .floor = 0.5};

  void declare(keel::OptionReader& reader) {
    reader.add(keel::OptionReader::Name("flag"), flag, "");
    reader.add("small", small, "", keel::at_least(0));
    reader.add("large", large, "", keel::above(0, 9));
    reader.add("real", real, "", keel::between(0, 9));
    reader.add("maybe", maybe, "", keel::Range{.low = 0, .high = 1, .excludes_low = true});
    reader.add("counts", counts, "");
    reader.add("reals", reals, "");
    reader.add("interval", interval, "");
    reader.add("text", text, "", {"one", "two"});
    reader.add("names", names, "");
    reader.add("path", path, "");
    reader.add("kind", activation, "", {"tanh", "relu"});
    reader.section("sampler", [&](keel::OptionReader& inner) { sampler.declare(inner); });
    reader.list("entries", "", keel::OptionReader::Declare([](keel::OptionReader&) {}));
    memory.declare(reader);
    network.declare(reader);
    decay.declare(reader);
    if (reader.given("forbidden") != nullptr) reader.refuse("forbidden", "leave it out");
  }
};

TEST(Core, Options) {
  keel::Setting settings;
  settings.set("sampler.envs", keel::Setting::of("4"));
  settings.merge({.kind = keel::Setting::Kind::kMap});
  Everything options;
  std::vector<keel::OptionHelp> help;
  const auto declare = [&](keel::OptionReader& reader) { options.declare(reader); };
  keel::Setting resolved = keel::OptionReader::read(settings, declare, &help);
  EXPECT_EQ(options.sampler.envs, 4);
  EXPECT_EQ(options.decay.at(10), 0.5);
  EXPECT_TRUE(options.interval.contains(1) && !options.interval.surrounds(1));
  EXPECT_EQ(help[0].key + help[0].default_value + help[0].rule + help[0].help,
            "flagfalsetrue or false");
  const keel::Setting& envs = *resolved.find("sampler.envs");
  EXPECT_EQ(envs.where() + envs.key + envs.text + envs.describe() + envs.file, "envs44");
  EXPECT_TRUE(envs.children.empty() && envs.line == 0 && !envs.reused);
  resolved.erase("sampler");
  EXPECT_EQ(resolved.find("sampler"), nullptr);
  settings.set("forbidden", keel::Setting::of("1"));
  EXPECT_THROW(keel::OptionReader::read(settings, declare), keel::InputError);
}

TEST(Networks, PassesAndDistributions) {
  keel::ThreadPool pool(1);
  keel::Collectives ranks;
  const keel::Context context{
      .spaces = {}, .device = at::kCPU, .pool = pool, .ranks = ranks, .seed = 1, .batch_rows = 5};
  const keel::Mlp mlp(2, {.hidden = {3}, .activation = keel::Activation::kRelu}, 2, 5);
  const Tensor weights = mlp.initial_weights(keel::Random(context.seed, "mlp"), 1);
  EXPECT_EQ(mlp.widths(), (std::vector<int64_t>{2, 3, 2}));
  const keel::Mlp::Layer layer = mlp.layers(weights).front();
  EXPECT_EQ(layer.weight.numel() + layer.bias.numel(), 9);
  const keel::Network network = mlp.network(weights);
  const keel::Network::Layer& last = network.layers.back();
  EXPECT_EQ(last.weight.size() + last.bias.size(), (last.inputs + 1) * last.outputs);
  EXPECT_EQ(network.activation, mlp.activation());

  const Tensor inputs = at::ones({5, 2});
  const std::unique_ptr<keel::MlpPass> pass = mlp.pass(weights, inputs, context.pool);
  pass->expect_many_products();
  EXPECT_TRUE(pass->output().allclose(mlp.forward(weights, inputs), 1e-4, 1e-5));
  EXPECT_EQ(pass->transposed_jacobian_times(pass->jacobian_times(weights)).numel(), mlp.size());

  const auto coin = keel::Distribution::categorical(inputs);
  EXPECT_FALSE(coin.is_gaussian());
  EXPECT_TRUE(coin.entropy().allclose(-coin.log_probability(at::zeros({5, 1}))));
  const auto normal = keel::Distribution::gaussian(inputs, 99 * at::ones({2}));
  EXPECT_EQ(normal.log_std()[0].item<float>(), keel::kMaxLogStd);
  EXPECT_LT(keel::kMinLogStd, 0);
  EXPECT_TRUE(normal.location().equal(inputs));
  EXPECT_EQ(normal.detach().kl(normal).sum().item<float>(), 0);
}

TEST(Optimizers, SolveAQuadratic) {
  const Tensor x = at::ones({3}).requires_grad_();
  keel::HessianVectorProduct first([&] { return x.square().sum(); }, {x});
  keel::HessianVectorProduct second([](const Tensor& y) { return y.square().sum(); }, x);
  first = std::move(second);
  const keel::CgSummary solved = keel::conjugate_gradients(first, at::ones({3}), {.damping = 0});
  first.release();
  EXPECT_TRUE(solved.solution.allclose(at::ones({3}) / 2));
  EXPECT_NEAR(solved.curvature + solved.residual + solved.iterations, 2.5, 1e-6);
  EXPECT_FALSE(solved.non_positive_curvature);
  const keel::StepSummary step = keel::line_search(at::zeros({3}), solved, 1, [](const Tensor&) {
    return keel::Trial{.improvement = 1, .kl = 0.5};
  });
  EXPECT_TRUE(step.accepted && step.backtracks == 0 && step.trial.kl == 0.5);
  EXPECT_NE(keel::FisherMethod::kAuto, keel::FisherMethod::kClosedForm);
}

TEST(Memory, ProbesAndGuards) {
  const keel::MemoryProbe probe(c10::kCPU);
  EXPECT_TRUE(probe.responds() && probe.device().is_cpu());
  const keel::MemoryReading before = probe.read();
  EXPECT_TRUE(before ==
              (keel::MemoryReading{before.allocated_bytes, before.requested_bytes, before.blocks}));
  EXPECT_GE(probe.take_peak(), before.allocated_bytes);
  keel::MemoryGuard guard(c10::kCPU, {keel::MemoryOptions::Check::kAssert});
  for (int epoch = 0; epoch <= keel::MemoryGuard::kWarmUpEpochs; ++epoch) {
    EXPECT_GT(guard.end_epoch(epoch + 1, true)["rss"], 0);
  }
  EXPECT_EQ(guard.constant_epochs(), 1);
  const Tensor kept = at::ones({4});
  EXPECT_THROW(guard.end_epoch(4), keel::MemoryError);
}

TEST(Memory, LeakReports) {
  std::vector<Tensor> kept;
  const keel::Part part{.name = "keeper", .repeat = [&] { kept.push_back(at::zeros({4})); }};
  const keel::LeakReport report =
      keel::find_leaks({part}, c10::kCPU, keel::LeakOptions{.warm_up = 1, .repeats = 4});
  EXPECT_TRUE(report.leaks() && report.heap_tracked && report.device == "cpu");
  EXPECT_NE(report.text(), report.json());
  const keel::PartReport& found = report.parts.at(0);
  EXPECT_TRUE(found.leaks() && found.tensor_bytes == 16 && found.heap_bytes > 0);
  const keel::LeakSite& site = found.sites.at(0);
  EXPECT_EQ(site.blamed_part, found.name);
  EXPECT_TRUE(site.tensor_bytes + site.heap_bytes > 0 && !site.stack.empty());
  const keel::StackFrame& frame = site.line;
  EXPECT_TRUE(frame.line >= 0 && !(frame.file + frame.function).empty());
}

TEST(Experiments, Configs) {
  const keel::Config config = own_config();
  const keel::Config::Run& run = config.run();
  EXPECT_TRUE(run.seed == 1 && run.device == "cpu" && run.threads == 1 && run.total_steps == 2560);
  EXPECT_TRUE(run.evaluate_every == 5 && run.evaluation_episodes == 10 && !run.stop_at_return);
  EXPECT_TRUE(run.checkpoint_every == 50 && run.checkpoints_kept == 3);
  EXPECT_NE(run.memory.check, keel::MemoryOptions::Check::kOff);
  const keel::SamplerOptions& sampler = run.sampler;
  EXPECT_TRUE(sampler.batch_steps == 128 && sampler.reward_discount == 0.99);
  EXPECT_TRUE(sampler.normalize_observations && sampler.normalize_rewards);
  EXPECT_EQ(sampler.episode_steps, 0);
  const keel::Task task{.make = config.task().make, .max_episode_steps = 5};
  EXPECT_TRUE(keel::check_environment(task, 20).empty());
  EXPECT_EQ(keel::Config(config.resolved(), own_parts()).task().max_episode_steps, 10);
  EXPECT_THROW(keel::Config::load("none.yaml", {}, {}), keel::InputError);

  const keel::Registry registry = own_parts();
  const keel::Registry::Entry<keel::Task>& entry = registry.tasks().back();
  EXPECT_TRUE(entry.name == "Match" && entry.help == "Help" && entry.read);
  EXPECT_EQ(registry.algorithms().back().name, "cpo");
  EXPECT_EQ(registry.policies().back().name, registry.value_functions().back().name);
  const keel::Registry::Maker<keel::Environment> maker = task.make;
  EXPECT_EQ(maker()->spaces().choices, 0);
}

TEST(Experiments, ATrainerLearnsSavesAndLoads) {
  OneRank ranks;
  keel::Trainer trainer(own_config(), &ranks);
  const keel::Arrays start = trainer.state();
  EXPECT_TRUE(keel::has_constant_memory(trainer, 5));
  while (!trainer.finished()) EXPECT_EQ(trainer.run_epoch()["refused"], 0);
  EXPECT_TRUE(trainer.epoch() == 20 && trainer.steps() == trainer.config().run().total_steps);
  EXPECT_TRUE(trainer.refusal().empty() && keel::Trainer::kMostRefusals == 3);
  EXPECT_TRUE(trainer.device() == trainer.policy().parameters().device() && trainer.threads() == 1);
  EXPECT_EQ(trainer.guard().constant_epochs(), 18);
  EXPECT_GT(trainer.best_return(), -3);
  const keel::Evaluation score = trainer.evaluate(20, false);
  EXPECT_GT(score.return_mean, -3);
  EXPECT_TRUE(score.return_std > 0 && score.length_mean == 10 && score.episodes == 20);
  trainer.save("public_names.safetensors");
  trainer.restore(start);
  EXPECT_EQ(trainer.epoch(), 0);
  trainer.load("public_names.safetensors");
  EXPECT_EQ(trainer.evaluate(20).return_mean, score.return_mean);
}

TEST(Experiments, MemcheckAndLaunch) {
  EXPECT_FALSE(keel::memcheck(own_config()).leaks());
  EXPECT_FALSE(keel::memcheck(own_config(), {3, 2}).leaks());
  std::array<std::string, 3> words = {"keel", "check", "Match"};
  std::array<char*, 3> argv = {words[0].data(), words[1].data(), words[2].data()};
  EXPECT_EQ(keel::launch(3, argv.data(), own_parts()), 0);
  EXPECT_EQ(keel::launch(3, argv.data()), 2);
}

}  // namespace
