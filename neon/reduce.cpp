// reduce: outputs go in tiles, each tile's input in pieces, and the pieces' results are merged in pairs.
#include "ops/reduce.h"

#include <bit>

#include "neon/host.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "neon/reduce.cpp"
#include <hwy/foreach_target.h>

#include "neon/simd/simd.h"

HWY_BEFORE_NAMESPACE();
namespace opsweep::cpu::HWY_NAMESPACE {
namespace {

#include "neon/reduce_forms.h"
#include "neon/simd/byte_sums.h"
// Builds on both.
#include "neon/reduce_pieces.h"

using ops::ReduceForm;

struct PieceLoops {
  void (*reduce)(Piece, Partials);
  void (*merge)(Partials, Partials, size_t);
  void (*locate)(Piece, Partials) = nullptr;
};

template <class T, class Form>
PieceLoops loops_of(const ops::ReduceTask& task) {
  using Reducer = PieceReducer<T, Form>;
  if (!task.along) return {Reducer::across, merge_partials<Form>};
  PieceLoops loops{Reducer::along, merge_partials<Form>};
  if constexpr (Form::ordered && Form::tagged) loops.locate = Reducer::locate;
  return loops;
}

PieceLoops choose_loops(const ops::ReduceTask& task, DataType type) {
  using enum DataType;
  return with_storage<f32, f16, s32, qasymm8>(is_quantized(type) ? qasymm8 : type, [&]<class T>() {
    constexpr bool whole = std::is_same_v<T, int32_t>;
    if (task.form == ReduceForm::peak) return loops_of<T, Peak<whole>>(task);
    if (task.form == ReduceForm::index) return loops_of<T, FirstPeak<whole>>(task);
    if constexpr (whole) {
      return loops_of<T, WrappingSum>(task);
    } else {
      if (task.form == ReduceForm::sum) return loops_of<T, Sum>(task);
      if (task.form == ReduceForm::squares) return loops_of<T, Squares>(task);
      return loops_of<T, std::conditional_t<sizeof(T) == 1, ScaledProduct, Product>>(task);
    }
  });
}

/// A piece with only its `flip` and `zero` set.
Piece reading_of(const TensorInfo& input, bool negated) {
  if (is_float(input.dtype)) return {.flip = negated ? INT32_MIN : 0};
  if (input.dtype == DataType::s32) return {.flip = negated ? -1 : 0};
  const int32_t bias = -code_range(input.dtype).lowest;
  const int32_t zero = input.qinfo.offset + bias;
  return {.flip = negated ? bias ^ 255 : bias, .zero = negated ? 255 - zero : zero};
}

template <class T>
void write_results(const ops::ReduceTask& task, float offset, Partials results, size_t count, void* output) {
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
    for (size_t i = 0; task.form == ReduceForm::product && i < count; i += lanes) {
      const Ints exponent = hn::Min(hn::Max(load(results.tags + i) + splat(task.exponent), splat(-64)), splat(64));
      store(load(results.values + i) * from_bits(hn::ShiftLeft<23>(exponent + splat(127))), results.values + i);
    }
    const auto code = [&](Floats v) OPSWEEP_INLINE {
      return round_to_int(at_most(hn::MulAdd(v, factor, splat(offset)), splat(256.0F)));
    };
    transform(count, y, code, results.values);
  } else {
    transform(count, y, [&](Floats v) OPSWEEP_INLINE { return v * factor; }, results.values);
  }
}

class Reduction {
 public:
  Reduction(const Problem& problem, const Host& host)
      : task_(problem),
        input_(problem.inputs[0]),
        output_(problem.output),
        loops_(choose_loops(task_, input_.dtype)),
        write_(with_storage<DataType::f32, DataType::f16, DataType::s32, DataType::qasymm8, DataType::qasymm8_signed>(
            output_.dtype, []<class T>() { return &write_results<T>; })),
        reading_(reading_of(input_, task_.negated)),
        fold_(rows_to_fold()),
        width_(tile_width()),
        span_(piece_span()),
        tiles_(ceil_div(task_.lines(), width_)),
        segments_(ceil_div(task_.length(), span_)),
        pieces_(segments_ * task_.reduced.count()),
        shares_(all_tiles() < 4 * host.threads ? std::min(pieces_, host.threads) : 1),
        pitch_(round_up(width_ * fold_, lanes) + lanes),
        partition_(host, all_tiles() * shares_, input_.elements() / (all_tiles() * shares_)),
        values_(partition_.parts() + 1, slots() * pitch_),
        tags_(partition_.parts() + 1, slots() * pitch_) {}

