// reduce: a sum, mean, product, extreme or its index, over any set of axes.
//
// ops::ReduceTask presents the tensor as matrices whose rows, or else whose columns, are reduced. A line is the
// elements of a matrix that go to one output; an output may have lines in several matrices. A tile is some consecutive
// outputs, and its input is cut into pieces (see reduce_pieces.h).
//
// Each piece is reduced to accumulators, these are merged in pairs, and the last is finished into the output. Merging
// in pairs makes a sum's rounding error grow only with the logarithm of its length. The order depends only on the
// problem and the thread count, so every run gives the same bits.
#include "ops/reduce.h"

#include <opsweep/tensor_info.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "core/arithmetic.h"
#include "core/device.h"
#include "core/problem.h"
#include "neon/host.h"
#include "neon/partition.h"
#include "neon/scratch.h"
#include "neon/storage.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/reduce.cpp"
#include <hwy/foreach_target.h>

#include "neon/reduce_forms.h"
#include "neon/reduce_pieces.h"
#include "neon/simd/codes.h"
#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

using ops::ReduceForm;

/// The loops of one type and form. Only an ArgMax along lines has `locate`.
struct PieceLoops {
  void (*reduce)(Piece, Accumulators);
  void (*merge)(Accumulators, Accumulators, size_t);
  void (*locate)(Piece, Accumulators) = nullptr;
};

template <class T, class Form>
PieceLoops loops_of(const ops::ReduceTask& task) {
  using Reducer = PieceReducer<T, Form>;
  if (!task.along) return {Reducer::across, merge_accumulators<Form>};
  PieceLoops loops{Reducer::along, merge_accumulators<Form>};
  if constexpr (Form::finds_max && Form::tagged) loops.locate = Reducer::locate;
  return loops;
}

PieceLoops choose_loops(const ops::ReduceTask& task, DataType type) {
  using enum DataType;
  return with_storage<f32, f16, bf16, s32, qasymm8, qasymm8_signed>(type, [&]<class Stored>() {
    using T = std::conditional_t<is_byte_code<Stored>, uint8_t, Stored>;
    constexpr bool is_s32 = std::is_same_v<T, int32_t>;
    if (task.form == ReduceForm::peak) return loops_of<T, Max<is_s32>>(task);
    if (task.form == ReduceForm::index) return loops_of<T, ArgMax<is_s32>>(task);
    if constexpr (is_s32) {
      return loops_of<T, WrappingSum>(task);
    } else {
      if (task.form == ReduceForm::sum) return loops_of<T, Sum>(task);
      if (task.form == ReduceForm::squares) return loops_of<T, SumOfSquares>(task);
      return loops_of<T, std::conditional_t<is_byte_code<T>, ScaledProduct, Product>>(task);
    }
  });
}

/// A piece with only `flip` and `zero` set. If `negated`, they reverse the order of the elements: by a float's sign
/// bit, or by all the bits of an integer, which unlike a negation cannot overflow.
Piece decoding_of(const TensorInfo& input, bool negated) {
  using enum DataType;
  return with_storage<f32, f16, bf16, s32, qasymm8, qasymm8_signed>(input.dtype, [&]<class T>() -> Piece {
    if constexpr (is_byte_code<T>) {
      const int32_t to_unsigned = -std::numeric_limits<T>::min();
      const int32_t zero = input.qinfo.offset + to_unsigned;
      return {.flip = negated ? to_unsigned ^ 255 : to_unsigned, .zero = negated ? 255 - zero : zero};
    } else if constexpr (std::is_same_v<T, int32_t>) {
      return {.flip = negated ? -1 : 0};
    } else {
      return {.flip = negated ? INT32_MIN : 0};
    }
  });
}

