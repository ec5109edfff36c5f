#pragma once

#include <keel/algos/episode_cost.h>
#include <keel/algos/trpo.h>

namespace keel {

struct ConstrainedOptions : Trpo::Options {
  static constexpr const char* kOtherDefaults =
      "{sampler: {envs: 8, batch_steps: 4096, spike_shrinkage: 0}, value_function: {epochs: 10}}";

  ConstrainedOptions() {
    advantages.fit_value_first = false;
    max_kl = 0.03;
    cg = {};  // A cost's advantages are not standardised.
  }

  /// From a cost's name to the limit on its mean sum per episode.
  Metrics limits{};
  /// From a cost's name to the limit on the share of steps in which it is above 0.
  Metrics share_limits{};
  double headroom = 0.2;
  int64_t tightening_steps = kHalfRun;
  double cost_discount = 0.99;
  bool share_cost_critic = true;

  void declare(OptionReader& reader);
};

/// What CPO and TRPO-Lagrangian share: a critic with a head for each limited cost, their estimates
/// and their logs. A subclass gives the policy's step.
class ConstrainedAlgorithm : public Algorithm {
 public:
  /// Throws InputError, listing the task's costs, if there is no limit, or one has no such cost.
  ConstrainedAlgorithm(const ConstrainedOptions& options, const Agent& agent);

  Metrics update(const Batch& batch) final;
  [[nodiscard]] bool is_within_limits(const Metrics& channels) const final;
  void visit(const State& state) override;

 protected:
  /// One limited cost in one batch, in the cost's own units divided by `unit`.
  struct Cost {
    std::string name;
    /// Their advantages have mean 0, and are scaled so that a surrogate's improvement is the
    /// change in the cost's sum per episode.
    Samples samples;
    double excess;  ///< How far the estimate of that sum is above the aim.
    double scale;   ///< The limit's magnitude, but at least 1.
    double unit;    ///< The mean cost of a step that has one.

    /// The excess as a controller sees it. A cost can be far above its aim but not far below, so
    /// without the clip an integral would take long to unwind.
    [[nodiscard]] double error() const { return std::clamp(excess / scale, -1.0, 2.0); }
  };

  virtual Metrics improve_policy(const Samples& rewards, const std::vector<Cost>& costs,
                                 double max_kl) = 0;

  [[nodiscard]] std::vector<std::string> limited_costs() const;
  [[nodiscard]] const Agent& agent() const { return agent_; }
  [[nodiscard]] const ConstrainedOptions& options() const { return options_; }

 private:
  struct Limit {
    std::string name;
    int64_t index;  // Among the task's costs
    double value;
    bool is_share;
    EpisodeCost estimate{};
    double aim = kMissing;
  };

  std::vector<float> take_in(Limit& limit, const Batch& batch) const;
  void take_aim(Limit& limit, const Batch& batch) const;
  std::vector<Cost> measure(const Batch& batch);

  ConstrainedOptions options_;
  Agent agent_;
  std::vector<Limit> limits_;
  std::vector<ValueFunction*> critics_;  // Their heads are the limits', in order.
};

}  // namespace keel
