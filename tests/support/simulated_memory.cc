#include <ATen/ops/from_blob.h>
#include <c10/core/impl/alloc_cpu.h>

#include <array>
#include <atomic>
#include <mutex>
#include <set>

#include "support/simulated_device.h"
#include "support/simulated_memory.h"

namespace keel::simulated {
namespace {

// Device addresses are host addresses with this bit set, which no CPU can dereference.
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 62;

struct Totals {
  c10::CachingDeviceAllocator::DeviceStats statistics;
  int64_t ordinary = 0;
  int64_t highest_ordinary = 0;
  int64_t pooled = 0;
};

std::atomic<bool> counters_dead = false;
std::mutex memory_mutex;
std::array<Totals, kDevices> totals;
std::set<const void*> pinned_blocks;

void* flip(const void* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) ^ kDeviceBit);
}

void count(const Block& block, bool add) {
  const std::lock_guard lock(memory_mutex);
  Totals& own = totals.at(block.index);
  auto& stats = own.statistics;
  for (const auto& [stat, amount] :
       {std::pair{&stats.allocated_bytes, (block.size + 511) / 512 * 512},
        {&stats.requested_bytes, block.size},
        {&stats.allocation, 1}}) {
    add ? stat->front().increase(amount) : stat->front().decrease(amount);
  }
  const auto bytes = static_cast<int64_t>(block.size);
  if (block.is_pooled && add) own.pooled += bytes;
  if (!block.is_pooled) own.ordinary += add ? bytes : -bytes;
  own.highest_ordinary = std::max(own.highest_ordinary, own.ordinary);
}

struct Allocator : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t size) override {
    const c10::Device device(kType, current_index);
    if (size == 0) return {nullptr, device};
    const auto block = std::make_shared<Block>(size, current_index);
    block->is_pooled = capture_pool != nullptr;
    if (block->is_pooled) capture_pool->push_back(block);
    count(*block, true);
    const auto release = [](void* context) {
      const std::unique_ptr<std::shared_ptr<Block>> old(
          static_cast<std::shared_ptr<Block>*>(context));
      count(**old, false);
    };
    return {flip(block->host), new std::shared_ptr(block), release, device};
  }
  void copy_data(void* target, const void* source, size_t size) const override {
    default_copy_data(flip(target), flip(source), size);
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    constexpr int64_t kSegment = 2 << 20;
    const std::lock_guard lock(memory_mutex);
    const Totals& own = totals.at(index);
    auto stats = own.statistics;
    stats.reserved_bytes.front().current =
        (own.highest_ordinary + kSegment - 1) / kSegment * kSegment + own.pooled;
    if (counters_dead) stats.requested_bytes = stats.allocation = {};
    return stats;
  }
  void resetPeakStats(c10::DeviceIndex index) override {
    const std::lock_guard lock(memory_mutex);
    totals.at(index).statistics.allocated_bytes.front().reset_peak();
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
};

struct PinnedAllocator : c10::Allocator {
  c10::DataPtr allocate(size_t size) override {
    void* const data = c10::alloc_cpu(size);
    const std::lock_guard lock(memory_mutex);
    pinned_blocks.insert(data);
    const auto release = [](void* old) {
      const std::lock_guard again(memory_mutex);
      pinned_blocks.erase(old);
      c10::free_cpu(old);
    };
    return {data, data, release, c10::kCPU};
  }
  void copy_data(void* target, const void* source, size_t size) const override {
    default_copy_data(target, source, size);
  }
};

}  // namespace

Block::Block(size_t bytes, c10::DeviceIndex device)
    : host(static_cast<std::byte*>(c10::alloc_cpu(bytes))), size(bytes), index(device) {}

Block::~Block() {
  c10::free_cpu(host);
  const std::lock_guard lock(memory_mutex);
  if (is_pooled) totals[index].pooled -= static_cast<int64_t>(size);
}

c10::DeviceAllocator& device_allocator() {
  static Allocator allocator;
  return allocator;
}

c10::Allocator& pinned_allocator() {
  static PinnedAllocator allocator;
  return allocator;
}

bool is_pinned(const void* address) {
  const std::lock_guard lock(memory_mutex);
  return pinned_blocks.contains(address);
}

std::shared_ptr<Block> block_of(const at::Tensor& tensor) {
  void* const context = tensor.storage().data_ptr().get_context();
  return context != nullptr ? *static_cast<std::shared_ptr<Block>*>(context) : nullptr;
}

at::Tensor host_view(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(flip(tensor.const_data_ptr()), tensor.sizes(), tensor.strides(),
                       tensor.scalar_type());
}

at::Tensor raw_alias(const at::Tensor& tensor) {
  c10::Storage storage(c10::Storage::use_byte_size_t(), tensor.storage().nbytes(),
                       c10::DataPtr(tensor.storage().mutable_data(), tensor.device()));
  at::Tensor alias = at::detail::make_tensor<c10::TensorImpl>(
      std::move(storage), c10::DispatchKeySet(c10::DispatchKey::PrivateUse1), tensor.dtype());
  alias.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                     tensor.storage_offset());
  return alias;
}

int64_t allocations_on(int index) {
  const std::lock_guard lock(memory_mutex);
  return totals.at(index).statistics.allocation.front().allocated;
}

void set_counters_dead(bool dead) { counters_dead = dead; }

}  // namespace keel::simulated
