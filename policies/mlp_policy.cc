#include <keel/policies/mlp_policy.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/full.h>

#include <cmath>

#include <keel/tensors/autograd.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

// Small first outputs make the first policy the same in every state.
constexpr double kOutputGain = 0.01;
constexpr double kLearnedStart = -0.5;
constexpr double kScheduledFall = 1.2;

// Short steps average their noise away, so they need more of it to explore as far as long ones.
double starting_log_std(double autocorrelation) {
  return std::max(-1.0, -1.6 * (1 - autocorrelation));
}

Head head_for(const Spaces& spaces, const MlpPolicy::Options& options) {
  if (spaces.choices > 0) return Head::kLogits;
  return options.state_dependent_std ? Head::kMeanAndLogStd : Head::kMean;
}

int64_t output_size(const Spaces& spaces, Head head) {
  return spaces.policy_outputs() * (head == Head::kMeanAndLogStd ? 2 : 1);
}

Network padded(Network network, const Spaces& spaces) {
  std::vector<float>& bias = network.layers.back().bias;
  std::ranges::transform(padding_logits(spaces), bias, bias.begin(), std::plus());
  return network;
}

// The Fisher information of a log-std is 2, and 0 where the clamp has cut it off.
Tensor log_std_information(const Tensor& log_std) {
  return 2 * (log_std == log_std.clamp(kMinLogStd, kMaxLogStd)).to(log_std.scalar_type());
}

}  // namespace

MlpPolicy::MlpPolicy(const Options& options, const Context& context)
    : Policy(context, options.scale_actions ? context.spaces.range_units() : ActionUnits()),
      options_(options),
      head_(head_for(context.spaces, options)),
      network_(context, options.network, output_size(context.spaces, head_), options.recurrent) {
  const int64_t actions = context.spaces.action.size();
  const Tensor network = network_.initial_weights(Random(context.seed, "policy"), kOutputGain);
  network_.mlp().layers(network_.mlp_part(network)).front().weight.mul_(options.input_weight_scale);
  const double noise =
      options.initial_log_std.value_or(options.log_std_steps == 0 ? kLearnedStart : 0);
  if (head_ == Head::kMeanAndLogStd) network.slice(0, -actions).fill_(noise);
  set_parameters(at::cat({network, at::full({head_ == Head::kMean ? actions : 0}, noise)}));
}

Tensor MlpPolicy::learned_part(const Tensor& change) const {
  return options_.log_std_steps > 0 ? change - change.mean(-1, true) : change;
}

void MlpPolicy::follow_schedule(const BatchHeader& batch) {
  if (options_.log_std_steps == 0 || head_ != Head::kMean) return;
  const Tensor noise = log_std(parameters());
  if (const auto spread = options_.log_std_spread) {
    const Tensor level = noise.mean();
    noise.copy_(learned_part((noise - level).clamp(-*spread, *spread)) + level);
  }
  const double start = options_.initial_log_std.value_or(std::max(
      starting_log_std(batch.autocorrelation), options_.final_log_std.value_or(-kInfinity)));
  // The first batch has measured where to start. Weights from another run may be lower already.
  if (batch.steps_before == 0 && !options_.initial_log_std)
    noise.add_((start - noise.mean()).clamp_max(0));
  // From the present level, so that neither stored weights nor a longer run make the noise jump.
  const int64_t taken = batch.rows * context().ranks.size();
  const int64_t left = std::max<int64_t>(0, options_.log_std_steps - batch.steps_before - taken);
  const double share = static_cast<double>(taken) / static_cast<double>(taken + left);
  const Tensor way =
      options_.final_log_std.value_or(std::max<double>(kMinLogStd, start - kScheduledFall)) -
      noise.mean();
  noise.add_(options_.final_log_std ? way : way.clamp_max(0), share);
}

// The drift is a step that no trust region bounds. It can topple a policy that holds a balance.
void MlpPolicy::cancel_drift(const std::vector<double>& drift) {
  if (!options_.cancel_drift) return;
  const Tensor column = upload(drift, context().device).to(at::kFloat).unsqueeze(1);
  for (const auto& [weight, bias] : network_.input_layers(weights(parameters())))
    bias.add_(weight.slice(0, 0, std::ssize(drift)).mul(column).sum(0));
}

Distribution MlpPolicy::interpret(const Tensor& output, const Tensor& log_std) const {
  if (head_ == Head::kLogits) return choices_(output);
  if (head_ == Head::kMean) {
    const bool hides_mean = options_.log_std_steps > 0 && log_std.requires_grad();
    return Distribution::gaussian(
        output, hides_mean ? log_std.detach() + learned_part(log_std - log_std.detach()) : log_std);
  }
  const std::vector<Tensor> halves = output.chunk(2, 1);
  return Distribution::gaussian(halves[0], halves[1]);
}

Decision MlpPolicy::decide(const Tensor& parameters, const States& states) const {
  const auto [output, memory] = network_.forward(weights(parameters), states);
  return {interpret(output, log_std(parameters)), memory};
}

