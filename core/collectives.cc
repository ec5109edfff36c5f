#include <keel/core/collectives.h>

#include <cstdlib>

#include <keel/core/errors.h>
#include <keel/core/machine.h>
#include <keel/core/plugin.h>
#include <keel/core/text.h>

namespace keel {
namespace {

// Open MPI and MPICH tell a process the size of its job. `srun --mpi=pmix` tells only its rank.
bool is_one_of_several_ranks() {
  for (const char* const name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE"}) {
    if (const char* const size = std::getenv(name)) return parse_integer(size) > 1;
  }
  return std::getenv("PMIX_RANK") != nullptr;
}

}  // namespace

std::unique_ptr<Collectives> join_ranks() {
  if (!is_one_of_several_ranks()) return std::make_unique<Collectives>();
  using Start = Collectives* (*)(const std::vector<int>&);
  const auto start = reinterpret_cast<Start>(
      load_plugin("mpi", "keel_start_mpi", "running as several ranks needs MPI"));
  return std::unique_ptr<Collectives>(start(allowed_cpus()));
}

int64_t Collectives::share(int64_t total, std::string_view key) const {
  if (total % size() != 0) {
    throw InputError(concat(key, " is ", total, ", which cannot be divided among ", size(),
                            " ranks; make it a multiple of ", size()));
  }
  return total / size();
}

}  // namespace keel