/// Turns `count` accumulators into outputs of type T. For a minimum of floats or codes, the sign of `task.factor`
/// undoes the reversal.
template <class T>
void finish_accumulators(const ops::ReduceTask& task, float offset, Accumulators results, size_t count, void* output) {
  auto* y = static_cast<T*>(output);
  const Floats factor = splat(task.factor);
  if constexpr (std::is_same_v<T, int32_t>) {
    const bool index = task.form == ReduceForm::index;
    const Ints flip = splat(task.negated && !index ? -1 : 0);
    for (size_t i = 0; i < count; i += lanes) {
      store((index ? load(results.tags + i) : bits_of(load(results.values + i))) ^ flip, y + i,
            std::min(lanes, count - i));
    }
  } else if constexpr (std::is_integral_v<T>) {
    // A ScaledProduct gets its exponent back. Beyond +-64, the code would saturate or round to the offset all the same.
    for (size_t i = 0; task.form == ReduceForm::product && i < count; i += lanes) {
      const Ints exponent = hn::Min(hn::Max(load(results.tags + i) + splat(task.exponent), splat(-64)), splat(64));
      store(load(results.values + i) * from_bits(hn::ShiftLeft<23>(exponent + splat(127))), results.values + i);
    }
    const auto code = [&](Floats v) OPSWEEP_INLINE { return scale_to_byte(v, factor, splat(offset)); };
    transform(count, y, code, results.values);
  } else {
    transform(count, y, [&](Floats v) OPSWEEP_INLINE { return v * factor; }, results.values);
  }
}

/// The Kernel. Threads divide the tiles. If there are fewer than four for each thread, every tile's pieces are divided
/// into shares, so that all threads have work, and the calling thread merges the shares.
class Reduction {
 public:
  Reduction(const Problem& problem, const Host& host)
      : task_(problem),
        input_(problem.inputs[0]),
        output_(problem.output),
        loops_(choose_loops(task_, input_.dtype)),
        finish_(
            with_storage<DataType::f32, DataType::f16, DataType::bf16, DataType::s32, DataType::qasymm8,
                         DataType::qasymm8_signed>(output_.dtype, []<class T>() { return &finish_accumulators<T>; })),
        decoding_(decoding_of(input_, task_.negated)),
        rows_per_wide_row_(choose_rows_per_wide_row()),
        tile_width_(choose_tile_width()),
        piece_length_(choose_piece_length()),
        tiles_per_matrix_(ceil_div(task_.lines(), tile_width_)),
        pieces_per_matrix_(ceil_div(task_.length(), piece_length_)),
        pieces_per_tile_(pieces_per_matrix_ * task_.reduced.count()),
        shares_(all_tiles() < 4 * host.threads ? std::min(pieces_per_tile_, host.threads) : 1),
        pitch_(round_up(tile_width_ * rows_per_wide_row_, lanes) + lanes),
        partition_(host, all_tiles() * shares_, input_.elements() / (all_tiles() * shares_)),
        values_(partition_.parts() + 1, slots() * pitch_),
        tags_(partition_.parts() + 1, slots() * pitch_) {}

  void operator()(const Arguments& arguments) const {
    Piece tensor = decoding_;
    tensor.data = arguments.inputs[0].host<const std::byte>();
    tensor.tensor_end = arguments.inputs[0].host<const std::byte>() + input_.bytes();
    partition_.run([&](size_t begin, size_t end, size_t part) {
      if (shares_ == 1) {
        reduce_tiles(tensor, begin, end, scratch(part), arguments);
      } else {
        reduce_shares(tensor, begin, end, scratch(part));
      }
    });
    if (shares_ > 1) merge_shares(tensor, arguments);
  }

 private:
  /// `count` consecutive outputs.
  struct Tile {
    size_t input;   ///< The index of its first element in the input.
    size_t output;  ///< And in the output.
    size_t count;
  };

  void reduce_tiles(const Piece& tensor, size_t begin, size_t end, Accumulators stack,
                    const Arguments& arguments) const {
    for (size_t number = begin; number < end; ++number) {
      const Tile tile = tile_at(number);
      reduce_pieces(tensor, tile, 0, pieces_per_tile_, stack);
      finish(tensor, tile, stack, arguments);
    }
  }

