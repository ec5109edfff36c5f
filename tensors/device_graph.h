#pragma once

#include <c10/core/DeviceType.h>

#include <functional>
#include <memory>

namespace keel {

/// An accelerator's record of kernels, such as a CUDA graph. It is captured on the current stream,
/// where nothing runs meanwhile, and it keeps the memory that was allocated then.
class DeviceGraph {
 public:
  using Maker = std::function<std::unique_ptr<DeviceGraph>()>;

  /// That of a type of device. It is empty if there is none, and a front end may then set it.
  static Maker& maker(c10::DeviceType type);

  virtual ~DeviceGraph() = default;

  virtual void begin_capture() = 0;
  virtual void end_capture() = 0;
  virtual void replay() = 0;
};

}  // namespace keel
