#pragma once

#include <gtest/gtest.h>

#include <keel/core/errors.h>
#include <keel/memory/guard.h>

namespace keel {

/// A GoogleTest assertion that tensor memory is the same after each of `epochs` epochs, once the
/// warm-up is over. `trainer` is a Trainer, or anything with `run_epoch()` and `device()`.
///
///     EXPECT_TRUE(keel::has_constant_memory(trainer, 100));
template <typename Trainable>
testing::AssertionResult has_constant_memory(Trainable& trainer, int epochs) {
  if (epochs <= MemoryGuard::kWarmUpEpochs) {
    return testing::AssertionFailure() << "the first " << MemoryGuard::kWarmUpEpochs
                                       << " epochs are warm-up, so more are needed";
  }
  try {
    MemoryGuard guard(trainer.device());
    for (int epoch = 1; epoch <= epochs; ++epoch) {
      trainer.run_epoch();
      guard.end_epoch(epoch);
    }
  } catch (const MemoryError& error) {
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionSuccess() << "memory was constant for " << epochs << " epochs";
}

}  // namespace keel
