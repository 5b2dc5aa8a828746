#include <opsweep/ops/rope.h>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

struct RopeKeys {
  int context = 256;

  void describe(auto& table) { table("context", context, "The positions lie below it, and tables have so many rows"); }
};

std::vector<TensorInfo> rope_inputs(const Params& params) {
  const auto op = from_params<Rope>(params);
  const TensorInfo input = main_tensor(params);
  Shape sizes = input.shape;
  sizes.resize(4, 1);
  std::vector<TensorInfo> inputs{input, {{sizes[0], sizes[2]}, DataType::s32}};
  const std::int64_t pairs = std::max<std::int64_t>((op.rotary_dim == 0 ? sizes[3] : op.rotary_dim) / 2, 1);
  if (op.tables) inputs.resize(4, {{from_params<RopeKeys>(params).context, pairs}, DataType::f32});
  return inputs;
}

void describe_rope_files(Params& params, const std::vector<TensorInfo>& files) {
  describe_main_tensor(params, files[0]);
  if (files.size() > 2 && !files[2].shape.empty()) params.set("context", files[2].shape[0]);
}

/// Each token has a position of its own, in no order. Every other one is small, where the bound is tight.
void fill_positions(HostTensor& positions, std::int64_t context, bool strays, const Random& random) {
  generate(positions, 1, [&](std::size_t i) {
    const std::array<std::int64_t, 4> outside{context, -1, INT32_MAX, INT32_MIN};
    if (strays && i % 2 == 0) return static_cast<double>(outside.at(i / 2 % outside.size()));
    if (i == 0) return static_cast<double>(context - 1);
    return static_cast<double>(random.integer(i, 0, (i % 2 == 0 ? context : std::min<std::int64_t>(context, 16)) - 1));
  });
}

void fill_rope(const Params& params, Fill fill, std::vector<HostTensor>& inputs) {
  const bool strays = fill.name == "out_of_range";
  if (strays) fill.name = "uniform";
  fill_tensor(inputs[0], fill);
  fill_positions(inputs[1], std::max(from_params<RopeKeys>(params).context, 1), strays, fill.stream(1).random);
  // Random angles, by way of t = tan(angle / 2), since sin and cos may differ from one platform to the next.
  const Random random = fill.stream(2).random;
  for (std::size_t input = 2; input < inputs.size(); ++input) {
    generate(inputs[input], fill.threads, [&](std::size_t i) {
      const double t = random.real(i, -3, 3);
      return (input == 2 ? 1 - t * t : 2 * t) / (1 + t * t);
    });
  }
}

Recipe rope() {
  return {.keys = param_specs<RopeKeys>(),
          .fills = {"out_of_range"},
          .inputs = rope_inputs,
          .describe_files = describe_rope_files,
          .fill = fill_rope};
}

const Registration for_rope("rope", rope);

}  // namespace
}  // namespace opsweep::datasets
