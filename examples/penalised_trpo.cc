// Adds a cost to a built-in task, and trains TRPO on the reward less a penalty on that cost.
//     penalised_trpo train penalised CarefulCheetah env.max_speed=1 algo.penalty=2
#include <keel/algos/fisher.h>
#include <keel/algos/surrogate.h>
#include <keel/envs/wrapper.h>
#include <keel/experiments/launch.h>

// Costs 1 for each step above a speed.
class SpeedLimit : public keel::EnvironmentWrapper {
 public:
  struct Options {
    double limit = 1;
    void declare(keel::OptionReader& reader) { reader.add("max_speed", limit, "In m/s"); }
  };

  SpeedLimit(const Options& options, std::unique_ptr<keel::Environment> task)
      : EnvironmentWrapper(std::move(task)),
        limit_(options.limit),
        velocity_(inner().spaces().channels.info_index("x_velocity")) {}

  [[nodiscard]] keel::Spaces spaces() const override {
    keel::Spaces spaces = inner().spaces();
    spaces.channels.costs.emplace_back("speeding");
    return spaces;
  }

  void report_channels(keel::ChannelValues& values) const override {
    inner().report_channels(values);
    values.costs.push_back(values.info[velocity_] > limit_ ? 1 : 0);
  }

 private:
  double limit_;
  size_t velocity_;
};

class PenalisedTrpo : public keel::Algorithm {
 public:
  struct Options {
    double penalty = 2;
    void declare(keel::OptionReader& reader) {
      reader.add("penalty", penalty, "Weight of the cost's advantage", keel::at_least(0));
    }
  };

  PenalisedTrpo(const Options& options, const keel::Agent& agent)
      : options_(options), agent_(agent), cost_critic_(agent.critic("cost")) {}

  keel::Metrics update(const keel::Batch& batch) override {
    keel::Samples samples = keel::estimate_advantages(batch, agent_);
    const keel::Samples costs =
        keel::estimate_advantages(batch, batch.cost("speeding"), cost_critic_, agent_);
    samples.advantages = samples.advantages.sub(costs.advantages, options_.penalty);
    cost_critic_.fit(costs.states, costs.returns, batch.steps_before);

    return keel::improve_and_fit(agent_, samples, [&] {
      const keel::Surrogate surrogate(agent_, samples);
      const keel::CgSummary direction =
          keel::conjugate_gradients(keel::FisherProduct(agent_, samples), surrogate.gradient());
      const keel::StepSummary step =
          keel::line_search(agent_.policy.parameters(), direction, /*max_kl=*/0.02, surrogate);
      return surrogate.report(direction, step);
    });
  }

  void visit(const keel::State& /*state*/) override {}  // The trainer saves its critics.

 private:
  Options options_;
  keel::Agent agent_;
  keel::ValueFunction& cost_critic_;
};

int main(int argc, char** argv) {
  keel::Registry registry;
  registry.add_wrapper<SpeedLimit>("CarefulCheetah", "HalfCheetah-v5", "Run, but not too fast");
  registry.add_algorithm<PenalisedTrpo>("penalised", "TRPO with a fixed penalty on a cost");
  return keel::launch(argc, argv, registry);
}
