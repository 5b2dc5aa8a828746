// matmul and conv2d: the vector kernels. product_loops.h says how they fit together.
#include <sys/auxv.h>

#include "neon/product_loops.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/product.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

#define OPSWEEP_UNROLL _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

#include "neon/output_stage.h"
#include "neon/simd/multiply_add.h"
// It builds on both.
#include "neon/product_output.h"

/// to[i] = from[i] + change, where the result is known to fit.
template <class In, class Element>
void stage(const void* from, void* to, size_t count, int32_t change) {
  const auto* in = static_cast<const In*>(from);
  auto* out = static_cast<Element*>(to);
  if constexpr (std::is_same_v<In, float>) {
    std::memcpy(out, in, count * sizeof(float));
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

/// Each lane multiplies a channel of its own.
template <class T>
struct DepthwiseForm {
  using Element = T;
  using Weight = T;
  using Lane = T;
  static constexpr size_t unit = 1;
};

template <class Form>
constexpr bool is_depthwise = std::is_same_v<Form, DepthwiseForm<typename Form::Element>>;

/// The sums of `Height` pixels by `Vectors` vectors of columns, which stay in registers.
template <class Form, size_t Height, size_t Vectors>
class Tile {
 public:
  static HWY_INLINE void compute(const StripProduct& strip, size_t first) {
    Tile tile;
    const auto* start = static_cast<const Lane*>(strip.panel);
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      tile.windows_[row] = static_cast<const Element*>(strip.band) + strip.pixels.data()[first + row];
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) tile.sums_[row][v] = load(start + v * lanes);
    }
    tile.weights_ = reinterpret_cast<const Weight*>(start + Vectors * lanes);
    for (const size_t run : strip.runs) tile.add_run(run, run + strip.run_length);

    Lane* out = static_cast<Lane*>(strip.sums) + first * Vectors * lanes;
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) store(tile.sums_[row][v], out + (row * Vectors + v) * lanes);
    }
  }

 private:
  using Element = typename Form::Element;
  using Weight = typename Form::Weight;
  using Lane = typename Form::Lane;

  HWY_INLINE void add_run(size_t at, size_t end) {
    if constexpr (is_depthwise<Form>) {
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v, weights_ += lanes) {
        const auto w = load(weights_);
        OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
          sums_[row][v] = multiply_add_small(w, load(windows_[row] + at + v * lanes), sums_[row][v]);
        }
      }
    } else {
      if constexpr (Form::steps > 1) {
        constexpr size_t stride = Form::steps * Form::unit;
        for (; at + stride <= end; at += stride) add_steps(at, std::make_index_sequence<Form::steps>());
      }
      for (; at < end; at += Form::unit) add_steps(at, std::index_sequence<0>());
    }
  }

  template <size_t... Steps>
  HWY_INLINE void add_steps(size_t at, std::index_sequence<Steps...> /*steps*/) {
    decltype(Form::inputs(nullptr)) x[Height];
    if constexpr (Form::steps > 1) {
      OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) x[row] = Form::inputs(windows_[row] + at);
    }
    // Broadcasts are loaded row by row, since there are no registers to hold them all.
    (add_step<Steps>([&](size_t row)
                         OPSWEEP_INLINE { return Form::steps > 1 ? x[row] : Form::inputs(windows_[row] + at); }),
     ...);
  }

  template <size_t Step, class InputOf>
  HWY_INLINE void add_step(InputOf input_of) {
    // GCC would load the weights of later steps early, and spill sums to make room.
    if constexpr (Form::steps > 1) asm volatile("" : : : "memory");
    if constexpr (Height == 1) prefetch_block(weights_, 2048);
    decltype(Form::weights(weights_)) w[Vectors];
    OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v, weights_ += lanes * Form::unit) w[v] = Form::weights(weights_);
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      const auto x = input_of(row);
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) sums_[row][v] =
          Form::template add<Step>(sums_[row][v], w[v], x);
    }
  }

  VectorOf<Lane> sums_[Height][Vectors];
  const Element* windows_[Height];
  const Weight* weights_;
};

template <class Form, size_t Vectors>
void multiply(const StripProduct& strip) {
  static_assert(strip_pixels % tile_height == 0);
  for (size_t first = 0; first < strip.pixels.size(); first += tile_height) {
    if constexpr (Vectors == tile_vectors) {
      // A classifier has a single row, and 7x7 pixels leave one over.
      if (first + 1 == strip.pixels.size()) return Tile<Form, 1, Vectors>::compute(strip, first);
    }
    Tile<Form, tile_height, Vectors>::compute(strip, first);
  }
}

template <class Form>
Kernel build(const Problem& problem, const Host& host) {
  using enum DataType;
  using Element = typename Form::Element;
  const ops::ProductTask task(problem);
  ProductKernels kernels{lanes, sizeof(Element), sizeof(typename Form::Weight), Form::unit, is_depthwise<Form>, 0};
  if constexpr (std::is_same_v<Element, float>) {
    kernels.stage = &stage<float, float>;
  } else {
    kernels.stage = task.input.dtype == qasymm8 ? &stage<uint8_t, Element> : &stage<int8_t, Element>;
  }
  // Bytes have no room to lose their offset. They only move to the range that the instruction takes.
  if constexpr (sizeof(Element) == 1) {
    kernels.staged_zero =
        task.input.qinfo.offset - code_range(task.input.dtype).lowest + std::numeric_limits<Element>::min();
  }
  kernels.multiply = {&multiply<Form, 1>, &multiply<Form, 2>};
  if constexpr (tile_vectors == 4)
    kernels.multiply.insert(kernels.multiply.end(), {&multiply<Form, 3>, &multiply<Form, 4>});
  kernels.finish = finish_for<false>(task);
  kernels.finish_quickly = finish_for<true>(task);
  return make_product(problem, host, std::move(kernels));
}

}  // namespace

Variants conv2d(const Problem& problem, const Host& host) {
  const ops::ProductTask task(problem);
  Variants variants;
  const auto offer = [&](const char* name, Kernel (*builder)(const Problem&, const Host&)) {
    variants.push_back({name, [&problem, &host, builder] { return builder(problem, host); }});
  };
  const bool small_factors = !task.quantized() || std::max(ops::largest_distance(task.input),
                                                           ops::largest_distance(task.weights)) <= INT16_MAX;
  if (task.depthwise() && small_factors)
    offer("depthwise", task.quantized() ? build<DepthwiseForm<int32_t>> : build<DepthwiseForm<float>>);
  if (task.quantized()) {
    const bool weights_are_int8 = task.weights.qinfo.offset == code_range(task.weights.dtype).lowest + 128;
    if (has_byte_dot() && weights_are_int8 && task.pads_with_a_code()) offer("byte_dot", build<ByteDotForm>);
    // With few rows the time goes on fetching the weights.
    if (small_factors && weights_are_int8 && task.rows() <= 2 * tile_height)
      offer("narrow_weights", build<NarrowWeightsForm>);
    if (small_factors) offer("widening", build<WideningForm>);
  }
  offer("words", task.quantized() ? build<WordForm<int32_t>> : build<WordForm<float>>);
  return variants;
}

Variants matmul(const Problem& problem, const Host& host) { return conv2d(problem, host); }

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
