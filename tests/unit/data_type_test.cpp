// What must hold for every row of the table of types.
#include <gtest/gtest.h>
#include <opsweep/element.h>

namespace opsweep {
namespace {

TEST(DataTypes, StoreTheEndsOfTheirRange) {
  for (const DataType type : all_data_types) {
    const TypeTraits& traits = traits_of(type);
    if (traits.block_elements > 1) continue;
    EXPECT_EQ(rounded_to(type, traits.lowest), traits.lowest) << name_of(type);
    EXPECT_EQ(rounded_to(type, traits.highest), traits.highest) << name_of(type);
    const double beyond = rounded_to(type, 2 * traits.highest);
    if (type == DataType::f8_e4m3) {
      EXPECT_TRUE(std::isnan(beyond));
    } else {
      EXPECT_EQ(beyond, is_float(type) ? HUGE_VAL : traits.highest) << name_of(type);
    }
  }
}

TEST(DataTypes, FloatsHaveThePrecisionThatTheyState) {
  for (const DataType type : all_data_types) {
    if (!is_float(type)) continue;
    const double step = std::ldexp(1, 1 - traits_of(type).precision);
    EXPECT_EQ(rounded_to(type, 1 + step), 1 + step) << name_of(type);
    EXPECT_EQ(rounded_to(type, 1 + step / 2), 1) << name_of(type);
    EXPECT_EQ(rounded_to(type, 1 + 3 * step / 2), 1 + 2 * step) << name_of(type);
    const double smallest = std::ldexp(step, traits_of(type).min_exponent);
    EXPECT_EQ(rounded_to(type, smallest), smallest) << name_of(type);
    EXPECT_EQ(rounded_to(type, smallest / 2), 0) << name_of(type);
  }
}

TEST(DataTypes, EveryF16ReadsBack) {
  for (std::uint32_t code = 0; code < 65536; ++code) {
    const auto bits = static_cast<std::uint16_t>(code);
    const bool nan = (bits & 0x7FFFU) > 0x7C00U;
    ASSERT_EQ(std::isnan(half_to_double(bits)), nan);
    ASSERT_TRUE(nan || double_to_half(half_to_double(bits)) == bits) << bits;
  }
  EXPECT_EQ(half_to_double(0x3555), 0x1.554p-2);
  EXPECT_EQ(double_to_half(65519.99), 0x7BFF);
  EXPECT_EQ(double_to_half(65520), 0x7C00);
}

}  // namespace
}  // namespace opsweep
