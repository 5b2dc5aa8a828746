// Rows of any float type as float32, and back, through function pointers. A kernel that spends its time elsewhere takes
// its small tensors this way, and so is compiled once, not once for each mix of types.
#if defined(OPSWEEP_NEON_FLOAT_ROWS_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_FLOAT_ROWS_H
#undef OPSWEEP_NEON_FLOAT_ROWS_H
#else
#define OPSWEEP_NEON_FLOAT_ROWS_H
#endif

#include <algorithm>

#include "core/device.h"
#include "neon/scratch.h"
#include "neon/simd/simd.h"
#include "neon/storage.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {

template <class From, class To>
void convert_row(const void* from, void* to, size_t count) {
  transform(count, static_cast<To*>(to), [](Floats v) OPSWEEP_INLINE { return v; }, static_cast<const From*>(from));
}

/// Reads and writes rows of one tensor type. `first` counts elements.
class FloatRows {
 public:
  explicit FloatRows(DataType type)
      : element_bytes_(size_of(type)),
        widen_(with_float_storage(type, []<class T>() { return &convert_row<T, float>; })),
        narrow_(with_float_storage(type, []<class T>() { return &convert_row<float, T>; })) {}

  void read(Address tensor, size_t first, size_t count, float* to) const {
    widen_(tensor.host<const std::byte>() + first * element_bytes_, to, count);
  }
  void write(const float* from, Address tensor, size_t first, size_t count) const {
    narrow_(from, tensor.host<std::byte>() + first * element_bytes_, count);
  }

 private:
  size_t element_bytes_;
  void (*widen_)(const void*, void*, size_t);
  void (*narrow_)(const void*, void*, size_t);
};

/// An optional input of one row, such as a bias. A constant is converted once, and any other on every run.
class OptionalRow {
 public:
  /// An `input` of 0 stands for none: each element is then `otherwise`. The row can be read on to a whole vector.
  OptionalRow(const Problem& problem, size_t input, size_t count, float otherwise)
      : rows_(problem.inputs[input].dtype),
        changing_input_(problem.constants[input] == nullptr ? input : 0),
        count_(count),
        floats_(1, count) {
    std::fill_n(floats_[0], count, otherwise);
    if (input != 0 && changing_input_ == 0)
      rows_.read({const_cast<void*>(problem.constants[input])}, 0, count, floats_[0]);
  }

  [[nodiscard]] const float* for_run(const Arguments& arguments) const {
    if (changing_input_ != 0) rows_.read(arguments.inputs[changing_input_], 0, count_, floats_[0]);
    return floats_[0];
  }

 private:
  FloatRows rows_;
  size_t changing_input_;
  size_t count_;
  Scratch<float> floats_;
};

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
