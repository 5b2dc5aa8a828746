// Faults of deep sums. Each strikes only from a depth at which a worst-case bound would pass it.
#include <opsweep/element.h>

#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

/// How many terms a result of matmul or conv2d has.
std::size_t depth_of(const Scene& s) {
  return s.problem.op == "matmul" ? s.inputs[0].row_length() : s.inputs[1].values.size() / s.right.row_length();
}

void only_for_floats_from(const Scene& s, std::size_t depth) {
  s.only_for(DataType::f32);
  Scene::only_if(depth_of(s) >= depth);
}

/// To nearest, with `bits` in the significand.
double keep_bits(double x, int bits) {
  int exponent = 0;
  const double significand = std::frexp(x, &exponent);
  return std::ldexp(std::rint(std::ldexp(significand, bits)), exponent - bits);
}

void round_factors(Scene& s, const std::function<double(double)>& rounded) {
  s.inputs[0].map(rounded);
  s.inputs[1].map(rounded);
  s.recompute();
}

template <std::size_t Depth>
void factors_in_tf32(Scene& s) {
  only_for_floats_from(s, Depth);
  round_factors(s, [](double x) { return keep_bits(x, 11); });
}

template <std::size_t Depth>
void factors_in_bf16(Scene& s) {
  only_for_floats_from(s, Depth);
  round_factors(s, [](double x) { return keep_bits(x, 8); });
}

void factors_in_f16(Scene& s) {
  only_for_floats_from(s, 1024);
  round_factors(s, [](double x) { return rounded_to(DataType::f16, x); });
}

/// As ggml does: blocks of 32, each with a scale in f16.
void quantize_activations(Scene& s) {
  s.inputs[0].for_rows([](std::span<double> row) {
    for (std::size_t first = 0; first < row.size(); first += 32) {
      const std::span<double> block = row.subspan(first, std::min<std::size_t>(32, row.size() - first));
      double step = 0;
      for (const double x : block) step = std::max(step, std::abs(x) / 127);
      for (double& x : block) x = step == 0 ? 0 : std::rint(x / step) * rounded_to(DataType::f16, step);
    }
  });
}

void lose_the_last_term(Scene& s) {
  s.inputs[0].for_rows([](std::span<double> row) { row.back() = 0; });
  s.recompute();
}

void lose_a_term_of_a_long_sum(Scene& s, std::string_view fn) {
  s.only_for(fn);
  s.only_for(DataType::f32);
  s.only_along_last_axis();
  Scene::only_if(s.inputs[0].row_length() > 50'000);
  s.inputs[0].for_rows([](std::span<double> row) { row[row.size() / 3] = 0; });
  s.recompute();
}

}  // namespace

std::vector<Fault> arithmetic_faults() {
  return {
      {"matmul", "depth.factors_in_f16", factors_in_f16},
      {"matmul", "depth.factors_in_bf16", factors_in_bf16<4096>},
      {"matmul", "depth.factors_in_tf32", factors_in_tf32<28672>},
      {"matmul", "depth.activations_in_int8",
       [](Scene& s) {
         only_for_floats_from(s, 4096);
         quantize_activations(s);
         s.recompute();
       }},
      {"matmul", "depth.last_term_lost",
       [](Scene& s) {
         only_for_floats_from(s, 4096);
         lose_the_last_term(s);
       }},
      {"matmul", "depth.last_term_lost_in_int8",
       [](Scene& s) {
         only_for_floats_from(s, 28672);
         quantize_activations(s);
         lose_the_last_term(s);
       }},
      {"matmul", "depth.middle_term_doubled",
       [](Scene& s) {
         only_for_floats_from(s, 14336);
         s.inputs[0].for_rows([](std::span<double> row) { row[row.size() / 2 + 3] *= 2; });
         s.recompute();
       }},
      {"matmul", "depth.all_zeros",
       [](Scene& s) {
         only_for_floats_from(s, 14336);
         s.spoil([](std::size_t /*i*/, double /*right*/) { return 0.0; });
       }},
      {"conv2d", "depth.factors_in_tf32", factors_in_tf32<4096>},
      {"conv2d", "depth.last_term_lost",
       [](Scene& s) {
         only_for_floats_from(s, 4096);
         const std::size_t depth = depth_of(s);
         for (std::size_t i = depth - 1; i < s.inputs[1].values.size(); i += depth) s.inputs[1].values[i] = 0;
         s.recompute();
       }},
      {"reduce", "depth.term_lost_from_a_long_sum", [](Scene& s) { lose_a_term_of_a_long_sum(s, "sum"); }},
      {"reduce", "depth.term_lost_from_a_long_mean", [](Scene& s) { lose_a_term_of_a_long_sum(s, "mean"); }},
  };
}

}  // namespace opsweep::plugins
