#include <keel/algos/fisher.h>
#include <keel/optimizers/minibatches.h>
#include <keel/tensors/autograd.h>

#include "support/recall.h"
#include "support/tensor_fixtures.h"

namespace keel {
namespace {

// Three environments of ten steps, which begin in mid-episode, and end episodes in every way.
struct Remembered : Bandit {
  static constexpr int64_t kWidth = 5;

  explicit Remembered(const Spaces& spaces)
      : Bandit(spaces),
        recurrent({.network = {.hidden = {4}}, .recurrent = kWidth}, context),
        steps({.rows = 30, .rows_per_environment = 10, .memory_size = kWidth}, spaces, at::kCPU) {
    recurrent.parameters().add_(0.3 * at::randn_like(recurrent.parameters()));
    steps.states.observations.normal_();
    steps.states.memory.uniform_(-1, 1);
    for (const auto& [row, ending] : {std::pair{3, Ending::kTerminated},
                                      {9, Ending::kCut},
                                      {10, Ending::kTimeLimit},
                                      {11, Ending::kDiverged},
                                      {19, Ending::kTerminated},
                                      {29, Ending::kCut}})
      steps.host.endings[row] = ending;
    steps.upload();
  }

  // Row by row in float64, with LibTorch's own GRU cell and first derivatives only.
  [[nodiscard]] Tensor dense_fisher(int64_t stride) const {
    const int64_t inputs = steps.observation_size;
    const int64_t outputs = context.spaces.policy_outputs();
    const Tensor leaf = recurrent.parameters().to(at::kDouble).requires_grad_();
    const Mlp top(inputs + kWidth, {.hidden = {4}}, outputs);
    const auto part =
        leaf.split_with_sizes({inputs * 3 * kWidth, 3 * kWidth, kWidth * 3 * kWidth, 3 * kWidth,
                               top.size(), context.spaces.choices > 0 ? 0 : outputs});
    Tensor fisher = at::zeros({leaf.numel(), leaf.numel()}, at::kDouble);
    const auto add = [&](const Tensor& value, const Tensor& weight) {
      const Tensor slope = differentiate(value, {leaf}, Graph::kKeep)[0];
      fisher += weight.detach() * slope.outer(slope);
    };
    Tensor state;
    double rows = 0;
    for (int64_t row = 0; row < steps.rows; ++row) {
      if (row / 10 % stride != 0) continue;
      if (row == 0 || steps.host.endings[row - 1] != Ending::kNone)
        state = steps.states.memory.narrow(0, row, 1).to(at::kDouble);
      const Tensor seen = steps.states.observations.narrow(0, row, 1).to(at::kDouble);
      state = at::gru_cell(seen, state, part[0].view({inputs, -1}).t(),
                           part[2].view({kWidth, -1}).t(), part[1], part[3]);
      const Tensor output = top.forward(part[4], at::cat({seen, state}, 1))[0];
      for (int64_t i = 0; i < outputs; ++i) {
        if (context.spaces.choices > 0) {
          add(output.log_softmax(0)[i], output.softmax(0)[i]);
        } else {
          add(output[i], (-2 * part[5][i]).exp());
          add(part[5][i], at::full({}, 2.0));
        }
      }
      ++rows;
    }
    return fisher / rows;
  }

  MlpPolicy recurrent;
  Batch steps;
};

TEST(RecurrentPolicy, BothFisherProductsEqualTheDenseMatrixAcrossEpisodeEnds) {
  for (const Spaces& spaces : {continuous_spaces(2, 2), Spaces::discrete(Box::symmetric(2), 3)}) {
    Remembered made(spaces);
    for (const int stride : {1, 2}) {
      const Tensor fisher = made.dense_fisher(stride);
      for (const FisherMethod method : {FisherMethod::kAutograd, FisherMethod::kClosedForm}) {
        const FisherProduct product({made.recurrent, made.baseline, made.context},
                                    {made.steps.states, {}}, {method, stride});
        std::vector<Tensor> columns;
        for (const Tensor& unit : at::eye(fisher.size(0)).unbind())
          columns.push_back(product(unit));
        const double error = relative_error(at::stack(columns), fisher);
        EXPECT_LT(error, 1e-5);
        std::cout << "relative error " << error << '\n';
      }
    }
  }
}

TEST(RecurrentPolicy, ItsPassHasAutogradsDerivativesInEitherPrecisionAndWithImages) {
  for (const auto& [type, tolerance] : {std::pair{at::kFloat, 1e-4}, {at::kDouble, 1e-12}}) {
    Bandit made;
    if (type == at::kFloat) made.context.spaces.channels.images = {{"picture", {8, 8}}};
    const StateNetwork network(made.context, {.hidden = {6}}, 2, 19);
    constexpr int64_t kRows = 7 * 90;
    States states{.observations = at::randn({kRows, 5}, type),
                  .memory = at::randn({kRows, 19}, type),
                  .places = (at::rand({kRows}) < 0.05).add(1).cumsum(0),
                  .sequence = 90};
    if (type == at::kFloat) states.images = {at::randint(3, {kRows, 8, 8}, at::kByte)};
    const Tensor weights = network.initial_weights(Random(1, ""), 1).to(type).requires_grad_();
    const auto [output, memory] = network.forward(weights, states);
    const auto pass = network.pass(weights, states, made.pool);
    EXPECT_LT(relative_error(pass->output(), output), tolerance);
    EXPECT_LT(relative_error(pass->memory(), memory), tolerance);

    const Tensor sensitivity = at::randn_like(output).requires_grad_();
    const Tensor direction = at::randn_like(weights);
    const Tensor gradient = differentiate(output, {weights}, Graph::kExtend, sensitivity).front();
    const Tensor tangent = differentiate(gradient, {sensitivity}, Graph::kKeep, direction).front();
    EXPECT_LT(relative_error(pass->transposed_jacobian_times(sensitivity.detach()), gradient),
              tolerance);
    EXPECT_LT(relative_error(pass->jacobian_times(direction), tangent), tolerance);
  }
}

TEST(RecurrentPolicy, RefusesToActWithoutItsState) {
  const Remembered made(continuous_spaces(2, 2));
  const Policy& policy = made.recurrent;
  std::vector<float> action(2);
  EXPECT_THAT(message_of([&] { policy.actor()->act(action, nullptr, action); }),
              HasSubstr("this policy is recurrent"));
  const Tensor observations = made.steps.states.observations;
  EXPECT_THAT(message_of([&] { return policy.evaluate(policy.parameters(), {observations}); }),
              HasSubstr("lack its memory of 5 numbers"));
  EXPECT_THAT(message_of<Error>([&] { return policy.forward(policy.parameters(), observations); }),
              HasSubstr("a recurrent state"));
}

TEST(Minibatches, InSequencesEachPassCoversEveryRowInWholeRuns) {
  const Bandit bandit;
  const Minibatches minibatches({1, 40}, bandit.context, "test", /*in_sequences=*/true);
  std::vector<Tensor> all;
  minibatches.for_each(103, 0, [&](const Tensor& rows) {
    EXPECT_LE(rows.numel(), 40);
    EXPECT_EQ(minibatches.select(bandit.batch.states, rows).steps(), 5);
    EXPECT_TRUE((rows.view({-1, 5}).diff().remainder(103) == 1).all().item<bool>());
    all.push_back(rows);
  });
  EXPECT_EQ(at::cat(all).numel(), 105);
  EXPECT_GT(at::cat(all).bincount({}, 103).min().item<int64_t>(), 0);
}

}  // namespace
}  // namespace keel
