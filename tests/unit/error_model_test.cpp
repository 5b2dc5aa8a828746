#include "reference/error_model.h"

#include <gtest/gtest.h>

namespace opsweep::reference {
namespace {

TEST(ErrorModel, StrictHasTheSizesOfTheManual) {
  const ErrorModel model(Tolerance::strict, DataType::f32);
  EXPECT_EQ(model.rounding, 6e-8);
  EXPECT_EQ(model.formula, 1e-6);
  EXPECT_EQ(model.floor, 1.2e-38);
  EXPECT_EQ(model.sum(1'000'000), 1e-5);
  EXPECT_EQ(model.extra_steps, 0);
}

TEST(ErrorModel, RelaxedWidensFloatsSixteenTimesAndAllowsAnyOrder) {
  const ErrorModel model(Tolerance::relaxed, DataType::f32);
  EXPECT_DOUBLE_EQ(model.formula, 16e-6);
  EXPECT_DOUBLE_EQ(model.sum(10), 16e-5);
  EXPECT_DOUBLE_EQ(model.sum(100'000), 6e-3);
  EXPECT_FALSE(model.strict());
}

TEST(ErrorModel, RelaxedGivesCodesOneStepAndNothingElse) {
  const ErrorModel model(Tolerance::relaxed, DataType::qasymm8);
  EXPECT_EQ(model.extra_steps, 1);
  EXPECT_EQ(model.formula, 1e-6);
}

TEST(ErrorModel, HalfConcernsOnlyF16AndCapsItsChains) {
  const ErrorModel model(Tolerance::half, DataType::f16);
  EXPECT_EQ(model.rounding, 0x1p-11);
  EXPECT_EQ(model.sum(4096), (8 + 256) * 0x1p-11);
  EXPECT_DOUBLE_EQ(ErrorModel(Tolerance::half, DataType::f32).rounding, 16 * 6e-8);
}

}  // namespace
}  // namespace opsweep::reference