Distribution MlpPolicy::evaluate(const Tensor& parameters, const States& states) const {
  const Tensor flat = parameters.detach();
  return interpret(network_.pass(weights(flat), states, context().pool)->output(), log_std(flat))
      .masked(states.action_mask);
}

// Autograd differentiates the objective with respect to the outputs, and the pass does the rest.
Tensor MlpPolicy::gradient(const States& states, const Objective& objective) const {
  const at::AutoGradMode record(true);
  const auto pass = network_.pass(weights(parameters()), states, context().pool);
  const Tensor output = pass->output().detach().requires_grad_();
  const Tensor noise = log_std(parameters()).detach().requires_grad_();
  const auto gradients = differentiate(
      objective(interpret(output, noise).masked(states.action_mask)), {output, noise});
  return at::cat({pass->transposed_jacobian_times(gradients[0]), gradients[1]});
}

// A row's score depends on its own outputs alone, so one pass and one derivative serve every sum.
Tensor MlpPolicy::score_sums(const States& states, const Tensor& actions,
                             const Tensor& weights) const {
  const at::AutoGradMode record(true);
  const auto pass = network_.pass(this->weights(parameters()), states, context().pool);
  const Tensor output = pass->output().detach().requires_grad_();
  const Tensor noise = log_std(parameters()).expand({states.rows(), -1}).detach().requires_grad_();
  const auto scores = differentiate(
      interpret(output, noise).masked(states.action_mask).log_probability(actions).sum(),
      {output, noise});
  std::vector<Tensor> sums;
  for (const Tensor& row : weights.unbind())
    sums.push_back(pass->transposed_jacobian_times(scores[0] * row.unsqueeze(1)));
  return at::cat({at::stack(sums), weights.mm(scores[1])}, 1);
}

// F = Jᵀ M J, where M is the Fisher matrix of the distributions with respect to the network's
// outputs (Schulman et al., 2015, appendix C.1).
Policy::Product MlpPolicy::network_fisher(const States& states) const {
  const std::shared_ptr pass = network_.pass(weights(parameters()), states, context().pool);
  pass->expect_many_products();
  const Tensor& output = pass->output();
  const Distribution distribution =
      interpret(output, log_std(parameters())).masked(states.action_mask);
  const double per_row = 1 / static_cast<double>(output.size(0));
  if (head_ == Head::kLogits) {  // M = diag(p) - p pᵀ
    const auto metric = [all = distribution.location().exp(), per_row](const Tensor& tangent,
                                                                       int64_t first) {
      const Tensor p = all.narrow(0, first, tangent.size(0));
      const Tensor u = tangent.reshape_as(p);
      return (u - (p * u).sum(-1, true)).mul_(p).mul_(per_row).reshape_as(tangent);
    };
    return [pass, metric](const Tensor& vector) { return pass->metric_times(vector, metric); };
  }
  Tensor diagonal = (-2 * distribution.log_std()).exp();
  if (head_ == Head::kMeanAndLogStd) {
    diagonal = at::cat({diagonal, log_std_information(output.chunk(2, 1)[1])}, 1);
  }
  return [pass, full = (diagonal * per_row).expand_as(output).contiguous()](const Tensor& vector) {
    return pass->gauss_newton_times(vector, full);
  };
}

Policy::Product MlpPolicy::closed_form_fisher_at(const States& states) const {
  return [this, network = network_fisher(states),
          information = log_std_information(log_std(parameters()))](const Tensor& vector) {
    return at::cat(
        {network(weights(vector)), learned_part(information * learned_part(log_std(vector)))});
  };
}

std::unique_ptr<Actor> MlpPolicy::actor() const {
  const Tensor host = parameters().cpu();
  auto actor = network_.encoders().empty()
                   ? make_mlp_actor(padded(network_.network(weights(host)), context().spaces),
                                    head_, download(log_std(host)))
                   : Policy::actor();
  actor->units = units();
  return actor;
}

void MlpPolicy::visit(const State& state) {
  network_.visit(state, weights(parameters()));
  if (head_ == Head::kMean) visit_tensor(state, "log_std", log_std(parameters()));
}

Network MlpPolicy::deterministic_network() const {
  Network network = padded(network_.network(weights(parameters())), context().spaces);
  if (head_ == Head::kMeanAndLogStd) {
    const auto [weight, bias] =
        network_.mlp().layers(network_.mlp_part(weights(parameters()))).back();
    const int64_t actions = bias.size(0) / 2;
    network.layers.back() = {weight.size(0), actions, download(weight.slice(1, 0, actions)),
                             download(bias.slice(0, 0, actions))};
  }
  Network::Layer& last = network.layers.back();
  for (int64_t k = 0; k < std::ssize(units().scale); ++k) {
    last.bias[k] = static_cast<float>(units().offset[k] + units().scale[k] * last.bias[k]);
    for (int64_t i = 0; i < last.inputs; ++i)
      last.weight[i * last.outputs + k] *= static_cast<float>(units().scale[k]);
  }
  return network;
}

}  // namespace keel
