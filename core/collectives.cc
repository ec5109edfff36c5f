#include <keel/core/collectives.h>

#include <cstdlib>

#include <keel/core/errors.h>
#include <keel/core/platform/machine.h>
#include <keel/core/platform/plugin.h>
#include <keel/core/text.h>

namespace keel {
namespace {

// The variable in which a launcher says how many ranks it started, or null.
const char* size_variable() {
  for (const char* const name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (std::getenv(name) != nullptr) return name;
  }
  return nullptr;
}

std::unique_ptr<Collectives> start_mpi() {
  using Start = Collectives* (*)(const std::vector<int>&);
  const auto start = reinterpret_cast<Start>(
      load_plugin("mpi", "keel_start_mpi", "running as several ranks needs MPI"));
  return std::unique_ptr<Collectives>(start(allowed_cpus()));
}

}  // namespace

std::unique_ptr<Collectives> join_ranks() {
  const bool has_pmix = std::getenv("PMIX_RANK") != nullptr;
  const char* const variable = size_variable();
  if (variable == nullptr) return has_pmix ? start_mpi() : std::make_unique<Collectives>();
  const int64_t started = parse_integer(std::getenv(variable)).value_or(1);
  // Tasks that srun started with no process manager cannot find each other, and MPI may abort.
  const bool can_join = has_pmix || !std::string_view(variable).starts_with("SLURM");
  auto ranks = started > 1 && can_join ? start_mpi() : std::make_unique<Collectives>();
  if (started > 1 && ranks->size() != started) {
    throw InputError(concat(
        variable, " says that ", started, " ranks were started, but MPI sees ", ranks->size(),
        ". Use the mpirun of the MPI that Keel was built with, or srun --mpi=pmix. "
        "For separate runs, unset ",
        variable));
  }
  return ranks;
}

int64_t Collectives::share(int64_t total, std::string_view key) const {
  if (total % size() != 0) {
    throw InputError(concat(key, " is ", total, ", which cannot be divided among ", size(),
                            " ranks; make it a multiple of ", size()));
  }
  return total / size();
}

}  // namespace keel
