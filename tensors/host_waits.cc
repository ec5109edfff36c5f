#include <keel/tensors/host_waits.h>

#include <ATen/core/ivalue.h>

#include <algorithm>
#include <array>

namespace keel {
namespace {

thread_local std::string* first_wait = nullptr;  // A callback is a plain function.

std::string wait_in(const at::RecordFunction& call) {
  constexpr std::array<std::string_view, 9> kReads = {"aten::_local_scalar_dense",
                                                      "aten::nonzero",
                                                      "aten::masked_select",
                                                      "aten::equal",
                                                      "aten::_unique2",
                                                      "aten::unique_dim",
                                                      "aten::unique_consecutive",
                                                      "aten::bincount",
                                                      "aten::_linalg_check_errors"};
  const auto is_on_device = [&](size_t i) {
    return call.inputs()[i].isTensor() && !call.inputs()[i].toTensor().is_cpu();
  };
  const std::string_view name = call.name();
  if (std::ranges::count(kReads, name) > 0 && is_on_device(0))
    return "it reads values from the device, in " + std::string(name);
  if (name == "aten::copy_" && is_on_device(0) != is_on_device(1))
    return "it copies a tensor between the host and the device";
  return "";
}

std::unique_ptr<at::ObserverContext> note_wait(const at::RecordFunction& call) {
  if (first_wait->empty()) *first_wait = wait_in(call);
  return nullptr;
}

}  // namespace

HostWaits::HostWaits()
    : handle_(
          at::addThreadLocalCallback(at::RecordFunctionCallback(note_wait).needsInputs(true).scopes(
              {at::RecordScope::FUNCTION}))) {
  first_wait = &first_;
}

}  // namespace keel
