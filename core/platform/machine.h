#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace keel {

/// The CPUs that this process may run on.
std::vector<int> allowed_cpus();
/// The cores' worth of time that the container allows, or infinity. `root` is for tests.
double cpu_quota(const std::filesystem::path& root = "/");
/// How many threads can run at once, within both the affinity mask and the quota.
int available_cores();

int64_t resident_bytes();
/// Throws InputError if `bytes` exceeds the memory of the machine or container.
void require_memory(double bytes, std::string_view what);

}  // namespace keel
