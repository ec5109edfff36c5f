#pragma once

#include <ATen/ATen.h>
#include <torch/csrc/autograd/autograd.h>

#include <keel/algos/trpo.h>
#include <keel/experiments/registry.h>
#include <keel/value_functions/mlp_value_function.h>

// Parts that leak as users' parts do. A test finds each leak's line by the comment at its end.
namespace keel {

class AveragingCritic : public MlpValueFunction {
 public:
  AveragingCritic(const Options& options, const Context& context)
      : MlpValueFunction(options, context),
        offset_(at::zeros({}, context.device).requires_grad_()),
        average_(at::zeros({}, context.device)) {}

  void fit(const States& states, const Tensor& returns, int64_t steps_taken) override {
    MlpValueFunction::fit(states, returns, steps_taken);
    for (int step = 0; step < 200; ++step) {
      const Tensor loss = (offset_ - returns).square().mean();
      offset_.detach().sub_(torch::autograd::grad({loss}, {offset_}).front(), 0.01);
      average_ = 0.99 * average_ + 0.01 * loss;  // LEAK average
      shown_ = offset_.square();                 // Its graph is newer, but replaces the last one.
    }
  }

 private:
  Tensor offset_;
  Tensor average_;
  Tensor shown_;
};

class DiaryEnvironment : public Environment {
 public:
  [[nodiscard]] Spaces spaces() const override { return {Box::symmetric(1), Box::symmetric(1, 1)}; }
  void reset(Random& random, std::span<double> observation) override {
    observation[0] = random.normal();
  }
  Step step(std::span<const double> action, Random& random,
            std::span<double> observation) override {
    for (int i = 0; i < 500; ++i) diary_.push_back(action[0]);  // LEAK vector
    reset(random, observation);
    return {.reward = action[0]};
  }

 private:
  std::vector<double> diary_;
};

class Hoarder : public Trpo {
 public:
  struct Options : Trpo::Options {
    std::string keep = "late";
    int rank = 0;

    void declare(OptionReader& reader) {
      Trpo::Options::declare(reader);
      reader.add("keep", keep, "", {"late", "counted", "cpu", "loss", "buffer", "queue", "freed"});
      reader.add("rank", rank, "");
    }
  };

  Hoarder(const Options& options, const Agent& agent)
      : Trpo(options, agent), options_(options), agent_(agent) {}

  Metrics update(const Batch& batch) override {
    static int calls = 0;  // No checkpoint holds it.
    const Tensor& weights = agent_.policy.parameters();
    const int64_t epoch = 1 + batch.steps_before / batch.rows / agent_.context.ranks.size();
    const std::string keep = agent_.context.ranks.rank() == options_.rank ? options_.keep : "";
    if (keep == "late" && epoch == 16) kept_.push_back(weights.clone());       // LEAK late
    if (keep == "counted" && ++calls == 16) kept_.push_back(weights.clone());  // LEAK counted
    if (keep == "cpu") kept_.push_back(at::zeros({10}));                       // LEAK cpu
    if (keep == "loss") {
      const Tensor leaf = weights.detach().requires_grad_();
      const Tensor states = leaf.new_ones({16, batch.observation_size});
      kept_.push_back(agent_.policy.forward(leaf, states).entropy());  // LEAK loss
    }
    if (keep == "buffer" && buffer_.size() < 8) buffer_.emplace_back(1 << 20);
    if (keep == "queue") {  // A full queue of the last 8 epochs, beside a smaller leak.
      buffer_.emplace_back(1 << 20);
      if (buffer_.size() > 8) buffer_.erase(buffer_.begin());
      notes_.emplace_back(100000, 'x');  // LEAK queue
    }
    if (keep == "freed") kept_.assign(epoch < 16 ? 1 : 0, weights.clone());
    return Trpo::update(batch);
  }

 private:
  Options options_;
  Agent agent_;
  std::vector<Tensor> kept_;
  std::vector<std::vector<float>> buffer_;
  std::vector<std::string> notes_;
};

inline void add_planted_leaks(Registry& registry) {
  registry.add_value_function<AveragingCritic>("averaging");
  registry.add_environment<DiaryEnvironment>("diary", "", 20);
  registry.add_algorithm<Hoarder>("hoarder");
}

}  // namespace keel
