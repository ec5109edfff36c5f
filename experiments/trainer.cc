#include <keel/experiments/trainer.h>

#include <c10/core/DeviceGuard.h>

#include <cmath>

#include <keel/core/errors.h>
#include <keel/core/platform/files.h>
#include <keel/core/stopwatch.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/assembly.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/run/migration.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/warm_start.h>
#include <keel/memory/thread_caches.h>
#include <keel/tensors/device.h>
#include <keel/tensors/replay.h>
#include <keel/tensors/second_derivatives.h>

namespace keel {
namespace {

void require_own_names(const Metrics& update, const Channels& channels) {
  std::vector<std::string> taken = {"epoch",
                                    "steps",
                                    "seconds",
                                    "return_mean",
                                    "episode_length_mean",
                                    "episodes",
                                    "divergences",
                                    "refused",
                                    "eval_return",
                                    "sample_seconds",
                                    "update_seconds",
                                    "eval_seconds",
                                    "memory_allocated",
                                    "memory_peak",
                                    "rss",
                                    "heap",
                                    "eval_divergences",
                                    "memory_reserved"};
  for (const std::string& cost : channels.costs)
    taken.insert(taken.end(), {"cost/" + cost, "eval_cost/" + cost});
  for (const auto& [name, value] : update) {
    if (std::ranges::count(taken, name) == 0) continue;
    throw Error(concat("the algorithm reports a metric named ", name,
                       ", which is one of Keel's own; rename it"));
  }
}

std::unique_ptr<TrainingAssembly> assemble(const Config& config, Collectives* ranks) {
  const GuestScope guest;
  auto assembly = std::make_unique<TrainingAssembly>(config, ranks);
  // Two threads both get every kind of work during the warm-up.
  if (config.run().memory.heap != MemoryOptions::Check::kOff && assembly->pool.threads() > 2) {
    fill_thread_caches(assembly->pool);
  }
  return assembly;
}

MemoryGuard make_guard(const Config& config, at::Device device) {
  const auto& host = config.registry().host_guard;
  return MemoryGuard(device, config.run().memory,
                     host ? host(device, config.run().memory) : nullptr);
}

}  // namespace

Trainer::Trainer(const Config& config, Collectives* ranks)
    : config_(config), assembly_(assemble(config, ranks)), guard_(make_guard(config, device())) {
  if (assembly_->ranks.rank() > 0) return;
  for (const std::string& warning : config.warnings()) warn(warning);
}

Trainer::Trainer(const Config& config, std::unique_ptr<Collectives> ranks)
    : Trainer(config, ranks.get()) {
  owned_ranks_ = std::move(ranks);
}

Trainer::Trainer(const Config& config, Collectives* ranks, const Checkpoint& checkpoint,
                 const std::filesystem::path& file)
    : Trainer(config, ranks) {
  resume(checkpoint, file);
}

Trainer::~Trainer() = default;

Trainer Trainer::open(const std::filesystem::path& source, const Config::Overrides& overrides,
                      const Registry& registry, Collectives* ranks) {
  const auto [file, checkpoint] = find_checkpoint(source);
  const ConfigSources sources{.stored = settings_of(checkpoint, file),
                              .overrides = parse_overrides(overrides)};
  return {Config(sources, registry), ranks, checkpoint, file};
}

Metrics Trainer::run_epoch() {
  const GuestScope guest(&assembly_->generator);
  const c10::DeviceGuard on_this_device(device());
  const SameThreadAutograd same_thread;
  const MemoryAccount::Scope own(guard_.account());
  Stopwatch stopwatch;
  if (const auto& captures = assembly_->context.captures)
    captures->may_capture = guard_.is_warming_up();

  failure_is_harmless_ = !assembly_->sampler.restores_episodes();
  const Metrics episodes = assembly_->collect();
  failure_is_harmless_ = false;
  const double sample_seconds = stopwatch.lap();
  Metrics metrics = {{"epoch", ++epoch_}, {"steps", steps()}};
  metrics.merge(episodes).merge(guard_.watch_update([this] { return update(); }));
  assembly_->batch.device_bootstraps.reset();
  for (const std::string& reason :
       assembly_->diagnosis.add(assembly_->batch.host, metrics, {!loaded_, finished()}, ranks())) {
    if (ranks().rank() == 0) warn(reason);
  }
  const double update_seconds = stopwatch.lap();
  failure_is_harmless_ = true;
  const std::optional<Evaluation> score = evaluate_if_due();
  failure_is_harmless_ = false;
  metrics.set("eval_return", score ? score->return_mean : kMissing);
  metrics.set("eval_divergences", score ? static_cast<double>(score->divergences) : kMissing);
  for (const std::string& cost : assembly_->context.spaces.channels.costs)
    metrics.set("eval_cost/" + cost, score ? score->channels["cost/" + cost] : kMissing);
  metrics.merge({{"sample_seconds", sample_seconds},
                 {"update_seconds", update_seconds},
                 {"eval_seconds", stopwatch.lap()}});
  return metrics.merge(guard_.end_epoch(epoch_, refusal_.empty()));
}

Metrics Trainer::update() {
  // On the CPU the critic is fitted beside the Fisher product, and its kernels must not depend on
  // timing.
  std::optional<TwiceDifferentiableKernels> kernels;
  if (device().is_cpu()) kernels.emplace();
  Metrics metrics;
  try {
    assembly_->sampler.statistics.require_finite();
    metrics = assembly_->algorithm->update(assembly_->batch);
  } catch (const RefusedBatch& reason) {
    refusal_ = reason.what();
    assembly_->actor = policy().actor();  // PPO may have taken some of its steps.
    ++refusals_;
    if (refusals_ >= kMostRefusals) {
      throw Error(concat(refusals_, " updates in a row were refused: ", refusal_));
    }
    if (refusals_ == epoch_ && finished()) throw Error("every update was refused: " + refusal_);
    return {{"refused", 1}};
  } catch (c10::Error& error) {
    error.add_context(concat("in the update of ", config_.resolved().find("algo.name")->text));
    throw;
  }
  require_own_names(metrics, assembly_->context.spaces.channels);
  assembly_->policy->follow_schedule(assembly_->batch);
  if (!policy().parameters().isfinite().all().item<bool>())
    throw Error("the update made the policy's weights NaN or infinite");
  for (const Critic& critic : assembly_->critics) critic.require_sound(assembly_->batch);
  refusal_.clear();
  refusals_ = 0;
  assembly_->accept_batch();
  return metrics.merge({{"refused", 0}});
}

std::optional<Evaluation> Trainer::evaluate_if_due() {
  const Config::Run& run = config_.run();
  if (run.evaluate_every == 0 || (epoch_ % run.evaluate_every != 0 && !finished()))
    return std::nullopt;
  // New episodes each time, so that the best policy is not merely the best on a fixed few.
  Evaluation result = assembly_->evaluate(
      {.episodes = run.evaluation_episodes, .purpose = concat("epoch ", epoch_), .lenient = true});
  if (std::isnan(result.return_mean) && ranks().rank() == 0)
    warn(concat("the evaluation of epoch ", epoch_,
                " has no score: a reward or an observation is NaN or infinite"));
  if (result.divergences == 0 && std::isfinite(result.return_mean) &&
      assembly_->algorithm->is_within_limits(result.channels)) {
    best_return_ = std::max(best_return_, result.return_mean);
  }
  return result;
}

bool Trainer::finished() const {
  const Config::Run& run = config_.run();
  return steps() >= run.total_steps || best_return_ >= run.stop_at_return.value_or(kInfinity);
}

Evaluation Trainer::evaluate(int64_t episodes, bool stochastic) {
  const GuestScope guest;
  return assembly_->evaluate({.episodes = episodes, .stochastic = stochastic});
}

void Trainer::visit(const State& state) {
  const GuestScope guest;
  assembly_->visit(state);
  state.add("epoch", epoch_);
  state.add("refusals", refusals_);
  state.add("best_return", best_return_);
}

Arrays Trainer::state() {
  Arrays arrays = State::save([this](const State& state) { visit(state); });
  Checkpoint own{"", assembly_->own_state()};
  if (assembly_->ranks.size() == 1) {
    arrays.merge(own.arrays);
    return arrays;
  }
  for (const std::string& piece : assembly_->ranks.gather(own.encode())) {
    arrays.merge(Checkpoint::decode(piece, "a rank's state").arrays);
  }
  return arrays;
}

Checkpoint Trainer::models() {
  const GuestScope guest;
  return make_checkpoint(config_.resolved(), State::save([this](const State& state) {
                           const Critic& critic = assembly_->critics.front();
                           assembly_->policy->visit(state.scope("policy"));
                           critic.function().visit(state.scope(critic.scope()));
                           assembly_->sampler.statistics.visit(state.scope("sampler"));
                         }));
}

void Trainer::restore(const Arrays& state) {
  State::load(state, [this](const State& visitor) { visit(visitor); });
  assembly_->load_generator(state);
  loaded_ = true;
  if (ranks().rank() == 0) assembly_->warn_of_lost_state(config_.task().name);
}

void Trainer::restore(const Checkpoint& checkpoint) {
  restore(migrated(checkpoint, assembly_->own_state()));
  if (assembly_->ranks.rank() == 0) warn_of_another_mujoco(checkpoint);
}

void Trainer::save(const std::filesystem::path& file) {
  const Checkpoint checkpoint = make_checkpoint(config_.resolved(), state());
  if (assembly_->ranks.rank() == 0) write_atomically(file, checkpoint.encode());
}

void Trainer::load(const std::filesystem::path& file) {
  const Checkpoint checkpoint = Checkpoint::read(file);
  const Setting stored = settings_of(checkpoint, file);
  try {
    if (const auto earlier = stored_task(stored, config_)) {
      require_same_interface(config_, *earlier);
      require_same(config_.resolved(), earlier->resolved(), {Role::kInterface}, "the stored run");
    }
    const Config models = Config::partial({"sampler", "policy", "value_function"},
                                          {.stored = stored}, config_.registry());
    require_same(config_.resolved(), models.resolved(), {Role::kPolicy, Role::kCritic},
                 "the stored run");
  } catch (const InputError& misfit) {
    throw InputError(concat("cannot load ", file.string(), ": ", misfit.what(),
                            ". Trainer::open takes the stored config"));
  }
  restore(checkpoint);
}

void Trainer::resume(const Checkpoint& checkpoint, const std::filesystem::path& file) {
  const Setting stored = settings_of(checkpoint, file);
  ConfigSources sources = config_.sources();
  if (sources.stored.children.empty() && is_fresh()) {
    sources.stored = stored;
    sources.stored.set("memory", *config_.resolved().find("memory"));  // The guard has been made.
  }
  reconfigure(sources, [&] {
    require_same_run(config_, stored);
    if (!checkpoint.arrays.empty()) restore(checkpoint);
  });
  if (has_model(stored) && ranks().rank() == 0 &&
      stored.find("env.model_checksum")->text !=
          config_.resolved().find("env.model_checksum")->text) {
    warn("the model's files are not those that the run was trained on");
  }
}

void Trainer::initialize_from(const std::filesystem::path& source) {
  if (epoch_ > 0) throw InputError("initialize_from must come before the first epoch");
  ConfigSources sources = config_.sources();
  sources.inherited = inherited_options(source, config_.registry());
  reconfigure(sources, [&] {
    const GuestScope guest;
    warm_start(*assembly_, config_, source);
  });
  loaded_ = true;
}

// A program makes its trainer before it names a stored run. So if that run's settings give another
// config, this makes the parts again. If `fill` then throws, the old ones come back.
void Trainer::reconfigure(const ConfigSources& sources, const std::function<void()>& fill) {
  const auto is_new = [&](Setting ConfigSources::* layer) {
    return !differences(sources.*layer, config_.sources().*layer).empty();
  };
  if (!is_new(&ConfigSources::stored) && !is_new(&ConfigSources::inherited)) return fill();
  Config config(sources, config_.registry());
  if (differences(config.resolved(), config_.resolved()).empty()) return fill();
  auto assembly = assemble(config, &ranks() == &assembly_->alone ? nullptr : &ranks());
  const auto exchange = [&] {
    std::swap(config_, config);
    assembly_.swap(assembly);
  };
  exchange();
  try {
    fill();
  } catch (...) {
    exchange();
    throw;
  }
}

int64_t Trainer::steps() const { return assembly_->sampler.statistics.steps(); }
const Policy& Trainer::policy() const { return *assembly_->policy; }
at::Device Trainer::device() const { return assembly_->context.device; }
Collectives& Trainer::ranks() const { return assembly_->ranks; }
int Trainer::threads() const { return assembly_->pool.threads(); }

}  // namespace keel
