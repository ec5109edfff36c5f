#pragma once

#include <stdexcept>

namespace keel {

/// A run-time failure, and the base of Keel's exceptions. The launcher exits with status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Bad usage, config or input file. The launcher exits with status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A memory check failed: tensor memory changed between epochs, or the heap kept growing under
/// `memory.heap: assert`. The launcher exits with status 3.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A batch cannot be learned from, for example because an advantage or a gradient is not finite.
/// Throw it on every rank before changing the policy, since nothing is rolled back. The trainer
/// records the reason and samples a new batch; `Trainer::kMostRefusals` in a row end the run.
class RefusedBatch : public Error {
 public:
  using Error::Error;
};

}  // namespace keel
