#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>

#include <vector>

#include <keel/tensors/context.h>

namespace keel {

/// A CPU tensor over `values`, which must outlive it and which it must not change.
template <typename Number>
Tensor borrow(const Number* values, at::IntArrayRef shape) {
  return at::from_blob(const_cast<Number*>(values), shape, c10::CppTypeToScalarType<Number>::value);
}

/// A page-locked copy of a CPU tensor, which a device can fetch while the host goes on.
inline Tensor pinned(const Tensor& host) {
  return at::empty(host.sizes(), host.options().pinned_memory(true)).copy_(host);
}

/// A CPU tensor on `device`, without waiting for that. For the CPU, nothing is copied.
inline Tensor send(const Tensor& host, at::Device device) {
  return device.is_cpu() ? host : pinned(host).to(at::device(device), /*non_blocking=*/true);
}

/// A tensor on `device` with its own copy of `values`.
template <typename Number>
Tensor upload(const std::vector<Number>& values, at::Device device) {
  const Tensor host = borrow(values.data(), {std::ssize(values)});
  return device.is_cpu() ? host.clone() : send(host, device);
}

/// A constant for a network, which runs on the device in an update and on the CPU in an actor.
class Mirrored {
 public:
  Mirrored() = default;
  Mirrored(const Tensor& host, at::Device device) : host_(host), device_(host.to(device)) {}

  [[nodiscard]] bool defined() const { return host_.defined(); }
  [[nodiscard]] const Tensor& host() const { return host_; }
  /// The copy on the device of `other`.
  [[nodiscard]] const Tensor& beside(const Tensor& other) const {
    return other.is_cpu() ? host_ : device_;
  }
  /// Call it after a change to `host`.
  void refresh() const { device_.copy_(host_); }

 private:
  Tensor host_;
  Tensor device_;
};

/// The elements of a tensor. It waits for the device.
template <typename Number = float>
std::vector<Number> download(const Tensor& tensor) {
  const Tensor host =
      tensor.detach().cpu().to(c10::CppTypeToScalarType<Number>::value).contiguous();
  const auto* const begin = host.const_data_ptr<Number>();
  return {begin, begin + host.numel()};
}

}  // namespace keel
