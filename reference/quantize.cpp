#include <opsweep/ops/quantize.h>

#include "reference/job.h"
#include "reference/subnormal.h"

namespace opsweep::reference {
namespace {

struct Channel {
  double scale;
  double offset;

  /// Per-channel values come at run time, too late to reject. Those that a qinfo may not have are not judged.
  [[nodiscard]] bool valid() const { return std::isfinite(scale) && scale > 0 && std::abs(offset) <= 65535; }
};

/// Calls `emit(i, channel, out)` for each element. Without an axis, each has `whole`.
template <class Emit>
void for_each_element(const Job& job, std::optional<int> axis, const Quantization& whole, Emit emit) {
  const Shape& shape = job.problem().output.shape;
  const auto rank = static_cast<int>(shape.size());
  std::size_t inner = 1;
  for (int d = axis ? (*axis + rank) % rank + 1 : rank; d < rank; ++d) {
    inner *= static_cast<std::size_t>(shape[static_cast<std::size_t>(d)]);
  }
  const std::size_t channels = axis ? job.problem().inputs[1].elements() : 0;
  job.for_each(job.problem().output.elements(), [&](std::size_t i, Emitter& out) {
    if (channels == 0) return emit(i, Channel{whole.scale, static_cast<double>(whole.offset)}, out);
    const std::size_t channel = i / inner % channels;
    return emit(i, Channel{job.input(1).real(channel), job.input(2).real(channel)}, out);
  });
}

bool is_power_of_two(double positive) { return std::bit_cast<std::uint64_t>(positive) << 12U == 0; }

}  // namespace

void quantize(const Job& job) {
  const auto op = job.problem().operation.as<Quantize>();
  const Input input = job.input(0);
  const ErrorModel& model = job.model();
  const Quantization described = job.problem().output.qinfo;
  const bool exact_input = !input.quantized() || is_power_of_two(job.problem().inputs[0].qinfo.scale);

  for_each_element(job, op.axis, described, [&](std::size_t i, Channel to, Emitter& out) {
    const double x = input.real(i);
    const double steps = std::isnan(x) ? 0 : x / to.scale;
    const double flushing = flushed(x) == x ? 0 : std::abs(steps);
    // Emitter takes real values at the output's description, which for per-channel codes is 1:0.
    const double real = (steps + (to.offset - described.offset)) * described.scale;
    if (!to.valid() || !(std::isfinite(x) ? std::abs(x) <= model.largest : model.judges_special())) {
      out.unjudged(i, real);
    } else if (exact_input && is_power_of_two(to.scale) && flushing <= 0.5) {
      out.code(i, static_cast<std::int64_t>(std::clamp(std::rint(steps) + to.offset, -0x1p20, 0x1p20)));
    } else {
      // Emitter allows for the scalings of a value this large; a channel's offset may have cancelled some of it.
      const double cancelled = op.per_channel ? std::abs(steps) + std::abs(to.offset) - std::abs(real) : 0;
      out.real(i, real, (4 * model.rounding * cancelled + flushing) * described.scale);
    }
  });
}

void dequantize(const Job& job) {
  const auto op = job.problem().operation.as<Dequantize>();
  const Input input = job.input(0);
  for_each_element(job, op.axis, job.problem().inputs[0].qinfo, [&](std::size_t i, Channel from, Emitter& out) {
    const double r = (static_cast<double>(input.code(i)) - from.offset) * from.scale;
    if (from.valid()) {
      out.real(i, r, job.model().formula * std::abs(r));
    } else {
      out.unjudged(i, r);
    }
  });
}

}  // namespace opsweep::reference
