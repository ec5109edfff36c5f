#include <ATen/ATen.h>
#include <ATen/CPUGeneratorImpl.h>
#include <ATen/EmptyTensor.h>
#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <ATen/native/CPUFallback.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/view_native.h>
#include <c10/util/ScopeExit.h>
#include <c10/util/strides.h>
#include <torch/library.h>

#include <array>
#include <mutex>

#include "support/simulated_device.h"
#include "support/simulated_graph.h"

namespace keel::simulated {
namespace {

thread_local bool inside_operator = false;
std::mutex mutex;
Traffic traffic;

// Whatever `work` does on the device or the host counts as one launch.
void launch(const std::function<void()>& work) {
  if (!inside_operator) {
    const std::lock_guard lock(mutex);
    ++traffic.launches;
  }
  const bool was_inside = std::exchange(inside_operator, true);
  const auto restore = c10::make_scope_exit([&] { inside_operator = was_inside; });
  const at::DisableRecordFunctionGuard unseen;
  work();
}

void run_kernel(const Graph::Operator& kernel, torch::jit::Stack& stack) {
  const bool is_captured = Graph::capturing != nullptr && !inside_operator;
  launch([&] { is_captured ? Graph::capturing->record(kernel, stack) : kernel(stack); });
}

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
  [[nodiscard]] c10::Stream getStreamFromGlobalPool(c10::Device device,
                                                    bool /*urgent*/) const override {
    return getStream(device);
  }
  void synchronizeDevice(const c10::DeviceIndex /*index*/) const override {
    TORCH_CHECK(Graph::capturing == nullptr, "the host waits for the device during a capture");
  }
  // Work is done by the time a call returns, so there is nothing to order.
  void record(void** /*event*/, const c10::Stream& /*stream*/, const c10::DeviceIndex /*index*/,
              const c10::EventFlag /*flag*/) const override {}
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
};

struct Hooks : at::PrivateUse1HooksInterface {
  [[nodiscard]] bool isBuilt() const override { return true; }
  [[nodiscard]] bool isAvailable() const override { return true; }
  [[nodiscard]] bool hasPrimaryContext(c10::DeviceIndex /*index*/) const override { return true; }
  [[nodiscard]] bool isPinnedPtr(const void* address) const override { return is_pinned(address); }
  [[nodiscard]] c10::Allocator* getPinnedMemoryAllocator() const override {
    return &pinned_allocator();
  }
  [[nodiscard]] const at::Generator& getDefaultGenerator(
      c10::DeviceIndex /*index*/) const override {
    return at::detail::getDefaultCPUGenerator();
  }
};

at::Tensor empty_strided(at::IntArrayRef size, at::IntArrayRef stride,
                         std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
                         std::optional<at::Device> device, std::optional<bool> /*pin*/) {
  const c10::OptionalDeviceGuard guard(device);
  return at::detail::empty_strided_generic(size, stride, &device_allocator(),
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

at::Tensor transfer(const at::Tensor& source, const at::Tensor& target, bool non_blocking) {
  if (target.numel() == 0) return target;
  const auto copy = [](torch::jit::Stack& stack) {
    host_view(stack[1].toTensor()).copy_(host_view(stack[0].toTensor()));
    stack.clear();
  };
  torch::jit::Stack stack = {source, target};
  if (source.device() == target.device() || inside_operator) {
    run_kernel(copy, stack);
    return target;
  }
  TORCH_CHECK(Graph::capturing == nullptr, "the host waits for the device during a capture");
  const bool is_queued = non_blocking && source.is_cpu() && is_pinned(source.storage().data());
  copy(stack);
  const std::lock_guard lock(mutex);
  (target.is_cpu() ? traffic.bytes_out : traffic.bytes_in) += static_cast<int64_t>(source.nbytes());
  ++(target.is_cpu() ? traffic.waits : is_queued ? traffic.launches : traffic.uploads);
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
    if (!workspaces.at(current_index))
      workspaces.at(current_index) = device_allocator().allocate(1 << 16);
  }
  const size_t count = op.schema().arguments().size();
  torch::jit::Stack own = torch::jit::pop(*stack, count);
  run_kernel(
      [op](torch::jit::Stack& values) {
        at::native::cpu_fallback(op, &values, /*error_on_views=*/true);
      },
      own);
  stack->insert(stack->end(), own.begin(), own.end());
}

}  // namespace

TORCH_LIBRARY_IMPL(aten, PrivateUse1, library) {
  c10::register_privateuse1_backend(kDevice);
  static Guard guard;
  static Hooks hooks;
  c10::impl::DeviceGuardImplRegistrar(kType, &guard);
  at::RegisterPrivateUse1HooksInterface(&hooks);
  c10::SetAllocator(kType, &device_allocator());
  DeviceGraph::maker(kType) = [] { return std::make_unique<Graph>(launch); };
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

}  // namespace keel::simulated
