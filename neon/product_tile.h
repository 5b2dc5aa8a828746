// The innermost loop of matmul and conv2d: the sums of a few pixels by a few vectors of output channels, accumulated in
// registers over the whole window. Each weight that is loaded serves every pixel, and each input every channel.
// product_loops.h defines the terms.
#if defined(OPSWEEP_NEON_PRODUCT_TILE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_PRODUCT_TILE_H
#undef OPSWEEP_NEON_PRODUCT_TILE_H
#else
#define OPSWEEP_NEON_PRODUCT_TILE_H
#endif

#include <algorithm>
#include <array>
#include <cmath>
#include <type_traits>
#include <utility>

#include "neon/cache.h"
#include "neon/product_loops.h"
#include "neon/product_output.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The form of a depthwise convolution. Its lanes do not share inputs: each reads a channel of its own.
template <class Dense>
struct DepthwiseForm : Dense {};

template <class Form>
constexpr bool is_depthwise = false;
template <class Dense>
constexpr bool is_depthwise<DepthwiseForm<Dense>> = true;

/// ProductKernels::interleave_taps. It reads and writes whole vectors.
template <class Element, size_t Taps>
void interleave_taps(const void* from, void* to, size_t count, size_t tap_step) {
  using Bits = std::make_unsigned_t<Element>;
  const hn::ScalableTag<Bits> d;
  const auto* in = static_cast<const Bits*>(from);
  auto* out = static_cast<Bits*>(to);
  for (const Bits* end = in + count; in < end; in += hn::MaxLanes(d), out += Taps * hn::MaxLanes(d)) {
    const auto tap = [&](size_t i) OPSWEEP_INLINE { return hn::LoadU(d, in + i * tap_step); };
    if constexpr (Taps == 2) {
      hn::StoreInterleaved2(tap(0), tap(1), d, out);
    } else {
      hn::StoreInterleaved4(tap(0), tap(1), tap(2), tap(3), d, out);
    }
  }
}

/// The accumulators of `Height` pixels by `Vectors` vectors of columns.
template <class Form, size_t Height, size_t Vectors>
class Tile {
 public:
  /// Computes the sums of the strip's pixels from `first` on.
  static HWY_INLINE void compute(const StripProduct& strip, size_t first) {
    Tile tile;
    tile.start(strip, first);
    for (const size_t run : strip.runs) tile.accumulate_run(run, run + strip.run_length);
#if !HWY_ARCH_X86
    if constexpr (std::is_integral_v<Lane> && Vectors == 4) {
      if (strip.codes != nullptr) return finish_tile(tile.sums_, *strip.codes, first);
    }
#endif
    if constexpr (std::is_same_v<Lane, float>) tile.clamp_sums(strip.clamp);
    tile.store_sums(strip, first);
  }

 private:
  using Element = typename Form::Element;
  using Weight = typename Form::Weight;
  using Lane = typename Form::Lane;
  /// The elements that stand for one of the band's.
  static constexpr size_t per_input = is_depthwise<Form> ? Form::unit : 1;

