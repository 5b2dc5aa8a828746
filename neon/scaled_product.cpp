// matmul of floats by weights that are codes with scales: the block formats, uint4, and int8 with a scale for a column.
//
//   unpacked_floats  Unpacks each weight to a float.
//   int8_dot         Quantizes the activations, and multiplies codes by codes. The caller must allow operands=int8.
//   int8_matrices    The same with instructions that multiply matrices.
//
// A run first converts the activations. Threads then divide the (band, panel) pairs, where a band is as many rows as
// stay in the L2 cache. A band's rows meet a panel in tiles of many rows, of a few, and of one, or as matrices.
#include <algorithm>
#include <array>
#include <cstring>
#include <memory>

#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/processor.h"
#include "neon/scratch.h"
#include "neon/weight_panels.h"
#include "ops/product.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/scaled_product.cpp"
#include <hwy/foreach_target.h>

#include "neon/float_rows.h"
#include "neon/scaled_matrices.h"
#include "neon/scaled_product.h"
#include "neon/scaled_tiles.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

/// Tiles of codes have two accumulators for each row, and only AVX-512 and NEON have the registers for eight rows.
constexpr std::array<size_t, 3> tile_heights{tile_vectors == 4 ? 8 : 5, 3, 1};

enum class Method { floats, codes, matrices, plain_matrices };

/// Those of one format and method.
struct ScaledKernels {
  std::array<MultiplyTile, tile_heights.size()> tiles{};
  QuantizeRow quantize = nullptr;
  int32_t weight_offset = 0;  ///< For QuantizedSlice::starts.
  // These are for matrices, in place of `tiles`. A thread calls the last two before and after its part.
  decltype(&unpack_slices<FormatQ4>) unpack = nullptr;
  void (*multiply_stretch)(const StretchProduct&) = nullptr;
  void (*begin)() = [] {};
  void (*end)() = [] {};
};

template <class Format, bool Native = may_have_byte_dot>
ScaledKernels code_kernels() {
  if constexpr (Native && may_lack_byte_dot) {
    if (!has_byte_dot()) return code_kernels<Format, false>();
  }
  return {{multiply_codes<Format, tile_heights[0], Native>, multiply_codes<Format, tile_heights[1], Native>,
           multiply_codes<Format, 1, Native>},
          quantize_row<Format::run_length>,
          Format::fixed_offset + CodeDot<Format::largest, Native>::bias};
}

template <class Format>
ScaledKernels matrix_kernels([[maybe_unused]] bool native) {
  constexpr size_t run_length = Format::run_length;
  ScaledKernels kernels{.quantize = quantize_row < Format::offset_kind == OffsetKind::fixed ? 0 : run_length >,
                        .unpack = unpack_slices<Format>};
#if HWY_ARCH_X86
  kernels.multiply_stretch = StretchKernel<PlainTiles<run_length>, run_length, Format::offset_kind>::multiply;
  if constexpr (may_have_amx) {
    if (!native) return kernels;
    kernels.multiply_stretch = StretchKernel<AmxTiles<run_length>, run_length, Format::offset_kind>::multiply;
    kernels.begin = AmxTiles<run_length>::configure;
    kernels.end = AmxTiles<run_length>::release;
  }
#else
  kernels.multiply_stretch = StretchKernel<run_length, Format::offset_kind>::multiply;
#endif
  return kernels;
}

ScaledKernels kernels_for(const ops::ProductTask& task, Method method) {
  const auto kernels = [&]<class Format>() -> ScaledKernels {
    if (method == Method::codes) return code_kernels<Format>();
    if (method != Method::floats) return matrix_kernels<Format>(method == Method::matrices);
    return {{multiply_floats<Format, tile_heights[0]>, multiply_floats<Format, tile_heights[1]>,
             multiply_floats<Format, 1>}};
  };
  if (task.weights.dtype == DataType::qasymm8_signed) return kernels.operator()<FormatInt8>();
  if (task.weights.dtype != DataType::uint4) return with_block_format(task.weights.dtype, kernels);
  return task.scale_group == 16 ? kernels.operator()<FormatUint4<16>>() : kernels.operator()<FormatUint4<32>>();
}

