#pragma once

#include <ATen/record_function.h>

#include <string>

namespace keel {

/// While it lives, it notes an operator of this thread that makes the host and an accelerator wait
/// for each other. A graph cannot hold one, and CUDA recovers badly from a capture that tries.
class HostWaits {
 public:
  HostWaits();
  ~HostWaits() { at::removeCallback(handle_); }
  HostWaits(const HostWaits&) = delete;
  HostWaits& operator=(const HostWaits&) = delete;

  /// What the first such operator did, or nothing.
  [[nodiscard]] const std::string& first() const { return first_; }

 private:
  std::string first_;
  at::RecordFunctionGuard recording_;
  at::CallbackHandle handle_;
};

}  // namespace keel
