// Faults of rms_norm and layer_norm.
#include <opsweep/element.h>

#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

struct Moments {
  double mean;
  double factor;  ///< What each distance from the mean is multiplied by.
};

/// A norm whose lines have the moments that `moments_of(line, epsilon)` gives.
void normalize_by(Scene& s, const std::function<Moments(std::span<const double>, double)>& moments_of) {
  s.only_along_last_axis();
  const std::size_t length = s.right.row_length();
  const Values& x = s.inputs[0].values;
  const Values weights = s.get<bool>("weighted") ? s.input("weights").values : Values(length, 1);
  const Values biases = s.get<bool>("bias") ? s.input("bias").values : Values(length, 0);
  Moments moments{};
  s.spoil([&](std::size_t i, double /*right*/) {
    if (i % length == 0) moments = moments_of({&x[i], length}, s.get<float>("epsilon"));
    return (x[i] - moments.mean) * moments.factor * weights[i % length] + biases[i % length];
  });
}

/// The mean of (x - centre)^power, with each term and each sum rounded to `type`.
double mean_power(std::span<const double> line, int power, double centre = 0, DataType type = DataType::f32) {
  double sum = 0;
  for (const double x : line) sum = rounded_to(type, sum + rounded_to(type, std::pow(x - centre, power)));
  return sum / static_cast<double>(line.size());
}

void sum_squares_in_f16(Scene& s) {
  s.only_for(DataType::f16);
  // Only where that overflows, so that no mere loss of precision gives it away.
  Scene::only_if(std::isinf(mean_power({s.inputs[0].values.data(), s.right.row_length()}, 2, 0, DataType::f16)));
  normalize_by(s, [](auto line, double epsilon) {
    return Moments{0, 1 / std::sqrt(mean_power(line, 2, 0, DataType::f16) + epsilon)};
  });
}

void take_variance_in_one_pass(Scene& s) {
  normalize_by(s, [](auto line, double epsilon) {
    const double mean = mean_power(line, 1);
    const double variance = static_cast<float>(mean_power(line, 2)) - static_cast<float>(mean * mean);
    return Moments{mean, 1 / std::sqrt(variance + epsilon)};
  });
}

/// In bf16, where a slip of a fraction of a percent shows only on inputs that excite it.
void use_epsilon_of_1e6(Scene& s) {
  s.only_for(DataType::bf16);
  Scene::only_if(s.get<float>("epsilon") == 1e-5F);
  s.compute_with("epsilon", 1e-6F);
}

}  // namespace

std::vector<Fault> norm_faults() {
  return {
      {"rms_norm", "narrow.squares_summed_in_f16", sum_squares_in_f16},
      {"rms_norm", "epsilon.wrong_constant", use_epsilon_of_1e6},
      {"rms_norm", "epsilon.outside_the_root",
       [](Scene& s) {
         s.only_for(DataType::bf16);
         Scene::only_if(s.get<float>("epsilon") <= 1e-5F);
         normalize_by(
             s, [](auto line, double epsilon) { return Moments{0, 1 / (std::sqrt(mean_power(line, 2)) + epsilon)}; });
       }},
      {"rms_norm", "parameter.weights_ignored",
       [](Scene& s) {
         s.input("weights").map([](double /*weight*/) { return 1.0; });
         s.recompute();
       }},
      {"rms_norm", "depth.last_square_lost",
       [](Scene& s) {
         s.only_for(DataType::bf16);
         Scene::only_if(s.right.row_length() >= 4096);
         normalize_by(s, [](auto line, double epsilon) {
           return Moments{0, 1 / std::sqrt(mean_power(line, 2) -
                                           line.back() * line.back() / static_cast<double>(line.size()) + epsilon)};
         });
       }},
      {"layer_norm", "cancellation.variance_in_one_pass", take_variance_in_one_pass},
      {"layer_norm", "epsilon.wrong_constant", use_epsilon_of_1e6},
      {"layer_norm", "formula.variance_divides_by_n_minus_1",
       [](Scene& s) {
         Scene::only_if(s.right.row_length() >= 4096);
         normalize_by(s, [](auto line, double epsilon) {
           const double mean = mean_power(line, 1);
           const auto count = static_cast<double>(line.size());
           return Moments{mean, 1 / std::sqrt(mean_power(line, 2, mean) * count / (count - 1) + epsilon)};
         });
       }},
      {"layer_norm", "parameter.bias_lost_without_weights",
       [](Scene& s) {
         Scene::only_if(!s.get<bool>("weighted"));
         s.input("bias").map([](double /*bias*/) { return 0.0; });
         s.recompute();
       }},
  };
}

}  // namespace opsweep::plugins