/// Adds the biases to sums that are [panel][row][lane], clamps them, and stores them from element `first` on.
template <class Out>
void store_sums(const ops::ProductTask& task, const float* sums, size_t rows, size_t columns, const float* biases,
                Address output, size_t first) {
  const Floats low = splat(task.clamp[0]);
  const Floats high = splat(task.clamp[1]);
  const size_t pitch = task.out_channels();
  for (size_t column = 0; column < columns; column += lanes) {
    const Floats bias = load(biases + column);
    Out* to = output.host<Out>() + first + column;
    for (const float* const end = sums + rows * lanes; sums != end; sums += lanes, to += pitch) {
      const Floats results = clamp_or_nan(load(sums) + bias, low, high);
      column + lanes <= columns ? store(results, to) : store(results, to, columns - column);
    }
  }
}

class ScaledProduct {
 public:
  ScaledProduct(const Problem& problem, const Host& host, Method method)
      : task_(problem),
        int8_block_(method == Method::floats ? 0 : ops::int8_activation_block(problem)),
        kernels_(kernels_for(task_, method)),
        weights_(task_, lanes),
        changing_inputs_(ops::has_constant_weights(problem) ? 0 : problem.inputs.size()),
        from_memory_(task_.weights.bytes() > 32U << 20U),
        biases_(problem, task_.bias_input, task_.out_channels(), 0),
        input_(task_.input.dtype),
        store_sums_(with_float_storage(task_.output.dtype, []<class Out>() { return &store_sums<Out>; })),
        padded_depth_(weights_.slices * ops::slice_elements),
        row_bytes_(weights_.slices * slice_bytes()),
        padded_rows_(round_up(task_.rows(), has_matrices() ? matrix_rows : 1)),
        band_rows_(choose_band_rows()),
        bands_per_set_(ceil_div(task_.rows(), band_rows_)),
        by_panel_(host, task_.weight_sets * weights_.per_set, lanes * padded_depth_),
        by_row_(host, task_.weight_sets * task_.rows(), padded_depth_),
        by_band_and_panel_(host, task_.weight_sets * bands_per_set_ * weights_.per_set, band_rows_ * padded_depth_),
        rows_(1, task_.weight_sets * padded_rows_ * row_bytes_),
        unquantized_(by_row_.parts(), int8_block_ > 0 ? padded_depth_ : 0),
        quantized_(by_row_.parts(), has_matrices() ? weights_.slices : 0),
        unpacked_(by_band_and_panel_.parts(), has_matrices() ? stretch_slices : 0),
        sums_(by_band_and_panel_.parts(), std::max(band_rows_, row_panels) * lanes) {
    if (changing_inputs_ == 0) pack_weights(problem.constants);
  }

  void run(const Arguments& arguments) const {
    std::array<const void*, max_inputs> data{};
    for (size_t i = 0; i < changing_inputs_; ++i) data[i] = arguments.inputs[i].host<const std::byte>();
    if (changing_inputs_ > 0) pack_weights(data);
    const float* biases = biases_.for_run(arguments);
    by_row_.run([&](size_t begin, size_t end, size_t part) {
      for (size_t row = begin; row < end; ++row) convert_activations(arguments.inputs[0], row, part);
    });
    by_band_and_panel_.run([&](size_t begin, size_t end, size_t part) {
      const size_t panels = weights_.per_set;
      kernels_.begin();
      for (size_t band = begin / panels; band * panels < end; ++band)
        multiply_band(band, std::max(begin, band * panels) - band * panels, std::min(end - band * panels, panels),
                      biases, arguments.output, part);
      kernels_.end();
    });
  }

