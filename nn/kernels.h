#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include <keel/core/network.h>

namespace keel {

/// The kernels work on rows whose length is a multiple of this, so they need no scalar tails.
inline constexpr int64_t kRowMultiple = 16;

constexpr int64_t padded(int64_t size) {
  return (size + kRowMultiple - 1) / kRowMultiple * kRowMultiple;
}

/// c = start + a b. `b` [depth, columns] and `c` [rows, columns] are dense and row-major.
struct MatrixProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;  ///< Padded.
  const float* a;   ///< Element (i, k) is at i * a_row_step + k * a_depth_step.
  int64_t a_row_step;
  int64_t a_depth_step;
  const float* b;
  const float* start;  ///< Null for zeros. It may be `c`, or a bias with a row step of 0.
  int64_t start_row_step;
  float* c;
};

/// A dense [outputs, width] matrix for each of `rows` rows.
struct RowJacobians {
  int64_t rows;
  int64_t outputs;
  int64_t width;  ///< Padded.
  const float* data;
  int64_t row_step;  ///< 0 if all rows share one matrix.
};

/// Dense-layer arithmetic for one instruction set. Counts are multiples of `kRowMultiple`.
struct Kernels {
  void (*multiply)(const MatrixProduct& product);
  /// For each row, outputs += jacobians × units.
  void (*project)(const RowJacobians& jacobians, const float* units, float* outputs);
  /// For each row, units = jacobiansᵀ × outputs.
  void (*combine)(const RowJacobians& jacobians, const float* outputs, float* units);
  void (*activate)(Activation activation, float* values, int64_t count);
  /// Multiplies `values` by the activation's derivative, given its outputs.
  void (*times_derivative)(Activation activation, const float* outputs, float* values,
                           int64_t count);
  /// sum += values
  void (*accumulate)(const float* values, float* sum, int64_t count);
};

/// Every set that this CPU can run, fastest first. A `limit` of "avx2" leaves out AVX-512, and
/// "default" leaves out AVX2 as well.
std::vector<Kernels> supported_kernels(std::string_view limit = "");

/// The first of those, under the limit that ATEN_CPU_CAPABILITY sets for LibTorch's own kernels.
const Kernels& fastest_kernels();

}  // namespace keel
