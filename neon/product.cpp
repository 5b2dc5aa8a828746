// matmul and conv2d: chooses the forms that suit a problem, and collects their vector kernels for the loops in
// product_loops.h, which explains the whole. Each variant is one form:
//
//   depthwise        Each output channel reads one input channel.
//   depthwise_dot    The same with 8-bit dot products, four taps at a time.
//   depthwise_pairs  The same with 8-bit multiplies, on an Arm core without dot products.
//   matrices         Instructions that multiply matrices of int8 or bf16: AMX, SMMLA or BFMMLA.
//   byte_pairs       8-bit multiplies on an Arm core without dot products.
//   byte_dot         8-bit dot-product instructions.
//   narrow_weights   16-bit inputs and 8-bit weights.
//   widening         16-bit inputs and weights.
//   words            32-bit inputs and weights: floats, or any codes.
//   narrow_floats    Float inputs and 16-bit weights.
//
// On x86, depthwise_sliding takes the usual windows to sliding_loops.h, in the best of these forms.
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
#include "neon/processor.h"
#include "neon/product_loops.h"
#include "neon/sliding_loops.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/product.cpp"
#include <hwy/foreach_target.h>

#include "neon/product_matrices.h"
#include "neon/product_output.h"
#include "neon/product_tap_pairs.h"
#include "neon/product_tile.h"
#include "neon/scaled_product.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/simd.h"
#include "neon/sliding_window.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Converts inputs to the type that a form multiplies: to[i] = from[i] + change, which must fit. Floats are widened.
template <class In, class Element>
void pack_input(const void* from, void* to, size_t count, int32_t change) {
  const auto* in = static_cast<const In*>(from);
  auto* out = static_cast<Element*>(to);
  if (std::is_same_v<In, Element> && change == 0) {
    std::memcpy(out, in, count * sizeof(In));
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
void add_multiplies(ProductKernels& kernels) {
  if constexpr (requires { Form::matrices(); }) {
    kernels.lanes = Form::columns;
    kernels.panel_columns = quad;
    kernels.weight_bytes = kernels.element_bytes;
    kernels.matrices = Form::matrices();
  } else if constexpr (requires { Form::multiply_strip; }) {
    kernels.lanes = kernels.panel_columns = quad;
    kernels.weight_bytes = kernels.element_bytes;
    kernels.multiply = {&Form::multiply_strip};
  } else {
    kernels.lanes = lanes;
    kernels.panel_columns = tile_vectors * lanes;
    kernels.weight_bytes = sizeof(typename Form::Weight);
    kernels.multiply = {&multiply_strip<Form, 1>, &multiply_strip<Form, 2>};
    if constexpr (tile_vectors == 4) {
      kernels.multiply.insert(kernels.multiply.end(), {&multiply_strip<Form, 3>, &multiply_strip<Form, 4>});
    }
    if constexpr (is_depthwise<Form> && Form::unit > 1) {
      kernels.interleave_taps = interleave_taps<typename Form::Element, Form::unit>;
    }
  }
}

template <class Form>
Kernel build(const Problem& problem, const Host& host) {
  using enum DataType;
  using Element = typename Form::Element;
  const ops::ProductTask task(problem);
  ProductKernels kernels{.element_bytes = sizeof(Element),
                         .unit = Form::unit,
                         .depthwise = is_depthwise<Form>,
                         .load_bytes = HWY_ARCH_X86 != 0 ? 4 : 16};
  add_multiplies<Form>(kernels);
  if constexpr (std::is_same_v<Element, float>) {
    kernels.pack_input = with_float_storage(task.input.dtype, []<class In>() { return &pack_input<In, float>; });
  } else if constexpr (std::is_same_v<Element, BrainFloat>) {
    kernels.pack_input = &pack_input<BrainFloat, BrainFloat>;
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
  kernels.packing_copies = size_of(task.input.dtype) == sizeof(Element) &&
                           kernels.packed_zero == (task.quantized() ? task.input.qinfo.offset : 0);
  if constexpr (requires { Form::complement_period; }) kernels.complement_period = Form::complement_period;
  kernels.finishes_tiles = !kernels.has_matrices() && can_finish_tiles(task);
  kernels.finish = finish_for<false>(task);
  kernels.finish_biased = finish_for<true>(task);
  return make_product(problem, host, std::move(kernels));
}

template <class Form>
Kernel build_sliding(const Problem& problem, const Host& host, SlideWindow slide) {
  const ops::ProductTask task(problem);
  // Codes are multiplied as unsigned bytes, whatever the form's element.
  const int32_t zero = task.quantized() ? task.input.qinfo.offset - code_range(task.input.dtype).lowest : 0;
  return make_sliding_product(problem, host,
                              {.lanes = lanes,
                               .panel_columns = quad,
                               .weight_bytes = sizeof(typename Form::Weight),
                               .unit = Form::unit,
                               .depthwise = true,
                               .packed_zero = zero,
                               .by_columns = true,
                               .finish = finish_for<false>(task),
                               .finish_biased = finish_for<true>(task)},
                              slide);
}

class ProductVariants {
 public:
  ProductVariants(const Problem& problem, const Host& host) : problem_(problem), host_(host), task_(problem) {}

  Variants all() && {
    task_.quantized() ? offer_for_codes() : offer_for_floats();
    return std::move(variants_);
  }

 private:
  template <class Form>
  void offer(const char* name, bool first = false) {
    variants_.insert(first ? variants_.begin() : variants_.end(),
                     {name, [&problem = problem_, &host = host_] { return build<Form>(problem, host); }});
  }

  template <class Form>
  void offer_sliding() {
    if constexpr (HWY_ARCH_X86 != 0) {
      const SlideWindow slide = task_.depthwise() ? sliding_window_for<Form>(task_) : nullptr;
      if (slide == nullptr) return;
      variants_.push_back({"depthwise_sliding", [&problem = problem_, &host = host_, slide] {
                             return build_sliding<Form>(problem, host, slide);
                           }});
    }
  }

  void offer_for_floats() {
    if (task_.input.dtype == DataType::f32 && task_.weights.dtype == DataType::f32) offer_sliding<WordForm<float>>();
    if (task_.depthwise()) offer<DepthwiseForm<WordForm<float>>>("depthwise");
    with_float_storage(task_.weights.dtype, [&]<class Weight>() {
      if constexpr (std::is_same_v<Weight, float>) {
        offer<WordForm<float>>("words");
      } else {
        offer<NarrowFloatForm<Weight>>("narrow_floats");
      }
    });
    if (task_.input.dtype == DataType::bf16 && task_.weights.dtype == DataType::bf16) offer_matrices<BrainFloat>();
  }

  void offer_for_codes() {
    for (const TensorInfo& factor : {task_.input, task_.weights})
      require_supported(factor.dtype, {DataType::qasymm8, DataType::qasymm8_signed});
    // These describe the codes less their offsets.
    const bool factors_fit_int16 =
        std::max(ops::largest_distance(task_.input), ops::largest_distance(task_.weights)) <= INT16_MAX;
    const bool weights_fit_int8 = task_.weights.qinfo.offset == code_range(task_.weights.dtype).lowest + 128;
    const bool stay_bytes = weights_fit_int8 && task_.pads_with_a_code();
    // With so few rows, fetching the weights takes longer than multiplying by them.
    const bool few_rows = task_.rows() <= 2 * tile_height;
    if (stay_bytes && has_byte_dot()) offer_sliding<ByteDotForm>();
    if (stay_bytes && !has_byte_dot()) offer_sliding<WideningForm>();
    if (task_.depthwise() && has_byte_dot() && stay_bytes) offer<DepthwiseForm<ByteDotForm>>("depthwise_dot");
#if !HWY_ARCH_X86
    if (task_.depthwise() && stay_bytes) offer<DepthwiseForm<TapPairsForm>>("depthwise_pairs");
#endif
    if (task_.depthwise() && factors_fit_int16) offer<DepthwiseForm<WideningForm>>("depthwise");
    if (has_byte_dot() && stay_bytes) offer<ByteDotForm>("byte_dot");
    if (factors_fit_int16 && weights_fit_int8 && few_rows) offer<NarrowWeightsForm>("narrow_weights");
    if (factors_fit_int16) offer<WideningForm>("widening");
    offer<WordForm<int32_t>>("words");
    if (stay_bytes) offer_matrices<int8_t>();
  }

  /// They come first where there are rows and depth enough to fill most of a tile.
  template <class Factor>
  void offer_matrices() {
    if (task_.groups > 1) return;
    const bool fills_tiles = task_.rows() > 5 && task_.depth() * sizeof(Factor) >= (HWY_ARCH_X86 != 0 ? 32 : 16);
#if HWY_ARCH_X86
    if constexpr (may_have_amx) {
      if (has_amx()) offer<AmxForm<AmxTiles, Factor>>("matrices", fills_tiles);
    }
    offer<AmxForm<PlainTiles, Factor>>("matrices_portable");
#else
    if constexpr (std::is_same_v<Factor, BrainFloat>) {
      if (has_bf16_matrices()) offer<ArmMatrixForm<BrainFloatMatrixForm>>("matrices", task_.rows() > 1);
    } else {
      offer<ArmMatrixForm<BytePairsForm>>("byte_pairs", fills_tiles && !has_byte_dot());
      if (has_byte_matrices()) offer<ArmMatrixForm<ByteMatrixForm>>("matrices", fills_tiles);
    }
#endif
  }

  const Problem& problem_;
  const Host& host_;
  ops::ProductTask task_;
  Variants variants_;
};

}  // namespace

Variants conv2d(const Problem& problem, const Host& host) { return ProductVariants(problem, host).all(); }

Variants matmul(const Problem& problem, const Host& host) {
  return ops::ProductTask(problem).has_scaled_weights() ? scaled_product(problem, host) : conv2d(problem, host);
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
