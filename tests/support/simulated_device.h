#pragma once

#include <cstdint>

// An accelerator made of host memory, so that CI can run the code that a GPU would. Like CUDA, it
// rounds blocks to 512 bytes, runs backward passes on a device thread, takes a workspace for each
// thread at its first matrix product, and refuses mixed devices. A host read of its memory crashes.
// It captures and replays graphs, and throws if the host waits for it in a capture.
// It says nothing about a real GPU.
namespace keel::simulated {

inline constexpr const char* kDevice = "simulated";

struct Traffic {
  int64_t bytes_in = 0;
  int64_t bytes_out = 0;
  // Reads by the host, each of which would wait for a real device.
  int64_t waits = 0;
  // Writes by the host that wait too, as all do but non-blocking ones from pinned memory.
  int64_t uploads = 0;
  // Operators, other writes, and replays of whole graphs. Views and allocations launch nothing.
  int64_t launches = 0;
};

// Since the last call.
Traffic take_traffic();
// Blocks ever allocated on device 0 or 1.
int64_t allocations_on(int index);
// Keeps two of the three counters at 0, as CUDA's cudaMallocAsync backend does.
void set_counters_dead(bool dead);

}  // namespace keel::simulated
