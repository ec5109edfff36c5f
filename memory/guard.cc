#include <keel/memory/guard.h>

#include <iostream>

#include <keel/core/errors.h>
#include <keel/core/machine.h>
#include <keel/core/text.h>

namespace keel {
namespace {

using Check = MemoryOptions::Check;

std::string with_sign(int64_t value) { return (value < 0 ? "" : "+") + with_commas(value); }

std::string describe_change(int64_t epoch, c10::Device device, const MemoryReading& before,
                            const MemoryReading& after) {
  const int64_t bytes = after.allocated_bytes - before.allocated_bytes;
  const int64_t requested = after.requested_bytes - before.requested_bytes;
  return concat("memory ", bytes > 0 ? "grew" : "changed", " in epoch ", epoch, " on ",
                device.str(), ": ", with_commas(before.allocated_bytes), " -> ",
                with_commas(after.allocated_bytes), " bytes (", with_sign(bytes), ", ",
                requested != bytes ? concat(with_sign(requested), " requested, ") : "",
                with_sign(after.blocks - before.blocks), " blocks); `keel memcheck` shows where");
}

}  // namespace

MemoryGuard::MemoryGuard(c10::Device device, const MemoryOptions& options)
    : probe_(device), options_(options) {
  if (options.check == Check::kOff || probe_.responds()) return;
  const std::string reason = concat(
      "the memory guard cannot vouch for this run: a trial tensor did not move all of the counters "
      "on ",
      probe_.device().str(),
      ". Use PyTorch's own caching allocator (no backend:cudaMallocAsync in "
      "PYTORCH_CUDA_ALLOC_CONF "
      "or PYTORCH_ALLOC_CONF, and no PYTORCH_NO_CUDA_MEMORY_CACHING), or set memory.check=off");
  if (options.check == Check::kAssert) throw InputError(reason);
  std::cerr << "warning: " << reason << '\n';
  options_.check = Check::kOff;
}

Metrics MemoryGuard::end_epoch(int64_t epoch, bool updated) {
  const MemoryReading reading = probe_.read();
  if (warm_up_left_ > 0) {
    warm_up_left_ -= updated ? 1 : 0;
    baseline_ = reported_ = reading;
  } else if (options_.check != Check::kOff) {
    ++compared_;
    changed_ |= reading != baseline_;
    if (reading != baseline_ && reading != reported_) {
      const std::string message = describe_change(epoch, probe_.device(), baseline_, reading);
      if (options_.check == Check::kAssert) throw MemoryError(message);
      std::cerr << "warning: " << message << '\n';
      reported_ = reading;
    }
  }
  return {{"memory_allocated", reading.allocated_bytes},
          {"memory_peak", probe_.take_peak()},
          {"rss", resident_bytes()}};
}

}  // namespace keel
