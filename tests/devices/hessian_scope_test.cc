#include <keel/optimizers/hessian_vector_product.h>

#include "support/devices.h"

namespace keel {
namespace {

using HessianScope = DeviceTest;
KEEL_ON_EVERY_DEVICE(HessianScope);

Tensor bumpy(const Tensor& x) { return x.view({8, 8}).mm(x.view({8, 8})).tanh().sum(); }

TEST_P(HessianScope, TheGraphIsGoneAfterRelease) {
  const MemoryProbe probe(device());
  const Tensor point = at::randn({64}).to(device());
  const MemoryReading before = probe.read();
  std::optional<c10::weak_intrusive_ptr<c10::StorageImpl>> saved;
  HessianVectorProduct product(
      [&](const Tensor& x) {
        const Tensor inner = x.tanh();
        saved = inner.storage().getWeakStorageImpl();
        return bumpy(inner);
      },
      point);
  const MemoryReading with_graph = probe.read();
  EXPECT_GT(with_graph.blocks, before.blocks);
  EXPECT_FALSE(product(point).requires_grad());
  EXPECT_EQ(probe.read(), with_graph);
  EXPECT_TRUE(saved && !saved->expired());

  product.release();
  EXPECT_TRUE(saved && saved->expired());
  EXPECT_EQ(probe.read(), before);
  EXPECT_THAT(message_of<Error>([&] { product(point); }), HasSubstr("after its release"));
}

TEST_P(HessianScope, AThousandProductsWithOneThrowingLeaveNothing) {
  const MemoryProbe probe(device());
  const Tensor point = at::randn({64}).to(device());
  const MemoryReading before = probe.read();
  int calls = 0;
  int failures = 0;
  for (int i = 0; i < 1000; ++i) {
    try {
      const HessianVectorProduct product(
          [&](const Tensor& x) {
            const Tensor inner = x.tanh();
            inner.register_hook([&](const Tensor&) {  // Called twice a round: this is a product's.
              if (++calls == 1000) throw Error("midway");
            });
            return bumpy(inner);
          },
          point);
      product(point);
    } catch (const Error&) {
      ++failures;
    }
    ASSERT_EQ(probe.read(), before) << "after product " << i;
  }
  EXPECT_EQ(failures, 1);
}

}  // namespace
}  // namespace keel
