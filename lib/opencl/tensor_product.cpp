// Chooses and launches the matmul kernels that keep their weights in registers for NVIDIA's tensor cores.
// cl_kernels/scaled_fragments.cl defines the terms. The variants:
//   tensor_N_rows    scaled_tensor_rows.cl, with N rows in a tile
//   tensor_tiles     scaled_tensor_tiles.cl
//   warpgroup_tiles  the same with the instructions of compute capability 9.0
//
// The thresholds are empirical. They were tuned on an H100.
#include "opencl/tensor_product.h"

#include "opencl/scaled_factors.h"

namespace opsweep::opencl {
namespace {

class TensorProducts {
 public:
  TensorProducts(const Problem& problem, const Limits& limits) : factors_(problem, limits), limits_(limits) {}

  /// Whether 16-bit floats hold the factors, or their parts, exactly.
  [[nodiscard]] bool apply() const { return !is_byte_code(factors_.task.weights.dtype) || !factors_.has_offsets(); }

  /// The best comes first.
  [[nodiscard]] Choices choices() const {
    const ops::ProductTask& task = factors_.task;
    Choices choices;
    const auto offer = [&](const char* name, bool best, auto member, auto value) {
      choices.push_back(nvidia_only(name, [*this, member, value](Plan& plan) { (this->*member)(plan, value); }));
      if (best) prefer(choices, name);
    };
    offer("tensor_16_rows", true, &TensorProducts::few_rows, 16U);
    offer("tensor_8_rows", task.rows() <= 8, &TensorProducts::few_rows, 8U);
    if (splits_floats()) return choices;
    if (is_wide()) offer("tensor_2_rows", task.rows() <= 2, &TensorProducts::few_rows, 2U);
    offer("tensor_tiles", is_large(), &TensorProducts::tiles, false);
    if (limits_.nvidia_version == 90 && task.has_scaled_weights())
      offer("warpgroup_tiles", is_large(), &TensorProducts::tiles, true);
    return choices;
  }

  /// Whether they beat int8_one_row, and product.cpp's kernels, which take two floats of one type.
  [[nodiscard]] bool come_first(const Problem& problem) const {
    const ops::ProductTask& task = factors_.task;
    if (task.rows() == 1 && task.has_scaled_weights() && ops::int8_activation_block(problem) > 0) return false;
    if (task.weights.dtype != task.input.dtype) return true;
    // Those pack their weights sooner, and waste less on a short depth.
    if (!ops::has_constant_weights(problem) || task.depth() < 256) return false;
    if (!is_wide()) return limits_.nvidia_version != 90 || task.rows() <= 64 || !is_large();
    // Splitting float32 costs the same for one row as for eight, and a narrow layer has too few panels.
    const std::size_t panels = task.weight_sets * factors_.layer.panels;
    const std::size_t enough = task.rows() > 4 ? limits_.compute_units / 2 : 2 * limits_.compute_units;
    return task.rows() > 1 && task.rows() <= 32 && panels >= enough;
  }

 private:
  static constexpr std::size_t tile_warps = 4;

  /// Large tiles pay once there is about half of one for each compute unit.
  [[nodiscard]] bool is_large() const {
    const ops::ProductTask& task = factors_.task;
    return task.rows() > 32 &&
           2 * task.output.elements() >= limits_.compute_units * tile_rows() * tile_warps * warp_size;
  }

  [[nodiscard]] bool is_wide() const { return factors_.task.input.dtype == DataType::f32; }
  /// Whether the weights are floats, and either factor is multiplied in parts.
  [[nodiscard]] bool splits_floats() const {
    return !factors_.task.has_scaled_weights() &&
           (is_wide() || factors_.task.weights.dtype != factors_.task.input.dtype);
  }
  [[nodiscard]] std::size_t tile_rows() const { return is_wide() ? 64 : 128; }
  [[nodiscard]] std::size_t row_tiles(std::size_t rows) const {
    return factors_.task.weight_sets * ceil_div(factors_.task.rows(), rows);
  }
  [[nodiscard]] Defines defines(std::size_t rows) const {
    Defines options = factors_.defines().set("TYPE", factors_.task.input.dtype);
    return options.set("FRAGMENTS", ceil_div(rows, 8)).set("STACKED", rows < 8 ? 1 : 0);
  }

