#include "reference/scaled_product.h"

#include "core/block_formats.h"
#include "reference/float_results.h"

namespace opsweep::reference {
namespace {

/// One column of weights at a time, since a whole matrix of them can take gigabytes as doubles.
class ScaledColumn {
 public:
  ScaledColumn(const Job& job, const Matmul& op, std::size_t depth)
      : job_(job), op_(op), weights_(job.problem().inputs[1]), floats_(depth), unrounded_(depth), sizes_(depth) {}

  /// `line` counts through the columns of all sets of weights. The result is valid until the next call.
  Factors decode(std::size_t line, const FloatResults& results) {
    quantum_ = HUGE_VAL;
    largest = 0;
    has_tiny_scale = false;
    const std::size_t depth = floats_.size();
    if (is_block_format(weights_.dtype)) {
      blocks::format_of(weights_.dtype)
          .decode(job_.input(1).data(), line * depth, depth,
                  [&](std::size_t i, blocks::Parts parts) { set(i - line * depth, parts); });
    } else if (op_.group) {
      decode_groups(line, static_cast<std::size_t>(*op_.group));
    } else {
      decode_bytes(line);
    }
    Factors factors = results.column(floats_);
    factors.quantum = quantum_;
    factors.unrounded = unrounded_;
    factors.sizes = sizes_;
    return factors;
  }

  double largest = 0;  ///< Of the sizes; infinite if one is NaN.
  /// A weight is so small that its scale, or the weight itself, may be flushed to 0.
  bool has_tiny_scale = false;
  static constexpr double tiny = 0x1p-118;

 private:
  void set(std::size_t k, blocks::Parts parts) {
    const double size = std::abs(parts.scaled) + std::abs(parts.minimum);
    unrounded_[k] = parts.scaled - parts.minimum;
    floats_[k] = static_cast<float>(unrounded_[k]);
    sizes_[k] = size;
    largest = std::max(largest, std::isnan(size) ? HUGE_VAL : size);
    has_tiny_scale = has_tiny_scale || (size > 0 && size < tiny);
    if (std::isfinite(size)) quantum_ = std::min({quantum_, quantum_of(parts.scaled), quantum_of(parts.minimum)});
  }

  void decode_groups(std::size_t column, std::size_t group) {
    const std::size_t row_length = extent(weights_, 0);
    const Input codes = job_.input(1);
    for (std::size_t first = 0; first < floats_.size(); first += group) {
      const std::size_t place = (column * row_length + first) / group;
      const double scale = job_.input(scales_input()).real(place);
      const double offset = op_.weight_offsets ? job_.input(scales_input() + 1).real(place) : 8;
      for (std::size_t k = first; k < std::min(first + group, floats_.size()); ++k)
        set(k, {(codes.real(column * row_length + k) - offset) * scale, 0});
    }
  }

  void decode_bytes(std::size_t line) {
    const std::size_t depth = floats_.size();
    const std::size_t columns = extent(job_.problem().output, 0);
    const std::size_t column = line % columns;
    const double scale = job_.input(scales_input()).real(column);
    const Input codes = job_.input(1);
    for (std::size_t k = 0; k < depth; ++k) {
      const std::size_t place =
          op_.transpose_weights ? line * depth + k : (line - column) * depth + k * columns + column;
      set(k, {static_cast<double>(codes.code(place) - weights_.qinfo.offset) * scale, 0});
    }
  }

  [[nodiscard]] std::size_t scales_input() const { return op_.bias ? 3 : 2; }

  const Job& job_;
  const Matmul& op_;
  const TensorInfo& weights_;
  std::vector<float> floats_;
  std::vector<double> unrounded_;
  std::vector<double> sizes_;
  double quantum_ = HUGE_VAL;
};

struct ActivationRow {
  Factors factors;
  double magnitude = 0;
};

Bounded scaled_sum(const ActivationRow& row, const Factors& weights, const ScaledColumn& column, Bounded sum,
                   const ErrorModel& model) {
  // A kernel may scale the sum of a block, or take its offset away afterwards. So infinities meet in other ways than in
  // the formula, and sums of codes, which reach 255 above their offset, can overflow before they are scaled.
  const bool in_range = column.largest <= model.largest && weights.finite && 512 * row.magnitude <= model.largest;
  if (!in_range && !std::isnan(row.magnitude)) sum.error = HUGE_VAL;
  if (column.has_tiny_scale && in_range) sum.error += row.magnitude * ScaledColumn::tiny;
  return sum;
}

}  // namespace

void multiply_by_scaled_weights(const Job& job) {
  const Problem& problem = job.problem();
  const auto op = problem.operation.as<Matmul>();
  const FloatResults results(job, /*rows_in_memory_order=*/true);
  const std::size_t depth = extent(problem.inputs[0], 0);
  const std::size_t columns = extent(problem.output, 0);
  const std::size_t sets = problem.inputs[1].elements() / (extent(problem.inputs[1], 0) * extent(problem.inputs[1], 1));
  const std::size_t rows_per_set = problem.output.elements() / (sets * columns);

  const Input input = job.input(0);
  std::vector<float> activations(problem.inputs[0].elements());
  for (std::size_t i = 0; i < activations.size(); ++i) activations[i] = static_cast<float>(input.real(i));
  std::vector<ActivationRow> rows;
  for (std::size_t first = 0; first < activations.size(); first += depth) {
    ActivationRow& row = rows.emplace_back(ActivationRow{results.row({&activations[first], depth})});
    for (const float x : row.factors.values) row.magnitude += std::abs(x);
  }

  constexpr std::size_t together = 32;
  job.for_each((sets * columns + together - 1) / together, [&](std::size_t task, Emitter& out) {
    ScaledColumn column(job, op, depth);
    for (std::size_t line = task * together; line < std::min((task + 1) * together, sets * columns); ++line) {
      const Factors weights = column.decode(line, results);
      for (std::size_t row = line / columns * rows_per_set; row < (line / columns + 1) * rows_per_set; ++row) {
        const Bounded sum = results.sum(rows[row].factors, weights, line % columns);
        results.emit(scaled_sum(rows[row], weights, column, sum, job.model()), row * columns + line % columns, out);
      }
    }
  });
}

}  // namespace opsweep::reference
