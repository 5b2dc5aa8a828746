// Faults of attention.
#include <opsweep/element.h>

#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

std::size_t dimension(const Operand& tensor, std::size_t d) { return static_cast<std::size_t>(tensor.info.shape[d]); }

/// Hides the keys that `lost` picks from every query. The case must have no mask of its own.
void lose_keys(Scene& s, const std::function<bool(std::size_t key, std::size_t keys)>& lost) {
  Scene::only_if(!s.get<bool>("mask"));
  const std::size_t keys = dimension(s.inputs[1], 2);
  Operand mask{{{static_cast<std::int64_t>(keys)}, s.inputs[0].info.dtype}, Values(keys)};
  for (std::size_t key = 0; key < keys; ++key) mask.values[key] = lost(key, keys) ? -HUGE_VAL : 0;
  s.inputs.insert(s.inputs.begin() + 3, mask);
  s.compute_with("mask", true);
}

/// Query head h reads head h mod Hk.
void group_heads_by_remainder(Scene& s) {
  const std::size_t heads = dimension(s.inputs[0], 1);
  for (Operand* cache : {&s.inputs[1], &s.inputs[2]}) {
    const std::size_t own_heads = dimension(*cache, 1);
    const std::size_t length = dimension(*cache, 2) * dimension(*cache, 3);
    Values repeated;
    for (std::size_t head = 0; head < dimension(*cache, 0) * heads; ++head) {
      const auto first = cache->values.begin() +
                         static_cast<std::ptrdiff_t>((head / heads * own_heads + head % heads % own_heads) * length);
      repeated.insert(repeated.end(), first, first + static_cast<std::ptrdiff_t>(length));
    }
    cache->values = repeated;
    cache->info.shape[1] = static_cast<std::int64_t>(heads);
  }
  s.recompute();
}

/// As a kernel does that gives unused keys a weight of 0, and multiplies their values by it.
void multiply_unused_values(Scene& s) {
  const Values& lengths = s.input("lengths").values;
  const Values& values = s.inputs[2].values;
  const std::size_t per_batch = s.right.values.size() / lengths.size();
  s.spoil([&](std::size_t i, double right) {
    return right + 0 * values[(i / per_batch + 1) * values.size() / lengths.size() - 1];
  });
}

}  // namespace

std::vector<Fault> attention_faults() {
  return {
      {"attention", "layout.heads_grouped_by_remainder", group_heads_by_remainder},
      {"attention", "special.unused_values_multiplied_by_0", multiply_unused_values},
      {"attention", "special.row_without_keys_is_nan",
       [](Scene& s) {
         Scene::only_if(std::ranges::any_of(s.inputs[0].values, [](double q) { return q != 0; }));
         s.spoil([](std::size_t /*i*/, double right) { return right == 0 ? NAN : right; });
       }},
      {"attention", "mask.causal_from_the_first_key",
       [](Scene& s) {
         Scene::only_if(s.get<std::string>("causal") == "last");
         s.compute_with("causal", std::string("first"));
       }},
      {"attention", "mask.window_one_too_wide",
       [](Scene& s) {
         s.only_for(DataType::bf16);
         Scene::only_if(s.get<std::int64_t>("window") >= 100);
         s.compute_with("window", s.get<std::int64_t>("window") + 1);
       }},
      {"attention", "mask.window_only_when_causal",
       [](Scene& s) {
         Scene::only_if(s.get<std::string>("causal") == "none");
         s.compute_with("window", std::int64_t{0});
       }},
      {"attention", "mask.finite_values_ignored",
       [](Scene& s) {
         s.input("mask").map([](double added) { return std::isfinite(added) ? 0 : added; });
         s.recompute();
       }},
      {"attention", "mask.minus_infinity_is_minus_10000",
       [](Scene& s) {
         s.input("mask").map([](double added) { return std::max(added, -10000.0); });
         s.recompute();
       }},
      {"attention", "mask.first_batch_gives_all_lengths",
       [](Scene& s) {
         Values& lengths = s.input("lengths").values;
         for (double& length : lengths) length = std::min(length, lengths.front());
         s.recompute();
       }},
      {"attention", "parameter.softcap_of_50_ignored",
       [](Scene& s) {
         Scene::only_if(s.get<float>("softcap") >= 50);
         s.compute_with("softcap", 0.0F);
       }},
      {"attention", "parameter.scale_ignored", [](Scene& s) { s.compute_with("scale", 0.0F); }},
      {"attention", "formula.scale_from_the_values_depth",
       [](Scene& s) {
         Scene::only_if(s.get<float>("scale") == 0);
         s.compute_with("scale", static_cast<float>(1 / std::sqrt(s.right.row_length())));
       }},
      {"attention", "depth.last_of_8191_keys_lost",
       [](Scene& s) {
         s.only_for(DataType::bf16);
         lose_keys(s, [](std::size_t key, std::size_t keys) { return keys > 8000 && key + 1 == keys; });
       }},
      {"attention", "depth.key_lost_between_splits",
       [](Scene& s) {
         s.only_for(DataType::bf16);
         lose_keys(s, [](std::size_t key, std::size_t keys) { return keys > 8000 && key == keys / 3; });
       }},
      {"attention", "tail.one_key_after_the_last_block_lost",
       [](Scene& s) {
         lose_keys(s, [](std::size_t key, std::size_t keys) { return key > 256 && key + 1 == keys && key % 128 == 0; });
       }},
      {"attention", "narrow.f32_queries_in_f16",
       [](Scene& s) {
         s.only_for(DataType::f32);
         s.inputs[0].map([](double q) { return rounded_to(DataType::f16, q); });
         s.recompute();
       }},
      {"attention", "narrow.f16_values_in_bf16",
       [](Scene& s) {
         s.only_for(DataType::f16);
         s.inputs[2].map([](double v) { return rounded_to(DataType::bf16, v); });
         s.recompute();
       }},
  };
}

}  // namespace opsweep::plugins