  /// The splits that leave the busiest multiprocessor the least work. Merging them must be worth a fifth of it.
  [[nodiscard]] std::size_t splits_for(std::size_t tiles) const {
    // Weights that need no unpacking are bound by memory, which does not care who reads them.
    if (!factors_.task.has_scaled_weights() && !splits_floats() && tiles >= limits_.compute_units) return 1;
    // In twelfths of a tile, which every count of splits divides.
    const auto most_work = [&](std::size_t splits) {
      return ceil_div(tiles * splits, limits_.compute_units) * 12 / splits * (splits > 1 ? 5 : 4);
    };
    std::size_t best = 1;
    for (std::size_t splits = 2; splits <= 4 && factors_.layer.slices >= 48 * splits; ++splits) {
      if (most_work(splits) < most_work(best)) best = splits;
    }
    return best;
  }

  /// As many as let all the groups run at once. A multiprocessor has registers for 16.
  [[nodiscard]] std::size_t teams_for(std::size_t groups, std::size_t steps, bool unpacks) const {
    const std::size_t fitting = 16 / ceil_div(groups, limits_.compute_units);
    // Unpacking takes more teams to hide, if the depth can be shared out evenly enough.
    if (fitting < 2) return unpacks && steps >= 16 ? 4 : 1;
    return std::clamp<std::size_t>(steps, 1, fitting);
  }

  void few_rows(Plan& plan, std::size_t rows) const {
    // A work-item has registers for about four packets of weights in flight, beside those that it multiplies.
    const bool fetches_ahead = factors_.block.slices == 1 && rows <= 8 && !splits_floats();
    const bool short_steps = fetches_ahead && (factors_.block.words >= 8 || is_wide());
    const std::size_t step = std::max<std::size_t>(factors_.block.slices, splits_floats() ? 32 / factors_.block.words
                                                                          : short_steps   ? 2
                                                                                          : 4);
    const std::size_t tiles = row_tiles(rows) * factors_.layer.panels;
    const std::size_t splits = splits_for(tiles);
    Defines options = defines(rows).set("STEP", step).set("FETCHES_AHEAD", fetches_ahead ? 1 : 0);
    options.set("SPLITS", splits).limit_nvidia_registers(128);
    const Entry entry = plan.kernel("scaled_tensor_rows.cl", "multiply_rows", options);
    const std::size_t groups = tiles * splits;
    const std::size_t teams =
        teams_for(groups, factors_.layer.slices / step / splits, factors_.task.has_scaled_weights() || rows > 8);
    const std::size_t group = plan.group_size(entry, teams * warp_size);
    std::vector<Argument> arguments = factors_.common_arguments(plan, true);
    arguments.insert(arguments.end(), {input(0), Local{sizeof(float) * std::min(rows, factors_.task.rows()) * group},
                                       splits > 1 ? plan.scratch(groups * rows * warp_size * sizeof(float)) : Buffer{},
                                       splits > 1 ? plan.table(std::vector<std::uint32_t>(tiles)) : Buffer{}});
    plan.launch(entry, groups, group, arguments);
  }

  void tiles(Plan& plan, bool warpgroups) const {
    constexpr std::string_view file = "scaled_tensor_tiles.cl";
    Defines options = defines(tile_rows()).set("WARPS", tile_warps).set("OUT_TYPE", factors_.task.output.dtype);
    options.set("WARPGROUPS", warpgroups ? 1 : 0).limit_nvidia_registers(warpgroups ? 128 : 255);
    const std::size_t count = row_tiles(tile_rows()) * tile_rows() / 8 * factors_.layer.slices * warp_size;
    const std::size_t parts = is_wide() ? 3 : 1;
    const Buffer spread = plan.scratch(count * parts * packet_bytes);
    launch_items(plan, plan.kernel(file, "spread_rows", options), count, {input(0), factors_.layer, count, spread});
    std::vector<Argument> arguments = factors_.common_arguments(plan, true);
    arguments.emplace_back(spread);
    const std::size_t groups = row_tiles(tile_rows()) * ceil_div(std::size_t{factors_.layer.panels}, tile_warps);
    plan.launch(plan.kernel(file, "multiply_tiles", options), groups, (warpgroups ? 2 : 1) * tile_warps * warp_size,
                arguments);
  }

  ScaledFactors factors_;
  Limits limits_;
};

}  // namespace

void offer_tensor_products(Choices& choices, const Problem& problem, const Limits& limits) {
  const TensorProducts products(problem, limits);
  if (limits.nvidia_version < 80 || !products.apply()) return;
  const Choices own = products.choices();
  choices.insert(products.come_first(problem) ? choices.begin() : choices.end(), own.begin(), own.end());
}

}  // namespace opsweep::opencl
