#include <keel/nn/kernels.h>

#include <algorithm>
#include <array>
#include <cstdlib>

// Each kernel is written once over the compiler's vector types, and inlined into a function per
// instruction set. Only those functions use AVX, so the binary runs on any x86-64 CPU.
namespace keel {
namespace {

template <int kLanes>
struct Simd {
  // NOLINTBEGIN(modernize-use-using): GCC drops a dependent vector_size from an alias.
  typedef float Floats __attribute__((vector_size(4 * kLanes), aligned(4), may_alias));
  typedef int32_t Ints __attribute__((vector_size(4 * kLanes)));
  // NOLINTEND(modernize-use-using)

  [[gnu::always_inline]] static const Floats& at(const float* address) {
    return *reinterpret_cast<const Floats*>(address);
  }
  [[gnu::always_inline]] static Floats& at(float* address) {
    return *reinterpret_cast<Floats*>(address);
  }

  // A block of c stays in registers while the whole depth streams past it.
  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void block(const MatrixProduct& p, int64_t row, int64_t column) {
    Floats sums[kRows][kVectors];  // NOLINT(modernize-avoid-c-arrays): std::array drops attributes.
#pragma GCC unroll 32
    for (int64_t n = 0; n < int64_t{kRows} * kVectors; ++n) {
      const int64_t offset =
          (row + n / kVectors) * p.start_row_step + column + n % kVectors * kLanes;
      sums[n / kVectors][n % kVectors] = p.start != nullptr ? at(p.start + offset) : Floats{};
    }
    for (int64_t k = 0; k < p.depth; ++k) {
      const float* const a = p.a + row * p.a_row_step + k * p.a_depth_step;
      const float* const b = p.b + k * p.columns + column;
#pragma GCC unroll 32
      for (int64_t n = 0; n < int64_t{kRows} * kVectors; ++n) {
        sums[n / kVectors][n % kVectors] +=
            a[n / kVectors * p.a_row_step] * at(b + n % kVectors * kLanes);
      }
    }
#pragma GCC unroll 32
    for (int64_t n = 0; n < int64_t{kRows} * kVectors; ++n) {
      at(p.c + (row + n / kVectors) * p.columns + column + n % kVectors * kLanes) =
          sums[n / kVectors][n % kVectors];
    }
  }

  // Covers as many columns as fit in panels of `kVectors` vectors, and advances `column`.
  template <int kRows, int kVectors>
  [[gnu::always_inline]] static void panels(const MatrixProduct& p, int64_t& column) {
    constexpr int64_t kWidth = int64_t{kVectors} * kLanes;
    for (; column + kWidth <= p.columns; column += kWidth) {
      int64_t row = 0;
      for (; row + kRows <= p.rows; row += kRows) block<kRows, kVectors>(p, row, column);
      if constexpr (kRows > 4) {
        for (; row + 4 <= p.rows; row += 4) block<4, kVectors>(p, row, column);
      }
      for (; row < p.rows; ++row) block<1, kVectors>(p, row, column);
    }
  }

  [[gnu::always_inline]] static void multiply(const MatrixProduct& product) {
    const MatrixProduct p = product;  // A local copy, which stores to c cannot alias.
    int64_t column = 0;
    if constexpr (kLanes == 16) {  // 32 registers
      panels<6, 4>(p, column);
      panels<8, 2>(p, column);
      panels<8, 1>(p, column);
    } else {                                    // 16 registers
      if (p.rows < 4) panels<1, 8>(p, column);  // Enough sums at once to hide each one's latency.
      panels<6, 2>(p, column);
    }
  }

  using Quad = float __attribute__((vector_size(16)));

  // Adds up the vector's groups of four lanes.
  template <typename Vector>
  [[gnu::always_inline]] static Quad fold(const Vector& v) {
    Quad sum = __builtin_shufflevector(v, v, 0, 1, 2, 3);
    if constexpr (kLanes >= 8) sum += __builtin_shufflevector(v, v, 4, 5, 6, 7);
    if constexpr (kLanes == 16) {
      sum += __builtin_shufflevector(v, v, 8, 9, 10, 11) +
             __builtin_shufflevector(v, v, 12, 13, 14, 15);
    }
    return sum;
  }

  [[gnu::always_inline]] static Quad add_neighbours(const Quad& a, const Quad& b) {
    return __builtin_shufflevector(a, b, 0, 2, 4, 6) + __builtin_shufflevector(a, b, 1, 3, 5, 7);
  }

  // Four rows at a time share the work of adding across lanes. A short last group repeats a row.
  [[gnu::always_inline]] static void project(const RowJacobians& jacobians, const float* units,
                                             float* outputs) {
    const RowJacobians g = jacobians;
    for (int64_t row = 0; row < g.rows; row += 4) {
      const int64_t count = std::min<int64_t>(4, g.rows - row);
      for (int64_t output = 0; output < g.outputs; ++output) {
        Floats sums[4] = {};  // NOLINT(modernize-avoid-c-arrays)
        for (int64_t i = 0; i < g.width; i += kLanes) {
#pragma GCC unroll 4
          for (int64_t n = 0; n < 4; ++n) {
            const int64_t own = row + std::min(n, count - 1);
            sums[n] += at(units + own * g.width + i) *
                       at(g.data + own * g.row_step + output * g.width + i);
          }
        }
        const Quad totals = add_neighbours(add_neighbours(fold(sums[0]), fold(sums[1])),
                                           add_neighbours(fold(sums[2]), fold(sums[3])));
#pragma GCC unroll 4
        for (int64_t n = 0; n < 4; ++n) {
          if (n < count) outputs[(row + n) * g.outputs + output] += totals[n];
        }
      }
    }
  }

