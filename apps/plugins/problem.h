// plugin.h for the plugins that are written in C++.
#pragma once

#include <opsweep/plugin.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <string>
#include <vector>

namespace opsweep::plugins {

class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Answers "unsupported, because" unless `supported`.
inline void need(bool supported, const std::string& because) {
  if (!supported) throw Refusal(because);
}

using Dims = std::vector<std::int64_t>;

inline Dims shape_of(const opsweep_tensor& tensor) { return {tensor.shape, tensor.shape + tensor.rank}; }
inline bool is_8bit(const opsweep_tensor& tensor) {
  return tensor.dtype == OPSWEEP_QASYMM8 || tensor.dtype == OPSWEEP_QASYMM8_SIGNED;
}
inline bool is_floating(const opsweep_tensor& tensor) {
  return tensor.dtype == OPSWEEP_F32 || tensor.dtype == OPSWEEP_F16;
}

/// The product of the dimensions from `first` up to `last`, which is left out.
inline std::int64_t product(const opsweep_tensor& tensor, int first, int last) {
  return std::accumulate(tensor.shape + first, tensor.shape + last, std::int64_t{1}, std::multiplies());
}

class Problem {
 public:
  explicit Problem(const opsweep_problem& problem)
      : raw(problem), op(problem.op), input(*problem.inputs[0]), output(*problem.output) {}

  const opsweep_problem& raw;
  std::string op;
  const opsweep_tensor& input;
  const opsweep_tensor& output;

  [[nodiscard]] bool has(const char* name) const { return opsweep_find_param(&raw, name) != nullptr; }
  [[nodiscard]] std::string text(const char* name) const { return opsweep_text(&raw, name); }
  [[nodiscard]] float real(const char* name) const { return static_cast<float>(opsweep_number(&raw, name)); }
  [[nodiscard]] int integer(const char* name) const { return static_cast<int>(opsweep_number(&raw, name)); }
  [[nodiscard]] bool flag(const char* name) const { return integer(name) != 0; }
  [[nodiscard]] int axis(int typed) const { return typed < 0 ? typed + input.rank : typed; }

  template <class T>
  [[nodiscard]] std::vector<T> tuple(const char* name) const {
    const opsweep_param* param = opsweep_find_param(&raw, name);
    return param == nullptr ? std::vector<T>{} : std::vector<T>(param->numbers, param->numbers + param->count);
  }

  /// The position of an input, or -1.
  [[nodiscard]] int index_of(const std::string& name) const {
    for (int i = 0; i < raw.input_count; ++i) {
      if (raw.inputs[i]->name == name) return i;
    }
    return -1;
  }

  [[nodiscard]] const opsweep_tensor& tensor(const std::string& name) const { return *raw.inputs[index_of(name)]; }

  /// The data of weights and the like, or null if the case has no such input.
  template <class T>
  [[nodiscard]] const T* constant(const std::string& name) const {
    if (index_of(name) < 0) return nullptr;
    need(tensor(name).constant != nullptr, name + " must be constant");
    return static_cast<const T*>(tensor(name).constant);
  }

  /// The parameter `clamp`, in real values.
  [[nodiscard]] std::pair<float, float> real_clamp() const {
    const std::vector<float> bounds = has("clamp") ? tuple<float>("clamp") : std::vector{-HUGE_VALF, HUGE_VALF};
    return {bounds[0], bounds[1]};
  }

  /// The same, as values or codes of the output's type.
  [[nodiscard]] std::pair<float, float> clamp() const {
    const auto [low, high] = real_clamp();
    return {stored(low), stored(high)};
  }

  /// The constant weights with each matrix of `rows` by `columns` stored the other way round.
  [[nodiscard]] std::vector<char> transposed_weights(std::int64_t rows, std::int64_t columns,
                                                     std::size_t element_bytes) const {
    const char* from = constant<char>("weights");
    const std::int64_t elements = tensor("weights").elements;
    std::vector<char> result(elements * element_bytes);
    for (std::int64_t i = 0; i < elements; ++i) {
      const std::int64_t within = i % (rows * columns);
      const std::int64_t to = i - within + within % columns * rows + within / columns;
      std::copy_n(from + i * element_bytes, element_bytes, &result[to * element_bytes]);
    }
    return result;
  }

  /// A real value as the output stores it.
  [[nodiscard]] float stored(float real) const {
    if (!is_8bit(output)) return real;
    const float lowest = output.dtype == OPSWEEP_QASYMM8 ? 0 : -128;
    return std::clamp(std::round(real / output.scale) + static_cast<float>(output.offset), lowest, lowest + 255);
  }

  /// The input as outer x length x inner for reduce; empty unless the axes are next to each other.
  [[nodiscard]] Dims reduced_lines() const {
    std::vector<int> axes = tuple<int>("axes");
    for (int& typed : axes) typed = axis(typed);
    const auto [first, last] = std::ranges::minmax(axes);
    if (last - first + 1 != static_cast<int>(axes.size())) return {};
    return {product(input, 0, first), product(input, first, last + 1), product(input, last + 1, input.rank)};
  }

  /// The input as outer x length x inner for softmax, with a line along the middle.
  [[nodiscard]] Dims softmax_lines() const {
    const int first = axis(integer("axis"));
    const int last = flag("flatten") ? input.rank : first + 1;
    return {product(input, 0, first), product(input, first, last), product(input, last, input.rank)};
  }
};

using Runner = std::function<void(const opsweep_call&)>;

/// Calls `step`, and turns an exception into plugin.h's answer.
template <class Step>
std::int32_t answer(char* message, Step step) {
  try {
    step();
    return OPSWEEP_OK;
  } catch (const std::exception& error) {
    std::snprintf(message, OPSWEEP_MESSAGE_SIZE, "%s", error.what());
    return dynamic_cast<const Refusal*>(&error) != nullptr ? OPSWEEP_UNSUPPORTED : OPSWEEP_FAILED;
  }
}

/// A plugin on host memory, from a function that sets a case up and gives what runs it.
template <Runner (*Prepare)(const Problem&)>
opsweep_plugin make_plugin(const char* name, const char* description, std::size_t padding = 0) {
  return {.version = OPSWEEP_PLUGIN_VERSION,
          .name = name,
          .description = description,
          .memory = OPSWEEP_MEMORY_HOST,
          .alignment = 0,
          .padding = padding,
          .prepare =
              [](const opsweep_problem* problem, void** state, char* message) {
                return answer(message, [&] { *state = new Runner(Prepare(Problem(*problem))); });
              },
          .run = [](opsweep_call* call,
                    char* message) { return answer(message, [&] { (*static_cast<Runner*>(call->state))(*call); }); },
          .release = [](void* state) { delete static_cast<Runner*>(state); },
          .variant = nullptr};
}

}  // namespace opsweep::plugins
