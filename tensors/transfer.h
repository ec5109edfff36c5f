#pragma once

#include <ATen/ops/cat.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/stack.h>

#include <array>
#include <vector>

#include <keel/tensors/context.h>

namespace keel {

/// A CPU tensor over `values`, which must outlive it and which it must not change.
template <typename Number>
Tensor borrow(const Number* values, at::IntArrayRef shape) {
  return at::from_blob(const_cast<Number*>(values), shape, c10::CppTypeToScalarType<Number>::value);
}

/// A tensor on `device` with its own copy of `values`.
template <typename Number>
Tensor upload(const std::vector<Number>& values, at::Device device) {
  const Tensor host = borrow(values.data(), {std::ssize(values)});
  return device.is_cpu() ? host.clone() : host.to(device);
}

/// Host tensors of one type on `device`, for the price of one transfer. Undefined ones stay so. For
/// the CPU, nothing is copied.
template <typename... Tensors>
std::array<Tensor, sizeof...(Tensors)> upload_together(at::Device device, const Tensors&... host) {
  std::array<Tensor, sizeof...(Tensors)> tensors = {host...};
  if (device.is_cpu()) return tensors;
  std::vector<Tensor> pieces;
  for (const Tensor& tensor : tensors) {
    if (tensor.defined()) pieces.push_back(tensor.flatten());
  }
  const Tensor all = at::cat(pieces).to(device);
  int64_t start = 0;
  for (Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    tensor = all.narrow(0, start, tensor.numel()).view(tensor.sizes());
    start += tensor.numel();
  }
  return tensors;
}

/// The elements of a tensor. It waits for the device.
template <typename Number = float>
std::vector<Number> download(const Tensor& tensor) {
  const Tensor host =
      tensor.detach().cpu().to(c10::CppTypeToScalarType<Number>::value).contiguous();
  const auto* const begin = host.const_data_ptr<Number>();
  return {begin, begin + host.numel()};
}

/// Several scalars of one type, for the price of one wait.
inline std::vector<double> download_scalars(at::TensorList scalars) {
  return download<double>(at::stack(scalars));
}

}  // namespace keel
