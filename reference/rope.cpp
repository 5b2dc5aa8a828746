#include <opsweep/ops/rope.h>

#include "reference/job.h"
#include "reference/sums.h"

namespace opsweep::reference {
namespace {

struct Rotation {
  Bounded cos;
  Bounded sin;
};

/// The rotations of one token's pairs.
class Rotations {
 public:
  Rotations(const Job& job, const Rope& op, std::size_t pairs)
      : job_(job), model_(job.model()), op_(op), pairs_(pairs) {}

  [[nodiscard]] Rotation at(std::int64_t position, std::size_t pair) const {
    Rotation rotation = op_.tables ? from_tables(position, pair) : from_angle(position, pair);
    for (Bounded* part : {&rotation.cos, &rotation.sin}) part->error = after_a_step(part->value, part->error, model_);
    return rotation;
  }

 private:
  /// A position outside the tables reads zeros.
  [[nodiscard]] Rotation from_tables(std::int64_t position, std::size_t pair) const {
    if (position < 0 || position >= job_.problem().inputs[2].shape[0]) {
      const Bounded zero{0, model_.judges_special() ? 0 : HUGE_VAL};
      return {zero, zero};
    }
    const std::size_t place = static_cast<std::size_t>(position) * pairs_ + pair;
    return {{job_.input(2).real(place), 0}, {job_.input(3).real(place), 0}};
  }

  /// A float32 angle is off by a few roundings, and by those of its frequency. That comes from a power, which
  /// magnifies the rounding of its exponent, or from a product with a rounded ratio for each pair before.
  [[nodiscard]] Rotation from_angle(std::int64_t position, std::size_t pair) const {
    const double exponent =
        std::log(double{op_.base.value_or(1)}) * static_cast<double>(pair) / static_cast<double>(pairs_);
    const double angle = static_cast<double>(position) * std::exp(-exponent);
    const double roundings = 4 + std::max(4 * std::abs(exponent), 2 * static_cast<double>(pair) + std::abs(exponent));
    const double drift = model_.widening * f32_format.rounding * roundings * std::abs(angle);
    const double error = std::min(drift, 2.0) + model_.formula + model_.approximation(1);
    return {{std::cos(angle), error}, {std::sin(angle), error}};
  }

  const Job& job_;
  const ErrorModel& model_;
  const Rope& op_;
  std::size_t pairs_;
};

/// a p + b q
void emit_rotated(std::size_t index, double a, Bounded p, double b, Bounded q, const ErrorModel& model, Emitter& out) {
  const double r = a * p.value + b * q.value;
  const auto term_error = [&](double x, Bounded factor) {
    const double term = x * factor.value;
    return after_a_step(
        term,
        std::abs(x) * factor.error + 3 * model.rounding * std::abs(term) + model.floor * (1 + std::abs(factor.value)),
        model);
  };
  const double error = term_error(a, p) + term_error(b, q);
  const bool in_range = std::abs(a * p.value) + std::abs(b * q.value) + error <= model.largest;
  // An infinity takes its sign from a cosine that may be computed on either side of 0.
  const bool agreed_nan = model.judges_special() && (std::isnan(a) || std::isnan(b));
  in_range || agreed_nan ? out.real(index, r, error) : out.unjudged(index, r);
}

}  // namespace

void rope(const Job& job) {
  const auto op = job.problem().operation.as<Rope>();
  const Shape& shape = job.problem().output.shape;
  const auto heads = static_cast<std::size_t>(shape[1]);
  const auto tokens = static_cast<std::size_t>(shape[2]);
  const auto depth = static_cast<std::size_t>(shape[3]);
  const std::size_t pairs = (op.rotary_dim == 0 ? depth : static_cast<std::size_t>(op.rotary_dim)) / 2;
  const Rotations rotations(job, op, pairs);
  const Input x = job.input(0);

  job.for_each(job.problem().inputs[1].elements(), [&](std::size_t token, Emitter& out) {
    std::vector<Rotation> turns(pairs);
    for (std::size_t m = 0; m < pairs; ++m) turns[m] = rotations.at(job.input(1).code(token), m);
    for (std::size_t head = 0; head < heads; ++head) {
      const std::size_t start = ((token / tokens * heads + head) * tokens + token % tokens) * depth;
      for (std::size_t m = 0; m < pairs; ++m) {
        const std::size_t first = start + (op.interleaved ? 2 * m : m);
        const std::size_t second = first + (op.interleaved ? 1 : pairs);
        emit_rotated(first, x.real(first), turns[m].cos, -x.real(second), turns[m].sin, job.model(), out);
        emit_rotated(second, x.real(first), turns[m].sin, x.real(second), turns[m].cos, job.model(), out);
      }
      for (std::size_t i = start + 2 * pairs; i < start + depth; ++i) out.exact(i, x.real(i));
    }
  });
}

}  // namespace opsweep::reference
