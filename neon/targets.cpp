#include "neon/targets.h"

#include "operator_list.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/targets.cpp"
#include <hwy/foreach_target.h>
// Included once for each target, so it must follow foreach_target.h.
#include <hwy/highway.h>

namespace opsweep::cpu::HWY_NAMESPACE {

#define OPSWEEP_DECLARE(name) Variants name(const Problem&, const Host&);
OPSWEEP_CPU_OPERATORS(OPSWEEP_DECLARE)
double peak_rate(DataType factors, const Host& host);

Variants variants_for(const Problem& problem, const Host& host) {
#define OPSWEEP_ENTRY(op) \
  if (problem.operation.name == #op) return op(problem, host);
  OPSWEEP_CPU_OPERATORS(OPSWEEP_ENTRY)
  return {};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace opsweep::cpu {

const std::vector<Target>& supported_targets() {
  static const std::vector<Target> all = [] {
    std::vector<Target> found;
#if HWY_ARCH_X86
    [[maybe_unused]] const std::int64_t runnable = hwy::SupportedTargets();
#if HWY_TARGETS & HWY_AVX3_DL
    if ((runnable & HWY_AVX3_DL) != 0) found.push_back({"avx512_vnni", N_AVX3_DL::variants_for, N_AVX3_DL::peak_rate});
#endif
#if HWY_TARGETS & HWY_AVX3
    if ((runnable & HWY_AVX3) != 0) found.push_back({"avx512", N_AVX3::variants_for, N_AVX3::peak_rate});
#endif
#if HWY_TARGETS & HWY_AVX2
    if ((runnable & HWY_AVX2) != 0) found.push_back({"avx2", N_AVX2::variants_for, N_AVX2::peak_rate});
#endif
#if HWY_TARGETS & HWY_SSSE3
    found.push_back({"ssse3", N_SSSE3::variants_for, N_SSSE3::peak_rate});
#endif
#else
    // Highway's own check wants AES, which a Raspberry Pi 4 lacks. Every AArch64 core has NEON.
    found.push_back({"neon", HWY_NAMESPACE::variants_for, HWY_NAMESPACE::peak_rate});
#endif
    return found;
  }();
  return all;
}

}  // namespace opsweep::cpu
#endif
