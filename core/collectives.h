#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace keel {

/// The processes of a run. This class is a single process, where every operation does nothing;
/// under `mpirun` a subclass calls MPI. All ranks must make the same calls in the same order.
class Collectives {
 public:
  virtual ~Collectives() = default;

  [[nodiscard]] virtual int rank() const { return 0; }
  [[nodiscard]] virtual int size() const { return 1; }
  /// This rank's place among those on its host, and their number.
  [[nodiscard]] virtual int local_rank() const { return 0; }
  [[nodiscard]] virtual int local_size() const { return 1; }
  /// How many ranks may run on the cores that this one may run on, itself included.
  [[nodiscard]] virtual int ranks_sharing_cores() const { return 1; }

  /// Replaces each value with its sum over the ranks.
  virtual void sum(std::span<float> /*values*/) {}
  virtual void sum(std::span<double> /*values*/) {}
  /// Every rank's bytes, in rank order, on rank 0. Other ranks get nothing.
  virtual std::vector<std::string> gather(const std::string& bytes) { return {bytes}; }
  /// Rank 0's bytes, on every rank.
  virtual std::string broadcast(const std::string& bytes) { return bytes; }
  /// The same ranks on a channel of their own, for work that runs on another thread.
  virtual std::unique_ptr<Collectives> duplicate() { return std::make_unique<Collectives>(); }
  /// Ends the other ranks, and this one if there are others, with an exit status.
  virtual void abort(int /*status*/) {}

  /// One rank's share of `total`. Throws InputError, naming `key`, if it does not divide.
  [[nodiscard]] int64_t share(int64_t total, std::string_view key) const;
};

/// The ranks that `mpirun` or `srun` started, or else this process alone. Call it at most once.
/// Throws InputError if there are several ranks and Keel was built without MPI, or MPI cannot join
/// them.
std::unique_ptr<Collectives> join_ranks();

}  // namespace keel
