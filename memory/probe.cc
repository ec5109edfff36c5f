#include <keel/memory/probe.h>

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/alignment.h>
#include <c10/core/impl/alloc_cpu.h>

#include <atomic>

#include <keel/core/memory_account.h>
#include <keel/memory/ledger.h>

namespace keel {
namespace {

// Keeps each block's size in front of it, so counting needs no table and no lock.
class CountingAllocator : public c10::Allocator {
 public:
  static CountingAllocator& instance() {
    // Never destroyed: static tensors are freed after static objects are gone.
    static CountingAllocator* const kInstance = [] {
      auto* const allocator = new CountingAllocator;
      allocator->earlier_deleter_ = c10::GetCPUAllocator()->raw_deleter();
      c10::SetCPUAllocator(allocator, /*priority=*/100);
      return allocator;
    }();
    return *kInstance;
  }

  c10::DataPtr allocate(size_t size) override {
    if (size == 0) return {nullptr, nullptr, release, c10::kCPU};
    char* block = nullptr;
    {
      const Ledger::Pause not_heap;
      block = static_cast<char*>(c10::alloc_cpu(size + 2 * c10::gAlignment));
    }
    char* data = block + c10::gAlignment;
    if (starts_a_page(data)) data += c10::gAlignment;
    header_of(data) = {block, static_cast<int64_t>(size), MemoryAccount::current(), tag_for(data)};
    const int64_t now = count(header_of(data), 1);
    for (int64_t peak = peak_; peak < now && !peak_.compare_exchange_weak(peak, now);) {
    }
    Ledger::allocated(data, size, Ledger::Kind::kTensor);
    if (c10::memoryProfilingEnabled()) c10::profiledCPUMemoryReporter().New(data, size);
    return {data, data, release, c10::kCPU};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return release_any; }
  void copy_data(void* target, const void* source, size_t size) const override {
    default_copy_data(target, source, size);
  }

  [[nodiscard]] MemoryReading read() const { return {bytes_, bytes_, blocks_}; }
  int64_t take_peak() { return peak_.exchange(bytes_); }

 private:
  struct Header {
    char* block;
    int64_t bytes;
    MemoryAccount* account;
    uintptr_t tag;
  };

  static Header& header_of(void* data) { return static_cast<Header*>(data)[-1]; }
  static uintptr_t tag_for(void* data) { return ~reinterpret_cast<uintptr_t>(data); }
  static bool starts_a_page(void* data) { return reinterpret_cast<uintptr_t>(data) % 4096 == 0; }

  int64_t count(const Header& header, int sign) {
    if (header.account != nullptr) {
      header.account->bytes += sign * header.bytes;
      header.account->blocks += sign;
    }
    blocks_ += sign;
    return bytes_ += sign * header.bytes;
  }

  static void release(void* data) {
    if (data == nullptr) return;
    Ledger::freed(data);
    Header& header = header_of(data);
    header.tag = 0;
    instance().count(header, -1);
    if (c10::memoryProfilingEnabled()) c10::profiledCPUMemoryReporter().Delete(data);
    c10::free_cpu(header.block);
  }

  // oneDNN frees through whichever allocator is current, even what it got from an earlier one. The
  // word before a block tells whose it is, and can be read unless the block starts a page.
  [[gnu::no_sanitize_address]] static void release_any(void* data) {
    if (!starts_a_page(data) && static_cast<uintptr_t*>(data)[-1] == tag_for(data)) {
      release(data);
    } else if (instance().earlier_deleter_ != nullptr) {
      instance().earlier_deleter_(data);
    }
  }

  c10::DeleterFnPtr earlier_deleter_ = nullptr;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> blocks_ = 0;
  std::atomic<int64_t> peak_ = 0;
};

constexpr auto kAllPools = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);

c10::CachingDeviceAllocator::DeviceStats statistics(c10::Device device) {
  return c10::getDeviceAllocator(device.type())->getDeviceStats(device.index());
}

}  // namespace

MemoryProbe::MemoryProbe(c10::Device device) : device_(device) {
  CountingAllocator::instance();
  // A first tensor starts the device's allocator, and tells which index a bare "cuda" means.
  if (!device.is_cpu()) device_ = at::empty({1}, device).device();
}

MemoryReading MemoryProbe::read() const {
  if (device_.is_cpu()) return CountingAllocator::instance().read();
  const auto now = statistics(device_);
  return {now.allocated_bytes[kAllPools].current, now.requested_bytes[kAllPools].current,
          now.allocation[kAllPools].current};
}

int64_t MemoryProbe::reserved_bytes() const {
  return device_.is_cpu() ? 0 : statistics(device_).reserved_bytes[kAllPools].current;
}

int64_t MemoryProbe::take_peak() const {
  if (device_.is_cpu()) return CountingAllocator::instance().take_peak();
  return statistics(device_).allocated_bytes[kAllPools].peak;
}

bool MemoryProbe::responds() const {
  constexpr int64_t kBytes = 1000;
  const MemoryReading before = read();
  at::Tensor trial = at::empty({kBytes}, at::device(device_).dtype(at::kByte));
  const MemoryReading during = read();
  trial.reset();
  return during.allocated_bytes >= before.allocated_bytes + kBytes &&
         during.requested_bytes == before.requested_bytes + kBytes &&
         during.blocks == before.blocks + 1 && read() == before;
}

}  // namespace keel