 private:
  /// Whole blocks of any format, and about half of the L1 cache when unpacked.
  static constexpr size_t stretch_slices = 32;
  /// The panels whose sums for a single row are stored together.
  static constexpr size_t row_panels = 32;

  [[nodiscard]] bool has_matrices() const { return kernels_.unpack != nullptr; }

  [[nodiscard]] size_t slice_bytes() const {
    if (has_matrices()) return sizeof(TileSlice) / matrix_rows;
    return int8_block_ > 0 ? sizeof(QuantizedSlice) : ops::slice_elements * sizeof(float);
  }

  /// Bands of equal heights, and of whole tiles. A panel's sums for a band should stay in the L1 cache.
  [[nodiscard]] size_t choose_band_rows() const {
    const size_t bands = ceil_div(task_.rows(), std::min<size_t>(ceil_div(band_cache_bytes(), row_bytes_), 256));
    return std::min(round_up(ceil_div(task_.rows(), bands), has_matrices() ? matrix_rows : tile_heights[0]),
                    padded_rows_);
  }

  void pack_weights(std::span<const void* const> data) const {
    by_panel_.run([&](size_t begin, size_t end, size_t /*part*/) {
      for (size_t panel = begin; panel < end; ++panel) weights_.pack(data, panel);
    });
  }

  /// Nothing is ever written past the depth or the last row, so the padding stays 0.
  void convert_activations(Address input, size_t row, size_t part) const {
    const size_t place = row / task_.rows() * padded_rows_ + row % task_.rows();
    std::byte* to = rows_[0] + place * row_bytes_;
    float* floats = int8_block_ > 0 ? unquantized_[part] : reinterpret_cast<float*>(to);
    const bool in_place = int8_block_ > 0 && task_.input.dtype == DataType::f32 && task_.depth() == padded_depth_;
    if (!in_place) input_.read(input, row * task_.depth(), task_.depth(), floats);
    if (int8_block_ == 0) return;
    kernels_.quantize(in_place ? input.host<const float>() + row * padded_depth_ : floats, padded_depth_, int8_block_,
                      kernels_.weight_offset,
                      has_matrices() ? quantized_[part] : reinterpret_cast<QuantizedSlice*>(to));
    for (size_t slice = 0; has_matrices() && slice < weights_.slices; ++slice)
      tile_at(place)[slice].set_row(place % matrix_rows, quantized_[part][slice]);
  }

  [[nodiscard]] TileSlice* tile_at(size_t row) const {
    return reinterpret_cast<TileSlice*>(rows_[0]) + row / matrix_rows * weights_.slices;
  }
  [[nodiscard]] PanelView view_of(size_t panel) const {
    return {weights_.blocks(panel), weights_.groups(panel), weights_.group_shift};
  }

  /// By the panels of its set from `begin` up to `end`.
  void multiply_band(size_t band, size_t begin, size_t end, const float* biases, Address output, size_t part) const {
    const size_t set = band / bands_per_set_;
    const size_t row = band % bands_per_set_ * band_rows_;
    const size_t rows = std::min(band_rows_, task_.rows() - row);
    // A panel has so little work for a single row that the calls around it would show.
    const bool one_row = rows == 1 && !has_matrices();
    const size_t place = set * padded_rows_ + row;
    for (size_t i = begin, count = 0; i < end; i += count) {
      const size_t panel = set * weights_.per_set + i;
      count = one_row ? std::min(row_panels, end - i) : 1;
      if (one_row) {
        multiply_row(panel, count, place, part);
      } else {
        has_matrices() ? multiply_matrices(panel, place, rows, part) : multiply_tiles(panel, place, rows, part);
      }
      store_sums_(task_, sums_[part], rows, std::min(count * lanes, task_.out_channels() - i * lanes),
                  biases + i * lanes, output, (set * task_.rows() + row) * task_.out_channels() + i * lanes);
    }
  }

