// The MPI plugin. Keel loads it only under mpirun.
#include <mpi.h>

#include <algorithm>
#include <exception>
#include <limits>
#include <numeric>

#include <keel/core/collectives.h>
#include <keel/core/errors.h>

namespace keel {
namespace {

int count_of(size_t size) {
  if (size > std::numeric_limits<int>::max()) throw Error("a message is too long for MPI");
  return static_cast<int>(size);
}

struct Layout {
  int rank = 0;
  int size = 1;
  int local_rank = 0;
  int local_size = 1;
  int ranks_sharing_cores = 1;
};

class MpiChannel : public Collectives {
 public:
  // The first channel `finalizes` MPI, unless another library has started that.
  MpiChannel(MPI_Comm original, const Layout& layout, bool finalizes)
      : layout_(layout), finalizes_(finalizes) {
    MPI_Comm_dup(original, &communicator_);
  }

  // Both calls wait for the other ranks, which a failing rank must not do.
  ~MpiChannel() override {
    int finalized = 0;
    MPI_Finalized(&finalized);
    if (std::uncaught_exceptions() > 0 || finalized != 0) return;
    MPI_Comm_free(&communicator_);
    if (finalizes_) MPI_Finalize();
  }

  [[nodiscard]] int rank() const override { return layout_.rank; }
  [[nodiscard]] int size() const override { return layout_.size; }
  [[nodiscard]] int local_rank() const override { return layout_.local_rank; }
  [[nodiscard]] int local_size() const override { return layout_.local_size; }
  [[nodiscard]] int ranks_sharing_cores() const override { return layout_.ranks_sharing_cores; }

  void sum(std::span<float> values) override { sum(values.data(), values.size(), MPI_FLOAT); }
  void sum(std::span<double> values) override { sum(values.data(), values.size(), MPI_DOUBLE); }

  std::vector<std::string> gather(const std::string& bytes) override {
    const int length = count_of(bytes.size());
    std::vector<int> lengths(rank() == 0 ? size() : 0);
    MPI_Gather(&length, 1, MPI_INT, lengths.data(), 1, MPI_INT, 0, communicator_);
    std::string all(count_of(std::accumulate(lengths.begin(), lengths.end(), size_t{0})), '\0');
    std::vector<int> offsets(lengths.size());
    std::exclusive_scan(lengths.begin(), lengths.end(), offsets.begin(), 0);
    MPI_Gatherv(bytes.data(), length, MPI_CHAR, all.data(), lengths.data(), offsets.data(),
                MPI_CHAR, 0, communicator_);
    std::vector<std::string> pieces(lengths.size());
    for (size_t i = 0; i < pieces.size(); ++i) pieces[i] = all.substr(offsets[i], lengths[i]);
    return pieces;
  }

  std::string broadcast(const std::string& bytes) override {
    int length = count_of(bytes.size());
    MPI_Bcast(&length, 1, MPI_INT, 0, communicator_);
    std::string result = rank() == 0 ? bytes : std::string(length, '\0');
    MPI_Bcast(result.data(), length, MPI_CHAR, 0, communicator_);
    return result;
  }

  std::unique_ptr<Collectives> duplicate() override {
    return std::make_unique<MpiChannel>(communicator_, layout_, /*finalizes=*/false);
  }

  void abort(int status) override {
    if (size() > 1) MPI_Abort(MPI_COMM_WORLD, status);
  }

 private:
  void sum(void* values, size_t count, MPI_Datatype type) {
    MPI_Allreduce(MPI_IN_PLACE, values, count_of(count), type, MPI_SUM, communicator_);
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  Layout layout_;
  bool finalizes_;
};

Layout find_layout(const std::vector<int>& cpus) {
  Layout layout;
  MPI_Comm_rank(MPI_COMM_WORLD, &layout.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &layout.size);
  MPI_Comm host = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &layout.local_rank);
  MPI_Comm_size(host, &layout.local_size);

  // Ranks may be bound to cores of their own, to a socket, or not at all.
  int cpu_count = cpus.back() + 1;
  MPI_Allreduce(MPI_IN_PLACE, &cpu_count, 1, MPI_INT, MPI_MAX, host);
  std::vector<int> users(cpu_count);
  for (const int cpu : cpus) users[cpu] = 1;
  MPI_Allreduce(MPI_IN_PLACE, users.data(), cpu_count, MPI_INT, MPI_SUM, host);
  for (const int cpu : cpus) {
    layout.ranks_sharing_cores = std::max(layout.ranks_sharing_cores, users[cpu]);
  }
  MPI_Comm_free(&host);
  return layout;
}

}  // namespace

extern "C" Collectives* keel_start_mpi(const std::vector<int>& cpus) {
  int support = 0;
  int started = 0;
  MPI_Initialized(&started);
  if (started == 0) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_MULTIPLE, &support);
  MPI_Query_thread(&support);
  if (support < MPI_THREAD_MULTIPLE) {
    throw InputError(
        "this MPI lacks MPI_THREAD_MULTIPLE or was started without it, which overlapping phases "
        "need");
  }
  return new MpiChannel(MPI_COMM_WORLD, find_layout(cpus), /*finalizes=*/started == 0);
}

}  // namespace keel