  HWY_INLINE void start(const StripProduct& strip, size_t first) {
    const auto* initial_sums = static_cast<const Lane*>(strip.panel);
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      windows_[row] = static_cast<const Element*>(strip.band) +
                      strip.pixels[std::min(first + row, strip.pixels.size() - 1)] * per_input;
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) sums_[row][v] = load_anew(initial_sums + v * lanes);
    }
    weights_ = reinterpret_cast<const Weight*>(initial_sums + Vectors * lanes);
    next_panel_ = strip.panel_bytes + first / Height % Vectors * 4 * lanes;
    if constexpr (std::is_same_v<Lane, float> && !is_depthwise<Form>) {
      if (strip.terms_done > 0) resume(strip, first);
    }
  }

  HWY_INLINE void resume(const StripProduct& strip, size_t first) {
    const size_t last_lanes = strip.columns - (Vectors - 1) * lanes;
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      const Lane* sums =
          static_cast<const Lane*>(strip.sums) + std::min(first + row, strip.pixels.size() - 1) * strip.pitch;
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) {
        sums_[row][v] = v == Vectors - 1 ? load(sums + v * lanes, last_lanes) : load(sums + v * lanes);
      }
    }
    weights_ += strip.terms_done * Vectors * lanes;
  }

  HWY_INLINE void clamp_sums(const std::array<float, 2>& clamp) {
    if (clamp[0] == -HUGE_VALF && clamp[1] == HUGE_VALF) return;
    OPSWEEP_UNROLL for (auto& row : sums_) {
      OPSWEEP_UNROLL for (Floats& sum : row) sum = clamp_or_nan(sum, splat(clamp[0]), splat(clamp[1]));
    }
  }

  HWY_INLINE void store_sums(const StripProduct& strip, size_t first) const {
    const size_t rows = strip.pixels.size() - first;
    const size_t pitch = strip.pitch;
    const size_t last_lanes = strip.columns - (Vectors - 1) * lanes;
    Lane* out = static_cast<Lane*>(strip.sums) + first * pitch;
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row, out += pitch) {
      if (std::is_same_v<Lane, float> && row >= rows) break;
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) {
        const bool partial = std::is_same_v<Lane, float> && v == Vectors - 1 && last_lanes < lanes;
        partial ? store(sums_[row][v], out + v * lanes, last_lanes) : store(sums_[row][v], out + v * lanes);
      }
    }
  }

  /// Adds the terms from `at` up to `end` of each window. A depthwise run is a single unit.
  HWY_INLINE void accumulate_run(size_t at, size_t end) {
    if constexpr (is_depthwise<Form>) {
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v, weights_ += lanes * Form::unit) {
        const auto w = Form::weights(weights_);
        OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
          sums_[row][v] = Form::by_lane(sums_[row][v], w, Form::weights(windows_[row] + (at + v * lanes) * per_input));
        }
      }
    } else {
      if constexpr (Form::steps > 1) {
        constexpr size_t stride = Form::steps * Form::unit;
        for (const size_t whole = end - (end - at) % stride; at != whole; at += stride)
          accumulate_steps(at, std::make_index_sequence<Form::steps>());
      }
      for (; at < end; at += Form::unit) accumulate_steps(at, std::index_sequence<0>());
    }
  }

  /// Adds one unit for each of `Steps`, from one load of each pixel's inputs.
  template <size_t... Steps>
  HWY_INLINE void accumulate_steps(size_t at, std::index_sequence<Steps...> /*steps*/) {
    decltype(Form::inputs(nullptr)) x[Height];
    if constexpr (Form::steps > 1) {
      OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) x[row] = Form::inputs(windows_[row] + at);
    }
    // A form of one step broadcasts its inputs. Those are loaded as they are needed, since the registers cannot hold
    // them all.
    (accumulate_step<Steps>([&](size_t row)
                                OPSWEEP_INLINE { return Form::steps > 1 ? x[row] : Form::inputs(windows_[row] + at); }),
     ...);
  }

  template <size_t Step, class InputOf>
  HWY_INLINE void accumulate_step(InputOf input_of) {
    // Without this barrier, GCC loads the weights of later steps early, and spills accumulators to make room.
    if constexpr (Form::steps > 1) asm volatile("" : : : "memory");
    // With one pixel, each weight is used only once, so the loop is bound by fetching them.
    if constexpr (Height == 1) prefetch_quad(weights_, prefetch_bytes);
    // Otherwise the next panel comes from memory meanwhile. The tiles of a strip take turns over its vectors.
    if constexpr (Height > 1 && Vectors == 4) prefetch_cache_line<2>(weights_, next_panel_);
    decltype(Form::weights(weights_)) w[Vectors];
    OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v, weights_ += lanes * Form::unit) w[v] = Form::weights(weights_);
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      const auto x = input_of(row);
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) sums_[row][v] =
          Form::template accumulate<Step>(sums_[row][v], w[v], x);
    }
  }

  VectorOf<Lane> sums_[Height][Vectors];
  const Element* windows_[Height];
  const Weight* weights_;  ///< The next to be read.
  size_t next_panel_;
};

/// Multiplies a strip by a panel of `Vectors` vectors. The last tile repeats the last pixel in place of those beyond
/// the strip, and for codes it stores their sums too.
template <class Form, size_t Vectors>
void multiply_strip(const StripProduct& strip) {
  // x86 needs at least eight accumulators to hide the latency of a multiply-add.
  constexpr size_t height = HWY_ARCH_X86 != 0 && Vectors == 1 ? 10 : tile_height;
  static_assert(strip_pixels % height == 0);
  for (size_t first = 0; first < strip.pixels.size(); first += height) {
    if constexpr (Vectors == tile_vectors) {
      // A single pixel is common enough for a tile of its own: a classifier has one row, and 7x7 pixels leave one over
      // on x86.
      if (first + 1 == strip.pixels.size()) return Tile<Form, 1, Vectors>::compute(strip, first);
    }
    Tile<Form, height, Vectors>::compute(strip, first);
  }
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
