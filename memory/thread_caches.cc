#include <keel/memory/thread_caches.h>

#include <ATen/ops/zeros.h>

#include <latch>
#include <vector>

#include <keel/tensors/device.h>

namespace keel {

void fill_thread_caches(ThreadPool& pool) {
  std::latch one_task_each(pool.threads());
  pool.for_each(pool.threads(), [&](int64_t) {
    one_task_each.arrive_and_wait();
    use_one_tensor_thread();
    const at::Tensor rows = at::zeros({1024, 512});
    static_cast<void>(rows.mm(rows.t().mm(rows)));
    // glibc keeps up to 7 freed blocks of each of these sizes.
    std::vector<std::vector<char>> blocks;
    blocks.reserve(size_t{7} * 64);
    for (size_t size = 24; size <= 1032; size += 16)
      blocks.insert(blocks.end(), 7, std::vector<char>(size));
  });
}

}  // namespace keel