  /// `begin` and `end` count the shares of all the tiles.
  void reduce_shares(const Piece& tensor, size_t begin, size_t end, Accumulators stack) const {
    const Accumulators results = share_results();
    for (size_t item = begin; item < end; ++item) {
      const size_t share = item % shares_;
      reduce_pieces(tensor, tile_at(item / shares_), pieces_per_tile_ * share / shares_,
                    pieces_per_tile_ * (share + 1) / shares_, stack);
      std::copy_n(stack.values, tile_width_, results.values + item * pitch_);
      std::copy_n(stack.tags, tile_width_, results.tags + item * pitch_);
    }
  }

  /// Merges each tile's shares in pairs, and finishes it.
  void merge_shares(const Piece& tensor, const Arguments& arguments) const {
    for (size_t number = 0; number < all_tiles(); ++number) {
      const Accumulators first = share_results() + number * shares_ * pitch_;
      for (size_t step = 1; step < shares_; step *= 2) {
        for (size_t i = 0; i + step < shares_; i += 2 * step) {
          loops_.merge(first + i * pitch_, first + (i + step) * pitch_, tile_width_);
        }
      }
      finish(tensor, tile_at(number), first, arguments);
    }
  }

  /// Across lines, rows shorter than two quads would leave lanes idle, so several are read as one wide row, and its
  /// columns are merged afterwards. This is how many: a power of two that makes up to 8 quads, and leaves at least 16
  /// wide rows. ArgMax cannot do so, since it needs its rows in order.
  [[nodiscard]] size_t choose_rows_per_wide_row() const {
    if (task_.along || task_.form == ReduceForm::index || task_.columns >= 2 * quad) return 1;
    return std::bit_floor(std::max<size_t>(std::min(8 * quad / task_.columns, task_.rows / 16), 1));
  }

  /// The outputs in a tile. Along lines, it has about two longest pieces of input. Across lines, the columns are
  /// divided evenly, in multiples of the widest quad.
  [[nodiscard]] size_t choose_tile_width() const {
    constexpr size_t max_rows = 512;
    // With few rows the accumulators are much of the traffic, and those of bytes would overflow the L1 cache.
    const size_t max_row_bytes = task_.rows <= 64 && size_of(input_.dtype) == 1 ? 2048 : 8192;
    constexpr size_t widest_quad = 64;
    if (task_.along) {
      return std::min(task_.rows, round_up(std::clamp<size_t>(longest_piece * 2 / task_.columns, 1, max_rows), lanes));
    }
    const size_t tiles = ceil_div(task_.columns * size_of(input_.dtype), max_row_bytes);
    return std::min(task_.columns, round_up(ceil_div(task_.columns, tiles), widest_quad));
  }

  /// How many elements of a line one piece covers. Across lines it is 64 wide rows, so a 7x7 mean is one piece.
  [[nodiscard]] size_t choose_piece_length() const { return task_.along ? longest_piece : 64 * rows_per_wide_row_; }

  [[nodiscard]] size_t all_tiles() const { return tiles_per_matrix_ * task_.kept.count(); }

  /// How many tiles of accumulators a scratch array holds: enough for a thread's stack, or for every share's result.
  [[nodiscard]] size_t slots() const {
    return std::max<size_t>(std::bit_width(pieces_per_tile_) + 2, shares_ > 1 ? all_tiles() * shares_ : 0);
  }

  [[nodiscard]] Accumulators scratch(size_t part) const { return {values_[part], tags_[part]}; }
  /// The scratch array after the threads' own.
  [[nodiscard]] Accumulators share_results() const { return scratch(partition_.parts()); }

  [[nodiscard]] Tile tile_at(size_t number) const {
    const size_t matrix = number / tiles_per_matrix_;
    const size_t line = number % tiles_per_matrix_ * tile_width_;
    return {task_.kept.offset(matrix) + line * (task_.along ? task_.columns : 1), matrix * task_.lines() + line,
            std::min(tile_width_, task_.lines() - line)};
  }