  [[gnu::always_inline]] static void combine(const RowJacobians& jacobians, const float* outputs,
                                             float* units) {
    const RowJacobians g = jacobians;
    for (int64_t row = 0; row < g.rows; ++row) {
      const MatrixProduct p{1,
                            g.outputs,
                            g.width,
                            outputs + row * g.outputs,
                            0,
                            1,
                            g.data + row * g.row_step,
                            nullptr,
                            0,
                            units + row * g.width};
      int64_t column = 0;
      panels<1, std::min(8, 64 / kLanes)>(p, column);
      panels<1, kRowMultiple / kLanes>(p, column);
    }
  }

  // tanh x = m / (m + 2) with m = exp(2x) - 1, which keeps its relative accuracy near 0.
  // With 2x = n ln 2 + r, m = 2^n (exp(r) - 1) + (2^n - 1), and r is small enough for a series.
  [[gnu::always_inline]] static void tanh(float* address) {
    constexpr float kSaturated = 20;
    constexpr float kRounder = 0x1.8p23F;  // Adding it leaves round(x) in the low mantissa bits.
    constexpr std::array kSeries = {1 / 720.F, 1 / 120.F, 1 / 24.F, 1 / 6.F, 1 / 2.F, 1.F};
    Floats x = 2 * at(address);
    x = x > kSaturated ? kSaturated : x;
    x = x < -kSaturated ? -kSaturated : x;
    const Floats shifted = x * 1.44269504F + kRounder;
    const Floats r = x - (shifted - kRounder) * 0.693147181F;
    const Floats power =
        __builtin_bit_cast(Floats, (__builtin_bit_cast(Ints, shifted) + 127) << 23);
    Floats series = r * (1 / 5040.F);
#pragma GCC unroll 8
    for (const float coefficient : kSeries) series = (series + coefficient) * r;
    const Floats m = power * series + (power - 1);
    at(address) = m / (m + 2);
  }

  [[gnu::always_inline]] static void activate(Activation activation, float* values, int64_t count) {
    for (int64_t i = 0; i < count; i += kLanes) {
      if (activation == Activation::kTanh) {
        tanh(values + i);
      } else {
        at(values + i) = at(values + i) < 0 ? 0 : at(values + i);
      }
    }
  }

  [[gnu::always_inline]] static void times_derivative(Activation activation, const float* outputs,
                                                      float* values, int64_t count) {
    for (int64_t i = 0; i < count; i += kLanes) {
      if (activation == Activation::kTanh) {
        at(values + i) *= 1 - at(outputs + i) * at(outputs + i);
      } else {
        at(values + i) = at(outputs + i) > 0 ? at(values + i) : 0;
      }
    }
  }

  [[gnu::always_inline]] static void accumulate(const float* values, float* sum, int64_t count) {
    for (int64_t i = 0; i < count; i += kLanes) at(sum + i) += at(values + i);
  }
};

// Each `run` takes its argument types from the member of `Kernels` that it initialises.
struct Baseline {
  template <auto kKernel, typename... Arguments>
  static void run(Arguments... arguments) {
    kKernel(arguments...);
  }
};

#ifdef __x86_64__
struct Avx2 {
  template <auto kKernel, typename... Arguments>
  [[gnu::target("avx2,fma")]] static void run(Arguments... arguments) {
    kKernel(arguments...);
  }
};

struct Avx512 {
  template <auto kKernel, typename... Arguments>
  [[gnu::target("avx512f")]] static void run(Arguments... arguments) {
    kKernel(arguments...);
  }
};
#endif

template <typename Target, typename Vectors>
Kernels kernels_for() {
  return {
      Target::template run<Vectors::multiply>,         Target::template run<Vectors::project>,
      Target::template run<Vectors::combine>,          Target::template run<Vectors::activate>,
      Target::template run<Vectors::times_derivative>, Target::template run<Vectors::accumulate>};
}

}  // namespace

std::vector<Kernels> supported_kernels([[maybe_unused]] std::string_view limit) {
  std::vector<Kernels> sets;
#ifdef __x86_64__
  if (limit != "default" && limit != "avx2" && __builtin_cpu_supports("avx512f"))
    sets.push_back(kernels_for<Avx512, Simd<16>>());
  if (limit != "default" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    sets.push_back(kernels_for<Avx2, Simd<8>>());
#endif
  sets.push_back(kernels_for<Baseline, Simd<4>>());
  return sets;
}

const Kernels& fastest_kernels() {
  static const Kernels kFastest = [] {
    const char* const limit = std::getenv("ATEN_CPU_CAPABILITY");
    return supported_kernels(limit != nullptr ? limit : "").front();
  }();
  return kFastest;
}

}  // namespace keel
