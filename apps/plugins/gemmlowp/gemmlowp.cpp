// gemmlowp's output pipeline as requantize, in the register blocks that its own GEMM unpacks.
#include <gemmlowp/public/gemmlowp.h>

#include "problem.h"

namespace opsweep::plugins {
namespace {

namespace lowp = ::gemmlowp;

// gemmlowp's matrices are column-major, so a row of ours is a column here, and a channel a row.
template <class T>
using Matrix = lowp::MatrixMap<T, lowp::MapOrder::ColMajor>;
using Channels = lowp::VectorMap<const std::int32_t, lowp::VectorShape::Col>;

/// Covers the channels from `row` on that fill whole blocks, and gives the first one left.
template <int Rows, int Columns, class Out, class Pipeline>
int run_blocks(const Pipeline& pipeline, const Matrix<const std::int32_t>& from, Matrix<Out> to, int row, int column) {
  using Block = lowp::RegisterBlock<std::int32_t, Rows, Columns>;
  const lowp::OutputPipelineExecutor<Pipeline, Block> executor(pipeline);
  for (; row + Rows <= from.rows(); row += Rows)
    executor.Execute(lowp::Load<Block>(from, row, column), &to, row, column, row, column);
  return row;
}

/// Its per-channel stage compiles for single elements only.
template <int Columns, bool PerChannel, class Out, class Pipeline>
void run_columns(const Pipeline& pipeline, const Matrix<const std::int32_t>& from, Matrix<Out>& to, int column,
                 bool flip) {
  if constexpr (PerChannel) {
    for (int i = 0; i < Columns; ++i) run_blocks<1, 1>(pipeline, from, to, 0, column + i);
  } else {
    run_blocks<1, Columns>(pipeline, from, to, run_blocks<8, Columns>(pipeline, from, to, 0, column), column);
  }
  Out* codes = to.data(0, column);
  if (flip) std::transform(codes, codes + Columns * from.rows(), codes, [](Out code) { return code ^ 0x80; });
}

template <class Out, bool PerChannel, class Pipeline>
void run_pipeline(const Pipeline& pipeline, const opsweep_call& call, int channels) {
  const opsweep_tensor& output = *call.problem->output;
  const auto lines = static_cast<int>(output.elements / channels);
  const Matrix<const std::int32_t> from(static_cast<const std::int32_t*>(call.inputs[0].data), channels, lines);
  Matrix<Out> to(static_cast<Out*>(call.output.data), channels, lines);
  const bool flip = output.dtype == OPSWEEP_QASYMM8_SIGNED;
  const int threads = output.elements >= 16384 ? call.problem->threads : 1;
#pragma omp parallel for num_threads(threads) if (threads > 1)
  for (int four = 0; four < lines / 4; ++four) run_columns<4, PerChannel>(pipeline, from, to, 4 * four, flip);
  for (int line = lines / 4 * 4; line < lines; ++line) run_columns<1, PerChannel>(pipeline, from, to, line, flip);
}

/// `scaling(call)` gives the stage between the bias and the clamp.
template <class Out, class Cast, bool PerChannel, class Scaling>
Runner with_scaling(const Problem& p, int channels, lowp::OutputStageClamp clamp, const Scaling& scaling) {
  if (!p.flag("bias")) {
    return [=](const opsweep_call& call) {
      run_pipeline<Out, PerChannel>(std::tuple(scaling(call), clamp, Cast{}), call, channels);
    };
  }
  return [=](const opsweep_call& call) {
    const lowp::OutputStageBiasAddition<Channels> bias{
        {static_cast<const std::int32_t*>(call.inputs[1].data), channels}};
    run_pipeline<Out, PerChannel>(std::tuple(bias, scaling(call), clamp, Cast{}), call, channels);
  };
}

template <class Out, class Cast>
Runner with_type(const Problem& p) {
  const int channels = p.input.rank > 0 ? static_cast<int>(p.input.shape[p.input.rank - 1]) : 1;
  // Its cast to int8 has no vector form, so signed codes are made as unsigned ones, and flipped while in the cache.
  const double lift = p.output.dtype == OPSWEEP_QASYMM8_SIGNED ? 128 : 0;
  const auto lifted = [&](const char* name) {
    return static_cast<int>(std::min<double>(opsweep_number(&p.raw, name) + lift, INT32_MAX));
  };
  const int offset = lifted("offset");
  const lowp::OutputStageClamp clamp{lifted("min"), lifted("max")};
  if (!p.flag("per_channel")) {
    const lowp::OutputStageScaleInt32ByFixedPointAndExponent stage{p.integer("multiplier"), -p.integer("shift"),
                                                                   offset};
    return with_scaling<Out, Cast, false>(p, channels, clamp, [stage](const opsweep_call& /*call*/) { return stage; });
  }
  auto multipliers = std::make_shared<std::vector<std::int32_t>>(channels);
  auto exponents = std::make_shared<std::vector<std::int32_t>>(channels);
  return with_scaling<Out, Cast, true>(
      p, channels, clamp, [=, first = p.index_of("multipliers")](const opsweep_call& call) {
        const auto* given = static_cast<const std::int32_t*>(call.inputs[first].data);
        std::transform(given, given + channels, multipliers->begin(),
                       [](std::int32_t one) { return std::max(one, 0); });
        const auto* shifts = static_cast<const std::int32_t*>(call.inputs[first + 1].data);
        std::transform(shifts, shifts + channels, exponents->begin(),
                       [](std::int32_t shift) { return -std::clamp(shift, -30, 31); });
        return lowp::OutputStageScaleInt32ByFixedPointAndExponentPC<lowp::VectorShape::Col>{
            {multipliers->data(), channels}, {exponents->data(), channels}, offset};
      });
}

Runner prepare(const Problem& p) {
  need(p.op == "requantize" && p.text("rounding") == "double",
       "this plugin is gemmlowp's output stage: requantize with double rounding");
  need(p.input.elements <= INT32_MAX, "gemmlowp indexes with 32 bits");
  if (is_8bit(p.output)) return with_type<std::uint8_t, lowp::OutputStageSaturatingCastToUint8>(p);
  return with_type<std::int16_t, lowp::OutputStageSaturatingCastToInt16>(p);
}

}  // namespace
}  // namespace opsweep::plugins

const opsweep_plugin* opsweep_plugin_entry() {
  using namespace opsweep::plugins;
  static const opsweep_plugin plugin = make_plugin<prepare>("gemmlowp", "gemmlowp's output pipeline");
  return &plugin;
}
