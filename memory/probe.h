#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace keel {

/// The memory held by all of the process's live tensors on one device.
struct MemoryReading {
  /// Includes the allocator's rounding of block sizes. On CUDA it is `torch.cuda.memory_allocated`;
  /// on the CPU it equals `requested_bytes`.
  int64_t allocated_bytes = 0;
  int64_t requested_bytes = 0;  ///< Before rounding.
  int64_t blocks = 0;           ///< The number of live allocations.

  bool operator==(const MemoryReading&) const = default;
};

/// Reads the tensor allocator's statistics for one device. The first probe, on any device, replaces
/// LibTorch's CPU allocator with a counting one for the rest of the process. CPU tensors allocated
/// before that are not counted.
///
///     const MemoryProbe probe(c10::kCPU);
///     const MemoryReading before = probe.read();
///     run_update();
///     const int64_t growth = probe.read().requested_bytes - before.requested_bytes;
class MemoryProbe {
 public:
  explicit MemoryProbe(c10::Device device);

  [[nodiscard]] MemoryReading read() const;
  /// What an accelerator's allocator holds, in use or not: `torch.cuda.memory_reserved`. It alone
  /// counts the memory of a CUDA graph. On the CPU it is 0.
  [[nodiscard]] int64_t reserved_bytes() const;
  /// The peak of `allocated_bytes`. On the CPU it is that since any probe's last call. An
  /// accelerator's is `torch.cuda.max_memory_allocated`, which is the program's to reset.
  [[nodiscard]] int64_t take_peak() const;
  /// A self-test: true if allocating a small tensor raises all three counters and freeing it
  /// restores them. If false, equal readings do not rule out a leak. Other threads must not
  /// allocate or free tensors during the call.
  [[nodiscard]] bool responds() const;
  [[nodiscard]] c10::Device device() const { return device_; }

 private:
  c10::Device device_;
};

}  // namespace keel
