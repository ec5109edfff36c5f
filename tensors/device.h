#pragma once

#include <c10/core/AutogradState.h>
#include <c10/core/Device.h>

#include <string>

namespace keel {

/// Checks and starts the device that `name` gives, or throws InputError with the reason. An
/// accelerator without an index is chosen by `local_rank`, which spreads a host's ranks over them.
c10::Device open_device(const std::string& name, int local_rank = 0);

/// Keeps LibTorch and MKL on the calling thread. Keel's pool supplies the parallelism, in shards
/// that do not depend on the thread count.
void use_one_tensor_thread();

/// While it lives, backward passes run on the calling thread. LibTorch would hand them to a device
/// thread, which frees tensors after `grad()` has returned and has a cuBLAS workspace of its own.
class SameThreadAutograd {
 public:
  SameThreadAutograd() { state().set_multithreading_enabled(false); }
  ~SameThreadAutograd() { state().set_multithreading_enabled(before_); }
  SameThreadAutograd(const SameThreadAutograd&) = delete;
  SameThreadAutograd& operator=(const SameThreadAutograd&) = delete;

 private:
  static c10::AutogradState& state() { return c10::AutogradState::get_tls_state(); }
  bool before_ = state().get_multithreading_enabled();
};

}  // namespace keel
