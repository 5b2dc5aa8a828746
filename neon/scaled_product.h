// matmul of floats by weights that are codes with scales.
#if defined(OPSWEEP_NEON_SCALED_PRODUCT_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_SCALED_PRODUCT_H
#undef OPSWEEP_NEON_SCALED_PRODUCT_H
#else
#define OPSWEEP_NEON_SCALED_PRODUCT_H
#endif

#include <hwy/highway.h>

#include "neon/host.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

Variants scaled_product(const Problem& problem, const Host& host);

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
