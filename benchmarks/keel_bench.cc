// Times training against its floor, a bare loop of mj_step on the stock model.
//
//     keel_bench TASK EPOCHS [--preset] [key=value...]
//
// After each epoch the floor replays that epoch's own states and actions, so that both see the same
// contacts and the same moment of a noisy machine. It prints one JSON object.
#include <dlfcn.h>
#include <malloc.h>
#include <nlohmann/json.hpp>

#include <iostream>
#include <numeric>

#include <keel/core/errors.h>
#include <keel/core/stopwatch.h>
#include <keel/envs/mujoco/mjcf.h>
#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/envs/mujoco/values.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/trainer.h>
#include <keel/tensors/guest.h>

namespace keel {
namespace {

double heap_seconds = 0;  // Of the latest reading.

// Passes everything to a built-in task, and keeps what a replay needs.
class Recorded : public Environment {
 public:
  static inline std::function<std::unique_ptr<Environment>()> make_inner;
  static inline std::vector<Recorded*> instances;

  Recorded()
      : inner_(make_inner()),
        task_(dynamic_cast<MujocoEnvironment&>(*inner_)),
        stock_(instances.empty() ? stock_model(task_.model()) : instances.front()->stock_) {
    replay_.reset(mj_makeData(stock_.get()));
    instances.push_back(this);
  }
  ~Recorded() override { std::erase(instances, this); }

  [[nodiscard]] Spaces spaces() const override { return inner_->spaces(); }

  void reset(Random& random, std::span<double> observation) override {
    inner_->reset(random, observation);
    is_reset_.push_back(true);
    tape_.resize(tape_.size() + state_size());
    mj_getState(stock_.get(), &task_.data(), &tape_[tape_.size() - state_size()],
                mjSTATE_INTEGRATION);
  }

  Step step(Values action, Random& random, std::span<double> observation) override {
    is_reset_.push_back(false);
    tape_.insert(tape_.end(), action.begin(), action.end());
    return inner_->step(action, random, observation);
  }

  void report_channels(ChannelValues& values) const override { inner_->report_channels(values); }

  // Returns the seconds that it took.
  double replay() {
    const Stopwatch stopwatch;
    const double* next = tape_.data();
    for (const bool is_reset : is_reset_) {
      if (is_reset) {
        mj_setState(stock_.get(), replay_.get(), next, mjSTATE_INTEGRATION);
        next += state_size();
        continue;
      }
      std::copy_n(next, stock_->nu, replay_->ctrl);
      next += stock_->nu;
      for (int frame = 0; frame < task_.frame_skip(); ++frame) mj_step(stock_.get(), replay_.get());
    }
    const double seconds = stopwatch.seconds();
    if (!std::equal(replay_->qpos, replay_->qpos + stock_->nq, task_.data().qpos)) {
      throw Error("the stock model did not repeat the training run bit for bit");
    }
    tape_.clear();
    is_reset_.clear();
    return seconds;
  }

 private:
  [[nodiscard]] size_t state_size() const {
    return mj_stateSize(stock_.get(), mjSTATE_INTEGRATION);
  }

  std::unique_ptr<Environment> inner_;
  MujocoEnvironment& task_;
  Model stock_;
  std::unique_ptr<mjData, decltype(&mj_deleteData)> replay_{nullptr, mj_deleteData};
  std::vector<bool> is_reset_;
  std::vector<double> tape_;
};

// The threads' busy time, shared out evenly: the floor is never charged for waiting.
double floor_seconds(ThreadPool& pool) {
  std::vector<double> seconds(Recorded::instances.size());
  pool.for_each(std::ssize(seconds),
                [&](int64_t i) { seconds[i] = Recorded::instances[i]->replay(); });
  return std::accumulate(seconds.begin(), seconds.end(), 0.0) / pool.threads();
}

nlohmann::json measure(const std::string& task, int epochs, Config::Overrides overrides) {
  Recorded::make_inner = Config::preset("trpo", task).task().make;
  Registry registry;
  registry.add_environment<Recorded>("recorded");
  Setting settings;
  if (std::erase(overrides, "--preset") > 0) settings = Config::preset("trpo", task).resolved();
  settings.erase("env");
  overrides.insert(overrides.end(), {"algo.name=trpo", "env.name=recorded", "evaluation.every=0"});
  settings.merge(parse_overrides(overrides));
  const GuestScope as_in_the_launcher;
  Trainer trainer(Config(settings, registry));
  ThreadPool pool(trainer.threads());

  nlohmann::json result;
  result["batch_steps"].push_back(trainer.config().run().sampler.batch_steps);
  for (int epoch = 0; epoch < epochs; ++epoch) {
    const Stopwatch stopwatch;
    const Metrics metrics = trainer.run_epoch();
    const double seconds = stopwatch.seconds();
    result["epoch_seconds"].push_back(seconds);
    // Outside its three phases, an epoch only runs the guard and gathers its metrics.
    result["guard_seconds"].push_back(seconds - metrics["sample_seconds"] -
                                      metrics["update_seconds"] - metrics["eval_seconds"]);
    result["heap_seconds"].push_back(heap_seconds);
    result["floor_seconds"].push_back(floor_seconds(pool));
    for (const char* const name :
         {"sample_seconds", "update_seconds", "policy_seconds", "value_seconds", "memory_peak"}) {
      result[name].push_back(metrics[name]);
    }
  }
  return result;
}

}  // namespace
}  // namespace keel

// Stands in front of glibc's, to time the heap's reading where the guard makes it.
extern "C" struct mallinfo2 mallinfo2() noexcept {
  static const auto kReal = reinterpret_cast<decltype(&mallinfo2)>(dlsym(RTLD_NEXT, "mallinfo2"));
  const keel::Stopwatch stopwatch;
  const struct mallinfo2 totals = kReal();
  keel::heap_seconds = stopwatch.seconds();
  return totals;
}

int main(int argc, char** argv) try {
  if (argc < 3) throw keel::Error("usage: keel_bench TASK EPOCHS [--preset] [key=value...]");
  std::cout << keel::measure(argv[1], std::stoi(argv[2]), {argv + 3, argv + argc}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
