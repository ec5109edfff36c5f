#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/CachingDeviceAllocator.h>

#include <functional>

// The memory of the simulated accelerator.
namespace keel::simulated {

inline constexpr c10::DeviceType kType = c10::DeviceType::PrivateUse1;
inline constexpr int kDevices = 2;
inline thread_local c10::DeviceIndex current_index = 0;

struct Block {
  Block(size_t bytes, c10::DeviceIndex device);
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  std::byte* host;
  size_t size;
  c10::DeviceIndex index;
  bool is_pooled = false;  // Whether it was allocated in a capture
};

// While it is set, it gets each new block, which it may keep after the block's tensors are gone.
inline thread_local std::vector<std::shared_ptr<Block>>* capture_pool = nullptr;

c10::DeviceAllocator& device_allocator();
c10::Allocator& pinned_allocator();
bool is_pinned(const void* address);

// Null for an empty tensor.
std::shared_ptr<Block> block_of(const at::Tensor& tensor);
at::Tensor host_view(const at::Tensor& tensor);
// The same elements on the device, without keeping their memory.
at::Tensor raw_alias(const at::Tensor& tensor);

}  // namespace keel::simulated