  void operator()(const Arguments& arguments) const {
    const Partials shared = scratch(partition_.parts());
    Piece piece = reading_;
    piece.data = arguments.inputs[0].host<const std::byte>();
    piece.tensor_end = arguments.inputs[0].host<const std::byte>() + input_.bytes();
    partition_.run([&](size_t begin, size_t end, size_t part) {
      const Partials stack = scratch(part);
      if (shares_ == 1) {
        for (size_t number = begin; number < end; ++number) {
          const Tile tile = tile_at(number);
          reduce_pieces(piece, tile, 0, pieces_, stack);
          finish(piece, tile, stack, arguments);
        }
        return;
      }
      for (size_t item = begin; item < end; ++item) {
        const size_t share = item % shares_;
        reduce_pieces(piece, tile_at(item / shares_), pieces_ * share / shares_, pieces_ * (share + 1) / shares_,
                      stack);
        std::copy_n(stack.values, width_, shared.values + item * pitch_);
        std::copy_n(stack.tags, width_, shared.tags + item * pitch_);
      }
    });
    for (size_t number = 0; shares_ > 1 && number < all_tiles(); ++number) {
      const Partials first = shared + number * shares_ * pitch_;
      for (size_t step = 1; step < shares_; step *= 2) {
        for (size_t i = 0; i + step < shares_; i += 2 * step) {
          loops_.merge(first + i * pitch_, first + (i + step) * pitch_, width_);
        }
      }
      finish(piece, tile_at(number), first, arguments);
    }
  }

 private:
  /// Neighbouring outputs.
  struct Tile {
    size_t input;
    size_t output;
    size_t count;
  };

  /// Narrow rows are read several at a time, as one wide row. An index needs its rows in order.
  [[nodiscard]] size_t rows_to_fold() const {
    if (task_.along || task_.form == ReduceForm::index || task_.columns >= 2 * block) return 1;
    return std::bit_floor(std::max<size_t>(std::min(8 * block / task_.columns, task_.rows / 16), 1));
  }

  [[nodiscard]] size_t tile_width() const {
    if (task_.along)
      return std::min(task_.rows, round_up(std::clamp<size_t>(longest_piece * 2 / task_.columns, 1, 512), lanes));
    const size_t tiles = ceil_div(task_.columns * size_of(input_.dtype), 8192);
    return std::min(task_.columns, round_up(ceil_div(task_.columns, tiles), 64));
  }

  /// How much of a line one piece covers. A small spatial mean is a single piece.
  [[nodiscard]] size_t piece_span() const { return task_.along ? longest_piece : 64 * fold_; }

  [[nodiscard]] size_t all_tiles() const { return tiles_ * task_.kept.count(); }

  /// Enough for a thread's stack, and for the results of every share.
  [[nodiscard]] size_t slots() const {
    return std::max<size_t>(std::bit_width(pieces_) + 2, shares_ > 1 ? all_tiles() * shares_ : 0);
  }

  [[nodiscard]] Partials scratch(size_t part) const { return {values_[part], tags_[part]}; }

  [[nodiscard]] Tile tile_at(size_t number) const {
    const size_t matrix = number / tiles_;
    const size_t line = number % tiles_ * width_;
    return {task_.kept.offset(matrix) + line * (task_.along ? task_.columns : 1), matrix * task_.lines() + line,
            std::min(width_, task_.lines() - line)};
  }

  /// Leaves the result at the bottom of `stack`, which works as a binary counter does: equal levels merge.
  void reduce_pieces(const Piece& tensor, const Tile& tile, size_t begin, size_t end, Partials stack) const {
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

  void reduce_piece(Piece piece, const Tile& tile, size_t number, Partials out) const {
    const auto skip = [&](size_t elements) {
      piece.data = static_cast<const std::byte*>(piece.data) + elements * size_of(input_.dtype);
    };
    const auto reduce = [&](size_t rows, size_t columns, size_t stride, Partials to) {
      piece.rows = rows;
      piece.columns = columns;
      piece.stride = stride;
      loops_.reduce(piece, to);
    };
    const size_t first = number % segments_ * span_;
    const size_t length = std::min(span_, task_.length() - first);
    const size_t columns = task_.columns;
    skip(tile.input + task_.reduced.offset(number / segments_) + first * (task_.along ? 1 : columns));
    piece.first = static_cast<int32_t>(first);
    if (task_.along) {
      reduce(tile.count, length, columns, out);
    } else if (fold_ == 1 || length < fold_) {
      reduce(length, tile.count, columns, out);
    } else {
      reduce(length / fold_, fold_ * columns, fold_ * columns, out);
      for (size_t half = fold_ / 2; half > 0; half /= 2) loops_.merge(out, out + half * columns, half * columns);
      if (length % fold_ == 0) return;
      skip(length / fold_ * fold_ * columns);
      reduce(length % fold_, columns, columns, out + pitch_);
      loops_.merge(out, out + pitch_, columns);
    }
  }

  void finish(Piece lines, const Tile& tile, Partials results, const Arguments& arguments) const {
    if (loops_.locate != nullptr) {
      lines.data = static_cast<const std::byte*>(lines.data) + tile.input * size_of(input_.dtype);
      lines.rows = tile.count;
      lines.columns = lines.stride = task_.columns;
      loops_.locate(lines, results);
    }
    write_(task_, static_cast<float>(output_.qinfo.offset), results, tile.count,
           arguments.output.host<std::byte>() + tile.output * size_of(output_.dtype));
  }

  ops::ReduceTask task_;
  TensorInfo input_;
  TensorInfo output_;
  PieceLoops loops_;
  decltype(&write_results<float>) write_;
  Piece reading_;
  size_t fold_;
  size_t width_;
  size_t span_;
  size_t tiles_;     ///< In one matrix.
  size_t segments_;  ///< The pieces of a tile in one matrix.
  size_t pieces_;
  size_t shares_;  ///< With few tiles, threads share the pieces of each.
  size_t pitch_;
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