  void multiply_row(size_t first_panel, size_t panels, size_t row, size_t part) const {
    const MultiplyTile multiply = kernels_.tiles.back();
    TileProduct tile{{}, weights_.slices, rows_[0] + row * row_bytes_, sums_[part], from_memory_};
    for (size_t panel = first_panel; panel < first_panel + panels; ++panel, tile.sums += lanes) {
      tile.panel = view_of(panel);
      multiply(tile);
    }
  }

  void multiply_tiles(size_t panel, size_t first_row, size_t rows, size_t part) const {
    for (size_t form = 0, row = 0; form < tile_heights.size(); ++form) {
      for (; row + tile_heights[form] <= rows; row += tile_heights[form])
        kernels_.tiles[form](
            {view_of(panel), weights_.slices, rows_[0] + (first_row + row) * row_bytes_, sums_[part] + row * lanes});
    }
  }

  void multiply_matrices(size_t panel, size_t first_row, size_t rows, size_t part) const {
    const size_t tiles = ceil_div(rows, matrix_rows);
    std::memset(sums_[part], 0, tiles * matrix_rows * lanes * sizeof(float));
    for (size_t first = 0; first < weights_.slices; first += stretch_slices) {
      const size_t count = std::min(stretch_slices, weights_.slices - first);
      kernels_.unpack(view_of(panel), first, count, unpacked_[part]);
      Prefetcher next(weights_.blocks_from(panel, first + count, std::min(stretch_slices, weights_.slices)),
                      tiles * count);
      for (size_t row = 0; row < rows; row += matrix_rows)
        kernels_.multiply_stretch(
            {tile_at(first_row + row) + first, unpacked_[part], count, sums_[part] + row * lanes, next});
    }
  }

  ops::ProductTask task_;
  size_t int8_block_;  ///< 0 for activations that stay floats.
  ScaledKernels kernels_;
  WeightPanels weights_;
  size_t changing_inputs_;  ///< All the inputs, if the weights must be packed on every run; else 0.
  bool from_memory_;        ///< The weights are larger than what a core can expect of the last cache.
  OptionalRow biases_;
  FloatRows input_;
  decltype(&store_sums<float>) store_sums_;
  size_t padded_depth_;
  size_t row_bytes_;    ///< Of converted activations.
  size_t padded_rows_;  ///< Of a set, in whole tiles for matrices.
  size_t band_rows_;
  size_t bands_per_set_;
  Partition by_panel_;
  Partition by_row_;
  Partition by_band_and_panel_;
  Scratch<std::byte> rows_;
  Scratch<float> unquantized_;
  Scratch<QuantizedSlice> quantized_;
  Scratch<UnpackedSlice> unpacked_;
  Scratch<float> sums_;
};

}  // namespace

Variants scaled_product(const Problem& problem, const Host& host) {
  Variants variants;
  const auto offer = [&](const char* name, Method method, bool first = false) {
    const auto build = [&, method]() -> Kernel {
      return [product = std::make_shared<ScaledProduct>(problem, host, method)](const Arguments& arguments) {
        product->run(arguments);
      };
    };
    const Arithmetic int8{.operands = Arithmetic::Operands::int8, .int8_block = problem.allowed.int8_block};
    variants.insert(first ? variants.begin() : variants.end(),
                    {name, build, [=] { return method == Method::floats ? Arithmetic{} : int8; }});
  };
  offer("unpacked_floats", Method::floats);
  if (ops::int8_activation_block(problem) == 0) return variants;
  offer("int8_dot", Method::codes, true);
  const bool many_rows = ops::ProductTask(problem).rows() >= 12;
#if HWY_ARCH_X86
  if (may_have_amx && has_amx()) offer("int8_matrices", Method::matrices, many_rows);
  offer("int8_matrices_portable", Method::plain_matrices);
#else
  if (has_byte_matrices()) offer("int8_matrices", Method::matrices, many_rows);
#endif
  return variants;
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
