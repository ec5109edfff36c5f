#include <keel/algos/npg.h>

#include <keel/algos/for_spaces.h>

namespace keel {

Npg::Npg(const Options& options, const Agent& agent)
    : options_(for_spaces(options, agent.context.spaces)), agent_(agent) {
  options.fisher.check(agent);
}

Metrics Npg::update(const Batch& batch) {
  const Samples samples = estimate_advantages(batch, agent_, options_.advantages);
  const double kl = options_.kl_for(batch, agent_.context.spaces);
  const SurrogateOptions objective = options_.surrogate_for(batch, agent_.context);

  return improve_and_fit(agent_, samples, [&] {
    if (replayed_) return replayed_(samples, objective, kl);
    const Surrogate surrogate(agent_, samples, objective);
    const Tensor gradient = surrogate.gradient();
    const CgSummary direction =
        conjugate_gradients(FisherProduct(agent_, samples, options_.fisher), gradient, options_.cg);
    return surrogate.report(direction,
                            natural_step(agent_.policy.parameters(), direction, kl, surrogate));
  });
}

}  // namespace keel
