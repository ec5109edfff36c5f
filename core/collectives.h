#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// Communication between the processes (MPI ranks) of a run. This base class is a run of one
/// process; under `mpirun`, `join_ranks` returns a subclass that calls MPI.
///
/// `sum`, `gather`, `broadcast` and `duplicate` are collective: every rank must call them in the
/// same order, or the run may hang. Threads that communicate concurrently each need a `duplicate`.
class Collectives {
 public:
  virtual ~Collectives() = default;

  [[nodiscard]] virtual int rank() const { return 0; }
  [[nodiscard]] virtual int size() const { return 1; }
  /// This rank's index among the ranks on the same host, and the number of those ranks.
  [[nodiscard]] virtual int local_rank() const { return 0; }
  [[nodiscard]] virtual int local_size() const { return 1; }
  /// How many ranks, this one included, may run on the most shared of this rank's cores.
  [[nodiscard]] virtual int ranks_sharing_cores() const { return 1; }

  /// All-reduce: replaces each value with its sum over the ranks. All must pass the same length.
  virtual void sum(std::span<float> /*values*/) {}
  virtual void sum(std::span<double> /*values*/) {}
  /// Returns every rank's `bytes` in rank order on rank 0, and an empty vector on other ranks.
  virtual std::vector<std::string> gather(const std::string& bytes) { return {bytes}; }
  /// Returns rank 0's `bytes` on every rank.
  virtual std::string broadcast(const std::string& bytes) { return bytes; }
  /// A new communicator over the same ranks, whose calls are ordered independently of this one's.
  virtual std::unique_ptr<Collectives> duplicate() { return std::make_unique<Collectives>(); }
  /// Terminates every rank with exit code `status`. With a single rank it does nothing and returns.
  virtual void abort(int /*status*/) {}

  /// Returns `total / size()`. Throws InputError, naming the option `key`, if there is a remainder.
  [[nodiscard]] int64_t share(int64_t total, std::string_view key) const;
};

/// Connects to the ranks that `mpirun` or `srun` started; without a launcher, returns a single
/// rank. Call it at most once per process. Throws InputError if several ranks were started but Keel
/// was built without MPI, or MPI cannot connect them.
std::unique_ptr<Collectives> join_ranks();

}  // namespace keel
