#include <keel/algos/replayed_step.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>

#include <keel/tensors/transfer.h>

namespace keel {
namespace {

// The numbers that are read after a step. The solve's own follow them.
enum Figure : uint8_t { kGradientSum, kEntropy, kAccepted, kBacktracks, kImprovement, kKl, kSolve };

}  // namespace

ReplayedStep::ReplayedStep(const Agent& agent, const NaturalGradientOptions& options,
                           std::optional<LineSearchOptions> search)
    : agent_(agent),
      options_(options),
      search_(search),
      replay_(agent.context, "the policy's step", {agent.policy.parameters()},
              replay_obstacle(agent.policy)) {}

Metrics ReplayedStep::operator()(const Samples& samples, const SurrogateOptions& objective,
                                 double max_kl) {
  // A graph makes all of its trials, and on a large batch each costs more than a wait.
  constexpr int64_t kCheapTrial = int64_t{1} << 26;
  const Tensor& parameters = agent_.policy.parameters();
  const int all = search_ ? search_->trials : 1;
  const int trials =
      samples.states.rows() * parameters.numel() < kCheapTrial ? all : std::min(all, 2);

  Tensors given = {samples.actions, samples.advantages, upload<double>({max_kl}, at::kCPU)[0]};
  if (objective.batch_bonus.defined()) given.push_back(objective.batch_bonus);
  const Tensors results =
      replay_(samples.states, given, [&](const States& states, const Tensors& inputs) {
        SurrogateOptions replayed = objective;
        if (replayed.batch_bonus.defined()) replayed.batch_bonus = inputs[3];
        return step({states, inputs[0], inputs[1]}, replayed, inputs[2], trials);
      });
  const std::vector<double> figures = download<double>(results[1]);
  require_finite_gradient(figures[kGradientSum]);
  const CgSummary direction =
      PendingCg::summary(results[0], std::span(figures).subspan(kSolve), options_.cg);
  StepSummary taken{.accepted = figures[kAccepted] > 0,
                    .backtracks = static_cast<int>(figures[kBacktracks]),
                    .trial = {figures[kImprovement], figures[kKl]}};
  if (search_ && taken.backtracks == trials && trials < all)
    taken =
        line_search(parameters, direction, max_kl, Surrogate(agent_, samples, objective), *search_);
  return step_report(figures[kEntropy], direction, taken);
}

Tensors ReplayedStep::step(const Samples& samples, const SurrogateOptions& objective,
                           const Tensor& max_kl, int trials) const {
  const Surrogate surrogate(agent_, samples, objective);
  const Tensor gradient = surrogate.pending_gradient();
  // The product owns the only autograd graph, and is destroyed at the end of this statement.
  const PendingCg direction(FisherProduct(agent_, samples, options_.fisher), gradient, options_.cg);

  const Tensor& parameters = agent_.policy.parameters();
  const Tensor length = (2 * max_kl).div(direction.figures[0].to(at::kDouble)).sqrt();
  const Tensor has_length = (length > 0).logical_and(length < std::numeric_limits<float>::max());
  Tensor searching = has_length;
  Tensor chosen = parameters;
  Tensor taken = max_kl.new_zeros({2});
  const Tensor backtracks = at::zeros_like(max_kl);
  for (int i = 0; i < trials; ++i) {
    const Tensor candidate = direction.solution.mul(length).add_(parameters);
    const Tensor trial = surrogate.pending_trial(candidate).to(at::kDouble);
    const Tensor passes = searching.logical_and(trial.abs().sum() < kInfinity);
    if (search_) {
      passes.logical_and_(trial[0] > 0).logical_and_(trial[1] <= max_kl);
      length.mul_(search_->shrink);
    }
    chosen = candidate.where(passes, chosen);
    taken = trial.where(passes, taken);
    searching = searching.logical_xor(passes);
    backtracks.add_(searching);
  }
  parameters.copy_(chosen);

  Tensors figures = {gradient.sum(),
                     surrogate.pending_entropy(),
                     has_length.logical_xor(searching),
                     backtracks,
                     taken,
                     direction.figures};
  for (Tensor& figure : figures) figure = figure.to(at::kDouble).flatten();
  return {direction.solution, at::cat(figures)};
}

}  // namespace keel
