#pragma once

#include <c10/core/Device.h>

#include <cstdint>

namespace keel {

/// The live tensors of the whole process on one device.
struct MemoryReading {
  /// On CUDA this is `torch.cuda.memory_allocated`, in which blocks are rounded up.
  int64_t allocated_bytes = 0;
  int64_t requested_bytes = 0;
  int64_t blocks = 0;

  bool operator==(const MemoryReading&) const = default;
};

/// Reads a device's allocator. On the CPU, the first probe puts a counter in front of LibTorch's
/// allocator, and tensors made before that are not counted.
class MemoryProbe {
 public:
  explicit MemoryProbe(c10::Device device);

  [[nodiscard]] MemoryReading read() const;
  /// The most allocated bytes since the last call.
  [[nodiscard]] int64_t take_peak() const;
  /// Whether a trial tensor moves all three counters, and freeing it moves them back. If not, equal
  /// readings prove nothing.
  [[nodiscard]] bool responds() const;
  [[nodiscard]] c10::Device device() const { return device_; }

 private:
  c10::Device device_;
};

}  // namespace keel
