#include <ATen/ATen.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <c10/core/impl/alloc_cpu.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/strides.h>
#include <torch/library.h>

#include <array>
#include <atomic>
#include <mutex>

#include "support/simulated_device.h"

namespace keel::simulated {
namespace {

constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
constexpr int kDevices = 2;
// Device addresses are host addresses with this bit set, which no CPU can dereference.
constexpr uintptr_t kDeviceBit = uintptr_t{1} << 62;

thread_local c10::DeviceIndex current_index = 0;
thread_local bool inside_operator = false;
std::atomic<bool> counters_dead = false;
std::mutex mutex;
Traffic traffic;
std::array<c10::CachingDeviceAllocator::DeviceStats, kDevices> statistics;

void* flip(const void* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void*>(reinterpret_cast<uintptr_t>(address) ^ kDeviceBit);
}

struct Block {
  void* host;
  size_t size;
  c10::DeviceIndex index;

  void count(bool add) const {
    const std::lock_guard lock(mutex);
    auto& stats = statistics.at(index);
    for (const auto& [stat, amount] : {std::pair{&stats.allocated_bytes, (size + 511) / 512 * 512},
                                       {&stats.requested_bytes, size},
                                       {&stats.allocation, 1}}) {
      add ? stat->front().increase(amount) : stat->front().decrease(amount);
    }
  }
};

struct Allocator : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t size) override {
    const c10::Device device(kType, current_index);
    if (size == 0) return {nullptr, device};
    auto* const block = new Block{c10::alloc_cpu(size), size, current_index};
    block->count(true);
    const auto release = [](void* context) {
      const std::unique_ptr<Block> old(static_cast<Block*>(context));
      old->count(false);
      c10::free_cpu(old->host);
    };
    return {flip(block->host), block, release, device};
  }
  void copy_data(void* target, const void* source, size_t size) const override {
    default_copy_data(flip(target), flip(source), size);
  }
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex index) override {
    const std::lock_guard lock(mutex);
    auto stats = statistics.at(index);
    if (counters_dead) stats.requested_bytes = stats.allocation = {};
    return stats;
  }
  void resetPeakStats(c10::DeviceIndex index) override {
    const std::lock_guard lock(mutex);
    statistics.at(index).allocated_bytes.front().reset_peak();
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t /*pool*/) override {}
  void recordStream(const c10::DataPtr& /*data*/, c10::Stream /*stream*/) override {}
  void resetAccumulatedStats(c10::DeviceIndex /*index*/) override {}
};
Allocator allocator;

struct Guard : c10::impl::NoOpDeviceGuardImpl<kType> {
  [[nodiscard]] c10::Device getDevice() const override { return {kType, current_index}; }
  void setDevice(c10::Device device) const override { uncheckedSetDevice(device); }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) current_index = device.index();
  }
  [[nodiscard]] c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = getDevice();
    setDevice(device);
    return before;
  }
  [[nodiscard]] c10::Stream getStream(c10::Device device) const noexcept override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  [[nodiscard]] c10::Stream exchangeStream(c10::Stream stream) const noexcept override {
    return stream;
  }
  [[nodiscard]] c10::DeviceIndex deviceCount() const noexcept override { return kDevices; }
  // Work is done by the time a call returns, so there is nothing to order.
  void record(void** /*event*/, const c10::Stream& /*stream*/, const c10::DeviceIndex /*index*/,
              const c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
};

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride,
                         std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> device, std::optional<bool> /*pin*/) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(size, stride, &allocator,
                                           c10::DispatchKeySet(c10::DispatchKey::PrivateUse1),
                                           c10::dtype_or_default(type));
}

at::Tensor empty(at::IntArrayRef size, std::optional<at::ScalarType> type,
                 std::optional<at::Layout> layout, std::optional<at::Device> device,
                 std::optional<bool> pin, std::optional<at::MemoryFormat> /*format*/) {
  return empty_strided(size, c10::contiguous_strides(size), type, layout, device, pin);
}

