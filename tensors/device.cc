#include <keel/tensors/device.h>

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/ones.h>
#include <c10/core/DeviceGuard.h>

#include <cstdlib>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>

namespace keel {
namespace {

c10::Device parse_device(const std::string& name) {
  try {
    const c10::Device device(lowercase(name));
    // Device indices are 8 bits wide, and a larger one would wrap round to another GPU.
    if (device.str() == lowercase(name)) return device;
  } catch (const c10::Error&) {  // NOLINT(bugprone-empty-catch): the message below is clearer.
  }
  throw InputError(concat("device is ", name, "; it must be cpu, cuda or cuda:N"));
}

int count_devices(c10::Device device) {
  const std::string start = concat("device is ", device.str(), ", but ");
  if (!c10::impl::hasDeviceGuardImpl(device.type()) || device.is_meta()) {
    throw InputError(start + (device.is_cuda()
                                  ? "this Keel is built on a LibTorch without CUDA; use "
                                    "`./run --cuda ...`, or set device=cpu"
                                  : "it must be cpu, cuda or cuda:N"));
  }
  const int count =
      static_cast<unsigned char>(c10::impl::getDeviceGuardImpl(device.type())->deviceCount());
  if (count == 0) {
    throw InputError(start +
                     "no usable GPU was found, although this Keel is built with CUDA; check "
                     "`nvidia-smi` and CUDA_VISIBLE_DEVICES, or set device=cpu");
  }
  return count;
}

// cuBLAS and cuBLASLt take a workspace each at their first product. Taking them now keeps them out
// of whichever later epoch first needs one.
void allocate_workspaces(c10::Device device) {
  const c10::DeviceGuard current(device);
  const at::Tensor square = at::ones({32, 32}, device);
  const at::Tensor row = square[0];
  static_cast<void>(row.addmm(square, square).mm(square).mv(row).dot(row).cpu());
}

// Either variable overrides what a program asks for, so Keel can only say so.
void warn_of_tf32() {
  for (const char* const name : {"NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"}) {
    const char* const value = std::getenv(name);
    if (value == nullptr || std::string_view(value) != "1") continue;
    warn(concat(name,
                "=1 rounds the GPU's matrix products to TF32, about 3 "
                "digits, which blurs Fisher products and the KL limit; unset it for float32"));
  }
}

}  // namespace

c10::Device open_device(const std::string& name, int local_rank) {
  c10::Device device = parse_device(name);
  if (device.is_cpu()) return c10::kCPU;
  const int count = count_devices(device);
  if (!device.has_index()) device.set_index(static_cast<c10::DeviceIndex>(local_rank % count));
  if (device.index() >= count) {
    throw InputError(concat("device is ", name, ", but the last one here is ",
                            c10::DeviceTypeName(device.type(), true), ':', count - 1));
  }
  warn_of_tf32();
  try {
    at::globalContext().lazyInitDevice(device.type());
    allocate_workspaces(device);
  } catch (const c10::Error& error) {
    throw InputError(
        concat("device is ", name, ", but it cannot be used: ", error.what_without_backtrace()));
  }
  return device;
}

void use_one_tensor_thread() {
  // OpenMP and MKL keep the setting per thread. The question copies the global one to this thread.
  if (at::get_num_threads() != 1) at::set_num_threads(1);
}

}  // namespace keel
