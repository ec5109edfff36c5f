#pragma once

#include <stdexcept>

namespace keel {

/// A failure while running. The launcher exits with status 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Bad usage, config or input file. The launcher exits with status 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// Tensor memory changed between epochs. The launcher exits with status 3.
class MemoryError : public Error {
 public:
  using Error::Error;
};

/// A batch that cannot be learned from, thrown before anything has changed. The trainer logs the
/// reason and goes on with the next batch.
class RefusedBatch : public Error {
 public:
  using Error::Error;
};

}  // namespace keel