// NOLINTBEGIN(bugprone-return-const-ref-from-parameter): the operator has this signature.
const at::Tensor& resize_storage(const at::Tensor& self, at::IntArrayRef size,
                                 std::optional<at::MemoryFormat> /*format*/) {
  if (self.sizes() == size) return self;
  const at::Tensor larger = at::empty(size, self.options());
  self.unsafeGetTensorImpl()->set_storage_keep_dtype(larger.storage());
  self.unsafeGetTensorImpl()->set_sizes_and_strides(size, larger.strides(), 0);
  return self;
}

// NOLINTEND(bugprone-return-const-ref-from-parameter)

at::Tensor host_view(const at::Tensor& tensor) {
  if (tensor.is_cpu()) return tensor;
  return at::from_blob(flip(tensor.const_data_ptr()), tensor.sizes(), tensor.strides(),
                       tensor.scalar_type());
}

at::Tensor transfer(const at::Tensor& source, const at::Tensor& target, bool /*non_blocking*/) {
  if (target.numel() == 0) return target;
  if (!inside_operator) {
    const std::lock_guard lock(mutex);
    if (source.device() == target.device()) {
      ++traffic.launches;
    } else {
      (target.is_cpu() ? traffic.bytes_out : traffic.bytes_in) +=
          static_cast<int64_t>(source.nbytes());
      ++(target.is_cpu() ? traffic.waits : traffic.uploads);
    }
  }
  host_view(target).copy_(host_view(source));
  return target;
}

at::Tensor copy_and_resize(const at::Tensor& source, const at::Tensor& target) {
  return transfer(
      source,
      target.is_cpu() ? target.resize_(source.sizes()) : resize_storage(target, source.sizes(), {}),
      false);
}

at::Scalar read_scalar(const at::Tensor& tensor) { return tensor.cpu().item(); }

// Runs any other operator on the CPU, after checking its arguments as CUDA would.
void fallback(const c10::OperatorHandle& op, torch::jit::Stack* stack) {
  std::optional<c10::Device> device;
  const auto check = [&](const at::Tensor& tensor) {
    if (!tensor.defined() || (tensor.is_cpu() && tensor.dim() == 0)) return;
    TORCH_CHECK(!device || *device == tensor.device(), op.schema().name(),
                " expected all tensors to be on the same device");
    device = tensor.device();
  };
  for (const c10::IValue& argument : torch::jit::last(*stack, op.schema().arguments().size())) {
    if (argument.isTensor()) check(argument.toTensor());
    if (argument.isTensorList()) std::ranges::for_each(argument.toTensorVector(), check);
  }
  const c10::OptionalDeviceGuard guard(device);
  if (op.schema().name().ends_with("mm")) {
    thread_local std::array<c10::DataPtr, kDevices> workspaces;
    if (!workspaces.at(current_index)) workspaces.at(current_index) = allocator.allocate(1 << 16);
  }
  if (!inside_operator) {
    const std::lock_guard lock(mutex);
    ++traffic.launches;
  }
  const bool was_inside = std::exchange(inside_operator, true);
  const auto restore = c10::make_scope_exit([&] { inside_operator = was_inside; });
  at::native::cpu_fallback(op, stack, /*error_on_views=*/true);
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  c10::register_privateuse1_backend(kDevice);
  static Guard guard;
  static Hooks hooks;
  c10::impl::DeviceGuardImplRegistrar(kType, &guard);
  at::RegisterPrivateUse1HooksInterface(&hooks);
  c10::SetAllocator(kType, &allocator);
  library.impl("empty.memory_format", empty);
  library.impl("empty_strided", empty_strided);
  library.impl("resize_", resize_storage);
  library.impl("_copy_from", transfer);
  library.impl("_copy_from_and_resize", copy_and_resize);
  library.impl("_local_scalar_dense", read_scalar);
  library.impl("as_strided", at::native::as_strided_tensorimpl);
  library.impl("view", at::native::view);
  library.impl("_reshape_alias", at::native::_reshape_alias);
}

TORCH_LIBRARY_IMPL(_, PrivateUse1, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&fallback>());
}

Traffic take_traffic() {
  const std::lock_guard lock(mutex);
  return std::exchange(traffic, {});
}

int64_t allocations_on(int index) {
  const std::lock_guard lock(mutex);
  return statistics.at(index).allocation.front().allocated;
}

void set_counters_dead(bool dead) { counters_dead = dead; }

}  // namespace keel::simulated
