#pragma once

#include <oneapi/dnnl/dnnl.hpp>

#include "problem.h"

namespace opsweep::plugins::onednn {

using dnnl::algorithm;
using dnnl::memory;
using Type = memory::data_type;
using Arguments = std::unordered_map<int, memory>;

inline constexpr auto inference = dnnl::prop_kind::forward_inference;

Type type_of(const opsweep_tensor& tensor);
memory::desc dense(const Dims& shape, Type type);

/// The primitives of one case, with their memory. Everything is created before the first run.
class Chain {
 public:
  explicit Chain(const Problem& problem) : problem_(problem) {}

  static const dnnl::engine& engine();

  /// Each is given its buffer at every run.
  memory input(int index, const memory::desc& desc);
  memory output(const memory::desc& desc) { return input(-1, desc); }
  memory input(int index, const Dims& shape) {
    return input(index, dense(shape, type_of(*problem_.raw.inputs[index])));
  }
  memory output(const Dims& shape) { return output(dense(shape, type_of(problem_.output))); }

  template <class T>
  static memory constant(const std::vector<T>& values, const Dims& shape) {
    const memory filled(dense(shape, std::is_same_v<T, float> ? Type::f32 : Type::s32), engine());
    std::ranges::copy(values, static_cast<T*>(filled.get_data_handle()));
    return filled;
  }

  /// Copies host data into the layout that a primitive chose.
  static memory packed(const void* data, const memory::desc& stored, const memory::desc& wanted);

  /// Asks for one scale, or one offset, on an argument.
  static void scale(dnnl::primitive_attr& attributes, Arguments& arguments, int argument, float value);
  static void offset(dnnl::primitive_attr& attributes, Arguments& arguments, int argument, std::int32_t value);

  /// Appends what turns `gain` * x + `shift`, a real value, into the output's value or code.
  void finish(dnnl::post_ops& steps, double gain = 1, double shift = 0) const;

  /// An input as real f32 values, times `gain`.
  memory dequantized(int index, const Dims& shape, float gain = 1);

  void add(dnnl::primitive primitive, Arguments arguments) {
    steps_.emplace_back(std::move(primitive), std::move(arguments));
  }

  [[nodiscard]] Runner runner() const;

 private:
  Problem problem_;
  std::vector<std::pair<int, memory>> bound_;
  std::vector<std::pair<dnnl::primitive, Arguments>> steps_;
};

dnnl::primitive_attr attributes_with(const dnnl::post_ops& steps);

void pool2d(const Problem& problem, Chain& chain);
void matmul(const Problem& problem, Chain& chain);
void conv2d(const Problem& problem, Chain& chain);

}  // namespace opsweep::plugins::onednn
