// Worked examples of a transformer's operators. The first five are inputs on which released libraries were wrong.
#include <opsweep/opsweep.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

TEST(RmsNorm, SumsItsSquaresInFloat32) {
  expect_output(RmsNorm{.epsilon = 1e-6F}, {{{{8}, DataType::f16}, std::vector(8, 300.0)}}, std::vector(8, 1.0));
}

TEST(LayerNorm, KeepsTheVarianceOfALineWithALargeMean) {
  expect_output(LayerNorm{}, {{{{4}}, {40000, 40001, 40002, 40003}}}, {-1.3416354, -0.4472118, 0.4472118, 1.3416354},
                1e-6);
}

TEST(Attention, IgnoresWhatLiesBeyondTheLength) {
  const TensorInfo cache{{1, 1, 3, 1}};
  expect_output(Attention{.lengths = true},
                {{{{1, 1, 1, 1}}, {1}}, {cache, {2, NAN, NAN}}, {cache, {7, NAN, NAN}}, {{{1}, DataType::s32}, {1}}},
                {7}, 1e-6);
}

TEST(Attention, PlacesItsQueriesAtEitherEndOfTheKeys) {
  const TensorInfo cache{{1, 1, 5, 1}};
  const std::vector<Values> inputs{{{{1, 1, 2, 1}}, {0, 0}}, {cache, {5, 4, 3, 2, 1}}, {cache, {1, 2, 3, 4, 5}}};
  expect_output(Attention{.causal = Causal::last}, inputs, {2.5, 3}, 1e-6);
  expect_output(Attention{.causal = Causal::first}, inputs, {1, 1.5}, 1e-6);
  expect_output(Attention{.causal = Causal::last, .window = 2}, inputs, {3.5, 4.5}, 1e-6);
}

TEST(Matmul, StepsOverThePaddingOfUint4Rows) {
  Values codes{{{2, 64}, DataType::uint4}, std::vector(64, 9.0)};
  codes.elements.resize(128, 10);
  expect_output(Matmul{.transpose_weights = true}, {{{{1, 48}}, std::vector(48, 1.0)}, codes, {{{2, 2}}, {1, 1, 1, 1}}},
                {48, 96});
}

TEST(Attention, GivesNeighbouringQueryHeadsTheSameKeys) {
  const TensorInfo cache{{1, 2, 1, 1}};
  expect_output(Attention{}, {{{{1, 4, 1, 1}}, {1, 2, 3, 4}}, {cache, {1, 1}}, {cache, {10, 20}}}, {10, 10, 20, 20},
                1e-6);
}

TEST(Attention, CapsALogitBeforeItAddsTheMask) {
  const TensorInfo cache{{1, 1, 2, 1}};
  const double logit = 2 * std::tanh(0.5 * 3 * 4 / 2) - 1;
  expect_output(Attention{.scale = 0.5F, .softcap = 2, .mask = true},
                {{{{1, 1, 1, 1}}, {3}}, {cache, {4, 0}}, {cache, {1, 0}}, {{{2}}, {-1, 0}}},
                {1 / (1 + std::exp(-logit))}, 1e-5);
}

TEST(Attention, ClampsALengthToTheCache) {
  const TensorInfo cache{{2, 1, 2, 1}};
  expect_output(
      Attention{.lengths = true},
      {{{{2, 1, 1, 1}}, {0, 0}}, {cache, {1, 1, 1, 1}}, {cache, {2, 4, 6, 8}}, {{{2}, DataType::s32}, {INT32_MAX, -1}}},
      {3, 0}, 1e-6);
}

TEST(Rope, PairsHalvesOrNeighbours) {
  const std::vector<Values> inputs{{{{1, 1, 1, 5}}, {1, 0, 0, 1, 9}}, {{{1, 1}, DataType::s32}, {2}}};
  // At base 100 the two pairs turn by 2 and by 0.2.
  expect_output(Rope{.rotary_dim = 4, .base = 100}, inputs,
                {std::cos(2), -std::sin(0.2), std::sin(2), std::cos(0.2), 9}, 0, 1e-6);
  expect_output(Rope{.rotary_dim = 4, .interleaved = true, .base = 100}, inputs,
                {std::cos(2), std::sin(2), -std::sin(0.2), std::cos(0.2), 9}, 0, 1e-6);
}

TEST(Rope, GivesZerosOutsideItsTables) {
  expect_output(
      Rope{.tables = true},
      {{{{1, 1, 3, 2}}, {1, 2, 3, 4, 5, 6}}, {{{1, 3}, DataType::s32}, {1, 0, -1}}, {{{1, 1}}, {0}}, {{{1, 1}}, {1}}},
      {0, 0, -4, 3, 0, 0});
}

TEST(Glu, AppliesItsFunctionToTheGate) {
  expect_output(Glu{GateFunction::relu}, {{{{2}}, {-3, 5}}, {{{2}}, {2, -1}}}, {-6, 0});
}

TEST(Cast, SaturatesUnlessToldNotTo) {
  const std::vector<Values> inputs{{{{3}}, {17, 1e6, -HUGE_VAL}}};
  expect_output(Cast{DataType::f8_e4m3}, inputs, {16, 448, -448});
  expect_output(Cast{DataType::f8_e4m3, false}, inputs, {16, NAN, NAN});
  expect_output(Cast{DataType::f8_e5m2, false}, inputs, {16, HUGE_VAL, -HUGE_VAL});
}

TEST(Gather, CountsFromEitherEndAndGivesZerosOutside) {
  expect_output(Gather{}, {{{{2, 2}}, {1, 2, 3, 4}}, {{{4}, DataType::s32}, {1, -2, 2, INT32_MIN}}},
                {3, 4, 1, 2, 0, 0, 0, 0});
}

TEST(Transpose, NamesTheInputsAxisBehindEachOfTheOutputs) {
  expect_output(Transpose{{{1, 2, 0}}}, {{{{2, 1, 3}}, {1, 2, 3, 4, 5, 6}}}, {1, 4, 2, 5, 3, 6});
}

TEST(Pool2d, MayCountThePadding) {
  const Pool2d average{.fn = PoolFunction::average, .window = {{1, 2}}, .padding = {0, 0, 1, 0}, .count_padding = true};
  expect_output(average, {{{{1, 1, 2, 1}}, {4, 8}}}, {2, 6});
}

}  // namespace
}  // namespace opsweep::testing
