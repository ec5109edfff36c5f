// Times training against its floor, a bare loop of mj_step on the stock model.
//
//     keel_bench TASK|ROBOT.yaml EPOCHS [--preset] [key=value...]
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
#include <keel/envs/robot/robot.h>
#include <keel/envs/wrapper.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/trainer.h>
#include <keel/tensors/guest.h>

namespace keel {
namespace {

double heap_seconds = 0;  // Of the latest reading.

// Passes everything to a task, and keeps what a replay needs.
class Recorded : public EnvironmentWrapper {
 public:
  static inline std::function<std::unique_ptr<Environment>()> make_inner;
  static inline std::vector<Recorded*> instances;

  Recorded() : EnvironmentWrapper(make_inner()), task_(dynamic_cast<MujocoEnvironment&>(inner())) {
    if (dynamic_cast<Robot*>(&task_) == nullptr)
      stock_ = instances.empty() ? stock_model(task_.model()) : instances.front()->stock_;
    replay_.reset(mj_makeData(model()));
    instances.push_back(this);
  }
  ~Recorded() override { std::erase(instances, this); }

  void reset(Random& random, std::span<double> observation) override {
    inner().reset(random, observation);
    record_state();
  }

  Step step(Values action, Random& random, std::span<double> observation) override {
    const Step step = inner().step(action, random, observation);
    is_state_.push_back(false);
    tape_.insert(tape_.end(), task_.data().ctrl, task_.data().ctrl + model()->nu);
    // A robot's pushes and delays are not replayed, so each action starts from its recorded state.
    if (!stock_) record_state();
    return step;
  }

  // Returns the seconds that it took.
  double replay() {
    const Stopwatch stopwatch;
    const double* next = tape_.data();
    for (const bool is_state : is_state_) {
      if (is_state) {
        mj_setState(model(), replay_.get(), next, mjSTATE_INTEGRATION);
        next += state_size();
        continue;
      }
      std::copy_n(next, model()->nu, replay_->ctrl);
      next += model()->nu;
      for (int frame = 0; frame < task_.frame_skip(); ++frame) mj_step(model(), replay_.get());
    }
    const double seconds = stopwatch.seconds();
    if (stock_ && !std::equal(replay_->qpos, replay_->qpos + model()->nq, task_.data().qpos)) {
      throw Error("the stock model did not repeat the training run bit for bit");
    }
    tape_.clear();
    is_state_.clear();
    return seconds;
  }

 private:
  [[nodiscard]] const mjModel* model() const { return stock_ ? stock_.get() : &task_.model(); }
  [[nodiscard]] size_t state_size() const { return mj_stateSize(model(), mjSTATE_INTEGRATION); }

  void record_state() {
    is_state_.push_back(true);
    tape_.resize(tape_.size() + state_size());
    mj_getState(model(), &task_.data(), &tape_[tape_.size() - state_size()], mjSTATE_INTEGRATION);
  }

  MujocoEnvironment& task_;
  Model stock_;  // Null for a robot, whose own model is replayed.
  std::unique_ptr<mjData, decltype(&mj_deleteData)> replay_{nullptr, mj_deleteData};
  std::vector<bool> is_state_;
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
  const Config preset = task.ends_with(".yaml") ? Config::load(task) : Config::preset("trpo", task);
  Recorded::make_inner = preset.task().make;
  Registry registry;
  registry.add_environment<Recorded>("recorded", "", 1000);
  Setting settings;
  if (std::erase(overrides, "--preset") > 0) settings = preset.resolved();
  settings.erase("env");
  overrides.insert(overrides.end(), {"algo.name=trpo", "env.name=recorded", "evaluation.every=0"});
  settings.merge(parse_overrides(overrides));
  const GuestScope as_in_the_launcher;
  Trainer trainer(Config({.file = settings}, registry));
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
  if (argc < 3)
    throw keel::Error("usage: keel_bench TASK|ROBOT.yaml EPOCHS [--preset] [key=value...]");
  std::cout << keel::measure(argv[1], std::stoi(argv[2]), {argv + 3, argv + argc}) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
