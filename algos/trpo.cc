#include <keel/algos/trpo.h>

#include <keel/algos/for_spaces.h>

namespace keel {

Trpo::Trpo(const Options& options, const Agent& agent)
    : options_(for_spaces(options, agent.context.spaces)), agent_(agent) {
  options.fisher.check(agent);
}

Metrics Trpo::update(const Batch& batch) {
  const Samples samples = estimate_advantages(batch, agent_, options_.advantages);
  const double max_kl = options_.kl_for(batch, agent_.context.spaces);
  const SurrogateOptions objective = options_.surrogate_for(batch, agent_.context);

  return improve_and_fit(agent_, samples, [&] {
    if (replayed_) return replayed_(samples, objective, max_kl);
    const Surrogate surrogate(agent_, samples, objective);
    const Tensor gradient = surrogate.gradient();
    // The product owns the only graph, and is destroyed at the end of this statement.
    const CgSummary direction =
        conjugate_gradients(FisherProduct(agent_, samples, options_.fisher), gradient, options_.cg);
    const StepSummary step =
        line_search(agent_.policy.parameters(), direction, max_kl, surrogate, options_.line_search);
    return surrogate.report(direction, step);
  });
}

}  // namespace keel
