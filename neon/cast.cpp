// cast: the loads widen to floats and the stores round, so the kernel itself only saturates.
#include "ops/cast.h"

#include "core/device.h"
#include "core/problem.h"
#include "neon/elementwise.h"
#include "neon/host.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/cast.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/chunks.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

template <class In, class Out>
void cast_chunk(const Chunk& chunk, float limit) {
  map_vectors<Out, In>(chunk, [&](Floats x) OPSWEEP_INLINE {
    return sizeof(Out) == 1 ? clamp_or_nan(x, splat(-limit), splat(limit)) : x;
  });
}

template <class Visit>
auto with_any_float(DataType type, Visit visit) {
  using enum DataType;
  return with_storage<f32, f16, bf16, f8_e4m3, f8_e5m2>(type, visit);
}

}  // namespace

Variants cast(const Problem& problem, const Host& host) {
  const auto convert = with_any_float(problem.inputs[0].dtype, [&]<class In>() {
    return with_any_float(problem.output.dtype, []<class Out>() { return &cast_chunk<In, Out>; });
  });
  return elementwise(problem, host, {Operand::input(problem, 0)},
                     [convert, limit = ops::saturation_limit(problem)](const Chunk& chunk) { convert(chunk, limit); });
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
