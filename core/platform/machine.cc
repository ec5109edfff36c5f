#include <keel/core/platform/machine.h>

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <numeric>
#include <thread>

#include <keel/core/errors.h>
#include <keel/core/spaces.h>
#include <keel/core/text.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

// Word `index` of a file as a number. Absent files and cgroups' "max" and -1 mean no limit.
double read_limit(const fs::path& file, int index = 0) {
  std::ifstream stream(file);
  std::string word;
  for (int i = 0; i <= index; ++i) stream >> word;
  const double value = parse_number(word).value_or(-1);
  return value > 0 ? value : kInfinity;
}

// The folders of this process's cgroups and their ancestors, all of whose limits apply.
std::vector<fs::path> cgroup_folders(const fs::path& root) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {  // id:controllers:path
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    folders.push_back(root / "sys/fs/cgroup" / line.substr(first, second - first));
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) {
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

}  // namespace

std::vector<int> allowed_cpus() {
  std::vector<int> cpus;
#ifdef __linux__
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &mask)) cpus.push_back(cpu);
    }
    return cpus;
  }
#endif
  cpus.resize(std::max(1U, std::thread::hardware_concurrency()));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

double cpu_quota(const fs::path& root) {
  double cores = kInfinity;
  const auto limit = [&](double quota, double period) {
    if (std::isfinite(quota) && std::isfinite(period)) cores = std::min(cores, quota / period);
  };
  for (const fs::path& folder : cgroup_folders(root)) {
    limit(read_limit(folder / "cpu.max"), read_limit(folder / "cpu.max", 1));
    limit(read_limit(folder / "cpu.cfs_quota_us"), read_limit(folder / "cpu.cfs_period_us"));
  }
  return cores;
}

int available_cores() {
  return static_cast<int>(std::clamp(cpu_quota(), 1.0, static_cast<double>(allowed_cpus().size())));
}

int64_t resident_bytes() {
  // It stays open, because opening it would cost more than the rest of the memory guard.
  static const int kFile = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
  std::array<char, 128> text{};
  if (pread(kFile, text.data(), text.size() - 1, 0) <= 0) return 0;
  int64_t pages = 0;
  std::from_chars(std::ranges::find(text, ' ') + 1, text.end(), pages);
  return pages * sysconf(_SC_PAGESIZE);
}

void require_memory(double bytes, std::string_view what) {
  auto limit = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const fs::path& folder : cgroup_folders("/")) {
    limit = std::min(
        {limit, read_limit(folder / "memory.max"), read_limit(folder / "memory.limit_in_bytes")});
  }
  if (bytes > limit) {
    throw InputError(concat(what, " would need about ", format_bytes(bytes),
                            " of memory, and this machine has ", format_bytes(limit)));
  }
}

}  // namespace keel
