#include <keel/nn/cpu_pass.h>
#include <keel/tensors/autograd.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

void expect_equal_to_autograd(const Mlp& mlp, int64_t rows, const Kernels& kernels) {
  ThreadPool pool(3);
  const Tensor weights = 0.3 * at::randn({mlp.size()});
  const Tensor inputs = at::randn({rows, mlp.widths().front()});
  const Tensor direction = at::randn_like(weights);
  const Tensor sensitivity = at::randn({rows, mlp.widths().back()});

  const Tensor leaf = weights.to(at::kDouble).requires_grad_();
  const Tensor u = sensitivity.to(at::kDouble).requires_grad_();
  const Tensor output = mlp.forward(leaf, inputs.to(at::kDouble));
  const Tensor pulled = differentiate(output, {leaf}, Graph::kExtend, u)[0];
  const Tensor pushed = differentiate(pulled, {u}, Graph::kFree, direction.to(at::kDouble))[0];

  const auto pass = make_cpu_pass(mlp, weights, inputs, pool, kernels);
  EXPECT_LT(relative_error(pass->output(), output), 1e-5);
  for (const char* const when : {"at first", "after the hint"}) {
    EXPECT_LT(relative_error(pass->jacobian_times(direction), pushed), 1e-5) << when;
    EXPECT_LT(relative_error(pass->transposed_jacobian_times(sensitivity), pulled), 1e-5) << when;
    const Tensor in_turn =
        pass->transposed_jacobian_times(pass->jacobian_times(direction) * sensitivity);
    EXPECT_TRUE(pass->gauss_newton_times(direction, sensitivity).equal(in_turn)) << when;
    pass->expect_many_products();
  }

  const auto generic = mlp.pass(leaf, inputs.to(at::kDouble), pool);
  EXPECT_LT(relative_error(generic->jacobian_times(direction.to(at::kDouble)), pushed), 1e-12);
  EXPECT_LT(relative_error(generic->transposed_jacobian_times(u.detach()), pulled), 1e-12);
}

TEST(Mlp, EveryKernelSetEqualsAutogradOnAwkwardShapes) {
  at::manual_seed(1);
  for (const Kernels& kernels : supported_kernels()) {
    for (const Activation activation : {Activation::kTanh, Activation::kRelu}) {
      for (const std::vector<int>& hidden :
           {std::vector<int>{}, {1}, {64, 64}, {33, 100, 7}, {7, 130, 41}}) {
        for (const auto& [rows, outputs] : {std::pair{1, 17}, {65, 1}, {262, 3}, {531, 17}}) {
          expect_equal_to_autograd(Mlp(11, {hidden, activation}, outputs), rows, kernels);
        }
      }
    }
  }
}

TEST(Mlp, ALimitLeavesOutTheWiderKernels) {
  const std::vector<Kernels> all = supported_kernels();
  ASSERT_EQ(supported_kernels("default").size(), 1);
  EXPECT_EQ(supported_kernels("default").front().multiply, all.back().multiply);
  const size_t up_to_avx2 = std::min<size_t>(all.size(), 2);
  EXPECT_EQ(supported_kernels("avx2").front().multiply, all[all.size() - up_to_avx2].multiply);
  EXPECT_EQ(supported_kernels("avx512").size(), all.size());
}

TEST(Mlp, TanhIsAccurateFromTinyToHuge) {
  const Tensor positive = at::logspace(-20, 20, 8000);
  const Tensor inputs = at::cat({positive, -positive});
  for (const Kernels& kernels : supported_kernels()) {
    const Tensor values = inputs.clone();
    kernels.activate(Activation::kTanh, values.data_ptr<float>(), values.numel());
    EXPECT_LT((values / inputs.to(at::kDouble).tanh() - 1).abs().max().item<double>(), 5e-7);
  }
}

TEST(Distribution, GaussianValuesMatchTheFormulas) {
  const auto p = Distribution::gaussian(at::full({1, 1}, 1), at::full({1}, std::log(2)));
  const auto q = Distribution::gaussian(at::zeros({1, 1}), at::zeros({1}));
  EXPECT_NEAR(p.log_probability(at::full({1, 1}, 3.0)).item<double>(), -2.112086, 1e-5);
  EXPECT_NEAR(p.entropy().item<double>(), 2.112086, 1e-5);
  EXPECT_NEAR(p.kl(q).item<double>(), 2 - std::log(2), 1e-5);
}

TEST(Distribution, CategoricalValuesMatchTheFormulas) {
  const auto p = Distribution::categorical(at::tensor({1.F, 3.F}).log().view({1, 2}));
  const auto q = Distribution::categorical(at::zeros({1, 2}));
  EXPECT_NEAR(p.log_probability(at::ones({1, 1})).item<double>(), std::log(0.75), 1e-6);
  EXPECT_NEAR(p.entropy().item<double>(), 0.562335, 1e-6);
  EXPECT_NEAR(p.kl(q).item<double>(), 0.130812, 1e-6);
}

}  // namespace
}  // namespace keel
