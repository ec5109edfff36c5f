#pragma once

#include <keel/envs/environment.h>

namespace keel {

/// An environment that passes every call on to another. Override the calls that you want to change,
/// and register it with `Registry::add_wrapper`, which keeps the inner task's options. Video and
/// `watch` draw the inner environment. examples/penalised_trpo.cc adds a cost in this way.
class EnvironmentWrapper : public Environment {
 public:
  explicit EnvironmentWrapper(std::unique_ptr<Environment> inner) : inner_(std::move(inner)) {}

  [[nodiscard]] Spaces spaces() const override { return inner_->spaces(); }
  void reset(Random& random, std::span<double> observation) override {
    inner_->reset(random, observation);
  }
  Step step(std::span<const double> action, Random& random,
            std::span<double> observation) override {
    return inner_->step(action, random, observation);
  }
  void report_channels(ChannelValues& values) const override { inner_->report_channels(values); }
  void set_progress(double share) override { inner_->set_progress(share); }
  void visit(const State& state) override { inner_->visit(state); }

  [[nodiscard]] Environment& inner() const { return *inner_; }

 private:
  std::unique_ptr<Environment> inner_;
};

}  // namespace keel
