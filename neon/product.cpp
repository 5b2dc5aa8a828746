// matmul and conv2d: chooses the forms that suit a problem, and collects their vector kernels for the loops in
// product_loops.h, which explains the whole. Each variant is one form:
//
//   depthwise       Each output channel reads one input channel.
//   byte_dot        8-bit dot-product instructions.
//   narrow_weights  16-bit inputs and 8-bit weights.
//   widening        16-bit inputs and weights.
//   words           32-bit inputs and weights: floats, or any codes.
//   narrow_floats   Float inputs and 16-bit weights.
//
// scaled_product.cpp has the matmul of floats by weights that are codes.
#include "ops/product.h"

#include <opsweep/tensor_info.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/product_loops.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/product.cpp"
#include <hwy/foreach_target.h>

#include "neon/product_output.h"
#include "neon/product_tile.h"
#include "neon/scaled_product.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Converts inputs to the type that a form multiplies: to[i] = from[i] + change, which must fit. Floats are widened.
template <class In, class Element>
void pack_input(const void* from, void* to, size_t count, int32_t change) {
  const auto* in = static_cast<const In*>(from);
  auto* out = static_cast<Element*>(to);
  if constexpr (std::is_same_v<In, float>) {
    std::memcpy(out, in, count * sizeof(float));
  } else if constexpr (!std::is_integral_v<In>) {
    transform(count, out, [](Floats v) OPSWEEP_INLINE { return v; }, in);
  } else if constexpr (sizeof(Element) == 4) {
    transform(count, out, [change](Ints codes) OPSWEEP_INLINE { return codes + splat(change); }, in);
  } else {
    const hn::ScalableTag<Element> d;
    const hn::Rebind<In, decltype(d)> stored;
    const auto convert = [&](auto codes) OPSWEEP_INLINE {
      if constexpr (sizeof(Element) == 1) {
        return hn::BitCast(d, codes) + hn::Set(d, static_cast<Element>(change));
      } else {
        return hn::PromoteTo(d, codes) + hn::Set(d, static_cast<Element>(change));
      }
    };
    constexpr size_t step = hn::MaxLanes(d);
    const size_t whole = count / step * step;
#pragma GCC unroll 4
    for (size_t i = 0; i < whole; i += step) hn::StoreU(convert(hn::LoadU(stored, in + i)), d, out + i);
    if (whole < count)
      store_first(convert(load_first(stored, in + whole, count - whole)), d, out + whole, count - whole);
  }
}

template <class Form>
Kernel build(const Problem& problem, const Host& host) {
  using enum DataType;
  using Element = typename Form::Element;
  const ops::ProductTask task(problem);
  ProductKernels kernels{.lanes = lanes,
                         .element_bytes = sizeof(Element),
                         .weight_bytes = sizeof(typename Form::Weight),
                         .unit = Form::unit,
                         .depthwise = is_depthwise<Form>,
                         .packed_zero = 0};
  if constexpr (std::is_same_v<Element, float>) {
    kernels.pack_input = with_float_storage(task.input.dtype, []<class In>() { return &pack_input<In, float>; });
  } else {
    kernels.pack_input =
        with_storage<qasymm8, qasymm8_signed>(task.input.dtype, []<class In>() { return &pack_input<In, Element>; });
  }
  // A code less its offset may not fit in a byte. So bytes are only moved to the signed or unsigned range that the
  // instruction takes, and the packed weights correct for the offset that remains.
  if constexpr (is_byte_code<Element>) {
    kernels.packed_zero =
        task.input.qinfo.offset - code_range(task.input.dtype).lowest + std::numeric_limits<Element>::min();
  }
  kernels.multiply = {&multiply_strip<Form, 1>, &multiply_strip<Form, 2>};
  if constexpr (tile_vectors == 4) {
    kernels.multiply.insert(kernels.multiply.end(), {&multiply_strip<Form, 3>, &multiply_strip<Form, 4>});
  }
  kernels.finish = finish_for<false>(task);
  kernels.finish_biased = finish_for<true>(task);
  return make_product(problem, host, std::move(kernels));
}

}  // namespace

Variants conv2d(const Problem& problem, const Host& host) {
  const ops::ProductTask task(problem);
  Variants variants;
  const auto offer = [&](const char* name, Kernel (*builder)(const Problem&, const Host&)) {
    variants.push_back({name, [&problem, &host, builder] { return builder(problem, host); }});
  };
  if (!task.quantized()) {
    if (task.depthwise()) offer("depthwise", build<DepthwiseForm<float>>);
    with_float_storage(task.weights.dtype, [&]<class Weight>() {
      if constexpr (std::is_same_v<Weight, float>) {
        offer("words", build<WordForm<float>>);
      } else {
        offer("narrow_floats", build<NarrowFloatForm<Weight>>);
      }
    });
    return variants;
  }
  for (const TensorInfo& factor : {task.input, task.weights})
    require_supported(factor.dtype, {DataType::qasymm8, DataType::qasymm8_signed});

  // These describe the codes less their offsets.
  const bool factors_fit_int16 =
      std::max(ops::largest_distance(task.input), ops::largest_distance(task.weights)) <= INT16_MAX;
  const bool weights_fit_int8 = task.weights.qinfo.offset == code_range(task.weights.dtype).lowest + 128;
  // With so few rows, fetching the weights takes longer than multiplying by them.
  const bool few_rows = task.rows() <= 2 * tile_height;
  if (task.depthwise() && factors_fit_int16) offer("depthwise", build<DepthwiseForm<int32_t>>);
  if (has_byte_dot() && weights_fit_int8 && task.pads_with_a_code()) offer("byte_dot", build<ByteDotForm>);
  if (factors_fit_int16 && weights_fit_int8 && few_rows) offer("narrow_weights", build<NarrowWeightsForm>);
  if (factors_fit_int16) offer("widening", build<WideningForm>);
  offer("words", build<WordForm<int32_t>>);
  return variants;
}

Variants matmul(const Problem& problem, const Host& host) {
  return ops::ProductTask(problem).has_scaled_weights() ? scaled_product(problem, host) : conv2d(problem, host);
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
