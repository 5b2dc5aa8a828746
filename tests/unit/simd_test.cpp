// Checks the vector primitives that each instruction set implements in its own way, on every target that this machine
// runs.
#include <gtest/gtest.h>
#include <opsweep/element.h>
#include <opsweep/error.h>

#include <cmath>
#include <cstdint>

#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "unit/simd_test.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

float widened(uint16_t bits) { return hn::GetLane(from_half(hn::Set(Narrow<uint16_t>(), bits))); }
uint16_t narrowed(float value) { return hn::GetLane(to_half(splat(value))); }

/// Every finite f16 converts both ways exactly. The midpoint to the next one rounds to even, and just above it rounds
/// up.
void check_halves() {
  for (uint16_t bits = 0; bits < 0x7C00; ++bits) {
    const auto value = static_cast<float>(half_to_double(bits));
    ASSERT_EQ(widened(bits | 0x8000U), -value);
    ASSERT_EQ(narrowed(value), bits);
    const float next = bits == 0x7BFF ? 65536 : widened(bits + 1);
    const float tie = (value + next) / 2;
    ASSERT_EQ(narrowed(tie), bits + bits % 2) << tie;
    ASSERT_EQ(narrowed(-std::nextafter(tie, next)), 0x8001 + bits) << tie;
  }
  EXPECT_EQ(widened(0xFC00), -INFINITY);
  EXPECT_TRUE(std::isnan(widened(0x7C01)) && std::isnan(widened(narrowed(NAN))));
  EXPECT_EQ(narrowed(1e30F), 0x7C00);
}

void check_nans_and_rounding() {
  const Floats nan = splat(NAN);
  const Floats one = splat(1.0F);
  EXPECT_TRUE(hn::AllTrue(df, hn::IsNaN(max_or_nan(nan, one))) && hn::AllTrue(df, hn::IsNaN(max_or_nan(one, nan))));
  EXPECT_TRUE(hn::AllTrue(df, hn::IsNaN(min_or_nan(nan, one))) && hn::AllTrue(df, hn::IsNaN(min_or_nan(one, nan))));
  EXPECT_TRUE(hn::AllTrue(df, hn::IsNaN(at_most(at_least(nan, one), one))));
  EXPECT_EQ(hn::GetLane(round_to_int(splat(2.5F))), 2);
  EXPECT_EQ(hn::GetLane(round_to_int(splat(-3.5F))), -4);
  EXPECT_EQ(hn::GetLane(round_to_int(splat(-1e20F))), INT32_MIN);
}

/// The errors that simd/math.h states, over the range of normal floats. The odd step avoids sampling only round
/// fractions.
void check_stated_errors() {
  for (int step = -12500; step <= 12600; ++step) {
    const float t = static_cast<float>(step) * 0.010007F;
    ASSERT_NEAR(hn::GetLane(exp2(splat(t))) / std::exp2(double{t}), 1, 3e-7) << t;
    const float x = std::exp2(t);
    ASSERT_NEAR(hn::GetLane(log(splat(x))), std::log(double{x}), 3e-7 * std::abs(std::log(double{x}))) << x;
  }
  EXPECT_EQ(hn::GetLane(exp2(splat(-INFINITY))), 0);
}

void check_primitives() {
  SCOPED_TRACE(hwy::TargetName(HWY_TARGET));
  check_halves();
  check_nans_and_rounding();
  check_stated_errors();
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace opsweep::cpu {

HWY_EXPORT(check_primitives);

TEST(Storage, AnUnlistedTypeIsUnsupported) {
  using enum DataType;
  const auto size = []<class T>() { return sizeof(T); };
  EXPECT_EQ((with_storage<f32, f16>(f32, size)), 4U);
  EXPECT_EQ((with_storage<f32, f16>(f16, size)), 2U);
  EXPECT_THROW((with_storage<f32, f16>(qsymm16, size)), Unsupported);
}

TEST(Simd, PrimitivesKeepTheirContractsOnEachTarget) {
#if HWY_ARCH_X86
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    HWY_DYNAMIC_DISPATCH(check_primitives)();
  }
  hwy::SetSupportedTargetsForTest(0);
#else
  HWY_STATIC_DISPATCH(check_primitives)();
#endif
}

}  // namespace opsweep::cpu
#endif
