// The innermost loop of matmul and conv2d: the sums of a few pixels by a few vectors of output channels, accumulated in
// registers over the whole window. Each weight that is loaded serves every pixel, and each input every channel.
// product_loops.h defines the terms.
#if defined(OPSWEEP_NEON_PRODUCT_TILE_H) == defined(HWY_TARGET_TOGGLE)
#ifdef OPSWEEP_NEON_PRODUCT_TILE_H
#undef OPSWEEP_NEON_PRODUCT_TILE_H
#else
#define OPSWEEP_NEON_PRODUCT_TILE_H
#endif

#include <type_traits>
#include <utility>

#include "neon/cache.h"
#include "neon/product_loops.h"
#include "neon/simd/multiply_add.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// The form of a depthwise convolution. Its lanes do not share inputs: each reads a channel of its own.
template <class T>
struct DepthwiseForm {
  using Element = T;
  using Weight = T;
  using Lane = T;
  static constexpr size_t unit = 1;
};

template <class Form>
constexpr bool is_depthwise = std::is_same_v<Form, DepthwiseForm<typename Form::Element>>;

/// The accumulators of `Height` pixels by `Vectors` vectors of columns.
template <class Form, size_t Height, size_t Vectors>
class Tile {
 public:
  /// Computes the sums of the strip's pixels from `first` on.
  static HWY_INLINE void compute(const StripProduct& strip, size_t first) {
    Tile tile;
    tile.start(strip, first);
    for (const size_t run : strip.runs) tile.accumulate_run(run, run + strip.run_length);
    tile.store_sums(static_cast<Lane*>(strip.sums) + first * Vectors * lanes);
  }

 private:
  using Element = typename Form::Element;
  using Weight = typename Form::Weight;
  using Lane = typename Form::Lane;

  HWY_INLINE void start(const StripProduct& strip, size_t first) {
    const auto* initial_sums = static_cast<const Lane*>(strip.panel);
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      windows_[row] = static_cast<const Element*>(strip.band) + strip.pixels.data()[first + row];
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) sums_[row][v] = load(initial_sums + v * lanes);
    }
    weights_ = reinterpret_cast<const Weight*>(initial_sums + Vectors * lanes);
  }

  HWY_INLINE void store_sums(Lane* out) const {
    OPSWEEP_UNROLL for (size_t row = 0; row < Height; ++row) {
      OPSWEEP_UNROLL for (size_t v = 0; v < Vectors; ++v) store(sums_[row][v], out + (row * Vectors + v) * lanes);
    }
  }

  /// Adds the terms from `at` up to `end` of each window. A depthwise run is a single term.
  HWY_INLINE void accumulate_run(size_t at, size_t end) {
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
        for (; at + stride <= end; at += stride) accumulate_steps(at, std::make_index_sequence<Form::steps>());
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
};

/// Multiplies a strip by a panel of `Vectors` vectors. The last tile may compute sums for pixels beyond the strip; they
/// are never stored to the output.
template <class Form, size_t Vectors>
void multiply_strip(const StripProduct& strip) {
  static_assert(strip_pixels % tile_height == 0);
  for (size_t first = 0; first < strip.pixels.size(); first += tile_height) {
    if constexpr (Vectors == tile_vectors) {
      // A single pixel is common enough for a tile of its own: a classifier has one row, and 7x7 pixels leave one over
      // on x86.
      if (first + 1 == strip.pixels.size()) return Tile<Form, 1, Vectors>::compute(strip, first);
    }
    Tile<Form, tile_height, Vectors>::compute(strip, first);
  }
}

}  // namespace
}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