  /// Reduces a tile's pieces from `begin` up to `end`, and leaves the result at the bottom of `stack`. Each piece is
  /// pushed, and the top two entries merge whenever they cover equally many pieces, like the carries of a binary
  /// counter.
  void reduce_pieces(const Piece& tensor, const Tile& tile, size_t begin, size_t end, Accumulators stack) const {
    size_t depth = 0;
    const auto merge_top = [&] {
      --depth;
      loops_.merge(stack + (depth - 1) * pitch_, stack + depth * pitch_, tile.count);
    };
    for (size_t number = begin; number < end; ++number) {
      reduce_piece(tensor, tile, number, stack + depth++ * pitch_);
      for (size_t done = number - begin + 1; done % 2 == 0; done /= 2) merge_top();
    }
    while (depth > 1) merge_top();
  }

  /// Reduces piece `number` of a tile to `out`. The slot after `out` may be overwritten.
  void reduce_piece(Piece piece, const Tile& tile, size_t number, Accumulators out) const {
    const auto skip = [&](size_t elements) {
      piece.data = static_cast<const std::byte*>(piece.data) + elements * size_of(input_.dtype);
    };
    const auto reduce = [&](size_t rows, size_t columns, size_t stride, Accumulators to) {
      piece.rows = rows;
      piece.columns = columns;
      piece.stride = stride;
      loops_.reduce(piece, to);
    };
    const size_t first = number % pieces_per_matrix_ * piece_length_;
    const size_t length = std::min(piece_length_, task_.length() - first);
    const size_t columns = task_.columns;
    skip(tile.input + task_.reduced.offset(number / pieces_per_matrix_) + first * (task_.along ? 1 : columns));
    piece.first = static_cast<int32_t>(first);
    if (task_.along) {
      reduce(tile.count, length, columns, out);
    } else if (rows_per_wide_row_ == 1 || length < rows_per_wide_row_) {
      reduce(length, tile.count, columns, out);
    } else {
      // Reduce the wide rows, merge their columns down to the real ones, and then add the rows that were left over.
      reduce(length / rows_per_wide_row_, rows_per_wide_row_ * columns, rows_per_wide_row_ * columns, out);
      for (size_t half = rows_per_wide_row_ / 2; half > 0; half /= 2)
        loops_.merge(out, out + half * columns, half * columns);
      if (length % rows_per_wide_row_ == 0) return;
      skip(length / rows_per_wide_row_ * rows_per_wide_row_ * columns);
      reduce(length % rows_per_wide_row_, columns, columns, out + pitch_);
      loops_.merge(out, out + pitch_, columns);
    }
  }

  void finish(Piece lines, const Tile& tile, Accumulators results, const Arguments& arguments) const {
    if (loops_.locate != nullptr) {
      lines.data = static_cast<const std::byte*>(lines.data) + tile.input * size_of(input_.dtype);
      lines.rows = tile.count;
      lines.columns = lines.stride = task_.columns;
      loops_.locate(lines, results);
    }
    finish_(task_, static_cast<float>(output_.qinfo.offset), results, tile.count,
            arguments.output.host<std::byte>() + tile.output * size_of(output_.dtype));
  }

  ops::ReduceTask task_;
  TensorInfo input_;
  TensorInfo output_;
  PieceLoops loops_;
  decltype(&finish_accumulators<float>) finish_;
  Piece decoding_;
  size_t rows_per_wide_row_;
  size_t tile_width_;
  size_t piece_length_;
  size_t tiles_per_matrix_;
  size_t pieces_per_matrix_;  ///< Of one tile.
  size_t pieces_per_tile_;
  size_t shares_;  ///< Of one tile.
  size_t pitch_;   ///< From one slot of accumulators to the next.
  Partition partition_;
  Scratch<float> values_;
  Scratch<int32_t> tags_;
};

}  // namespace

Variants reduce(const Problem& problem, const Host& host) {
  return {{ops::ReduceTask(problem).along ? "along_lines" : "across_lines",
           [&]() -> Kernel { return Reduction(problem, host); }}};
}

}  // namespace opsweep::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
