#pragma once

// ACL's own form of this macro names a namespace `requires`, which C++20 has since taken.
#define ARM_COMPUTE_UTILS_REQUIRES_H
#define REQUIRES_TA(...) typename = std::enable_if_t<(__VA_ARGS__)>

#include <arm_compute/runtime/NEON/NEFunctions.h>
#include <arm_compute/runtime/Tensor.h>

#include <cstring>
#include <deque>

#include "problem.h"

namespace opsweep::plugins::acl {

namespace ac = arm_compute;

inline ac::DataType type_of(const opsweep_tensor& tensor) {
  using enum ac::DataType;
  constexpr std::array types{F32, F16, S32, QASYMM8, QASYMM8_SIGNED, QASYMM16, QSYMM16};
  return types.at(static_cast<std::size_t>(tensor.dtype));
}

/// An ACL function with its tensors. A tensor that the function gave no padding uses opsweep's buffer directly;
/// a padded one has its rows copied.
class Layer {
 public:
  explicit Layer(const Problem& problem) : problem_(problem) {}

  /// Shapes are in our order; by default, the tensor's own.
  ac::Tensor* input(const std::string& name, const Dims& shape = {}) {
    const int index = problem_.index_of(name);
    return index < 0 ? nullptr : add(index, *problem_.raw.inputs[index], shape);
  }
  ac::Tensor* output(const Dims& shape = {}) { return add(-1, problem_.output, shape); }

  /// Data that is copied in once, after `configure`.
  ac::Tensor* constant(const std::string& name, const Dims& shape = {}, const void* data = nullptr) {
    ac::Tensor* tensor = input(name, shape);
    if (tensor != nullptr) slots_.back().constant = data != nullptr ? data : problem_.constant<void>(name);
    return tensor;
  }

  /// ACL's `validate` takes the arguments of `configure`, with each tensor's info in its place.
  template <class Function, class... Arguments>
  void configure(const Arguments&... arguments) {
    const ac::Status status = Function::validate(described(arguments)...);
    // The description starts with the place in ACL's source.
    const std::string reason = status.error_description();
    need(static_cast<bool>(status), "ACL refuses it: " + reason.substr(std::min(reason.find(": ") + 2, reason.size())));
    auto function = std::make_unique<Function>();
    function->configure(arguments...);
    function_ = std::move(function);
    for (Slot& slot : slots_) {
      slot.copied = slot.constant != nullptr || slot.tensor.info()->has_padding();
      if (slot.copied) slot.tensor.allocator()->allocate();
      if (slot.constant != nullptr) copy_rows(slot.tensor, const_cast<void*>(slot.constant), true);
    }
    if (std::ranges::any_of(slots_, [](const Slot& slot) { return slot.constant != nullptr; })) function_->prepare();
  }

  void run(const opsweep_call& call) {
    for (Slot& slot : slots_) {
      void* data = slot.index < 0 ? call.output.data : call.inputs[slot.index].data;
      if (!slot.copied && slot.tensor.buffer() != data) slot.tensor.allocator()->import_memory(data);
      if (slot.copied && slot.index >= 0 && slot.constant == nullptr) copy_rows(slot.tensor, data, true);
    }
    function_->run();
    for (Slot& slot : slots_) {
      if (slot.copied && slot.index < 0) copy_rows(slot.tensor, call.output.data, false);
    }
  }

  ac::DataLayout layout = ac::DataLayout::NCHW;

 private:
  struct Slot {
    ac::Tensor tensor;
    int index = -1;
    const void* constant = nullptr;
    bool copied = false;
  };

  static ac::ITensorInfo* described(ac::Tensor* tensor) { return tensor == nullptr ? nullptr : tensor->info(); }
  static const auto& described(const auto& value) { return value; }

  ac::Tensor* add(int index, const opsweep_tensor& tensor, Dims shape) {
    if (shape.empty()) shape = shape_of(tensor);
    need(shape.size() <= ac::TensorShape::num_max_dimensions, "ACL takes up to 6 dimensions");
    ac::TensorShape reversed(1);
    for (std::size_t i = 0; i < shape.size(); ++i)
      reversed.set(i, static_cast<std::size_t>(shape[shape.size() - 1 - i]));
    ac::TensorInfo info(reversed, 1, type_of(tensor));
    if (tensor.dtype >= OPSWEEP_QASYMM8) info.set_quantization_info({tensor.scale, tensor.offset});
    info.set_data_layout(layout);
    Slot& slot = slots_.emplace_back();
    slot.index = index;
    slot.tensor.allocator()->init(info);
    return &slot.tensor;
  }

  static void copy_rows(ac::Tensor& tensor, void* dense, bool into_tensor) {
    ac::Window rows;
    rows.use_tensor_dimensions(tensor.info()->tensor_shape(), ac::Window::DimY);
    const std::size_t bytes = tensor.info()->dimension(0) * tensor.info()->element_size();
    auto* at = static_cast<std::uint8_t*>(dense);
    ac::Iterator row(&tensor, rows);
    ac::execute_window_loop(
        rows,
        [&](const ac::Coordinates& /*position*/) {
          std::memcpy(into_tensor ? row.ptr() : at, into_tensor ? at : row.ptr(), bytes);
          at += bytes;
        },
        row);
  }

  Problem problem_;
  std::deque<Slot> slots_;
  std::unique_ptr<ac::IFunction> function_;
};

void binary(const Problem& problem, Layer& layer);
void pool2d(const Problem& problem, Layer& layer);
void matmul(const Problem& problem, Layer& layer);
void conv2d(const Problem& problem, Layer& layer);

}  // namespace opsweep::plugins::acl
