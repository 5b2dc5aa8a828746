#include <opsweep/ops/gather.h>

#include "core/axis.h"
#include "core/block_formats.h"
#include "reference/job.h"

namespace opsweep::reference {
namespace {

void emit_weight(std::size_t index, blocks::Parts parts, const ErrorModel& model, Emitter& out) {
  const double value = parts.scaled - parts.minimum;
  if (!(std::abs(value) <= model.largest)) {
    out.unjudged(index, value);
  } else if (parts.minimum != 0) {
    out.real(index, value, 2 * model.rounding * (std::abs(parts.scaled) + std::abs(parts.minimum)));
  } else if (value != 0 && std::abs(value) < 0x1p-122) {
    out.real(index, value, std::abs(value));  // mxfp4's smallest scales are subnormal, and may be flushed.
  } else {
    out.exact(index, value);
  }
}

}  // namespace

void gather(const Job& job) {
  const Problem& problem = job.problem();
  const TensorInfo& table = problem.inputs[0];
  const std::size_t axis = axis_index(problem.operation.as<Gather>().axis, table.shape);
  const std::int64_t length = table.shape[axis];
  const auto inner = static_cast<std::size_t>(dense_strides(table.shape)[axis]);
  const std::size_t picks = problem.inputs[1].elements();
  const void* data = job.input(0).data();
  const bool blocks = is_block_format(table.dtype);

  job.for_each(problem.output.elements() / inner, [&](std::size_t slice, Emitter& out) {
    const std::int64_t index = job.input(1).code(slice % picks);
    const bool in_range = index >= -length && index < length;
    const std::size_t source = (slice / picks * static_cast<std::size_t>(length) +
                                static_cast<std::size_t>(index < 0 ? index + length : index)) *
                               inner;
    if (blocks && in_range) {
      blocks::format_of(table.dtype).decode(data, source, inner, [&](std::size_t i, blocks::Parts parts) {
        emit_weight(slice * inner + i - source, parts, job.model(), out);
      });
      return;
    }
    for (std::size_t i = 0; i < inner; ++i) {
      constexpr std::uint32_t zero = 0;
      if (blocks) {
        job.model().judges_special() ? out.exact(slice * inner + i, 0) : out.unjudged(slice * inner + i, 0);
      } else {
        out.same_bits(slice * inner + i, in_range ? data : &zero, in_range ? source + i : 0,
                      in_range || job.model().judges_special());
      }
    }
  });
}

}  // namespace opsweep::reference
