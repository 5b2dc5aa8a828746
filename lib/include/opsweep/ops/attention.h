#pragma once

#include <opsweep/operation.h>

namespace opsweep {

/// Whether the queries stand at the last keys in use, or at the first, and see no key after their own.
enum class Causal { none, last, first };

constexpr std::array<std::string_view, 3> choice_names(Causal /*tag*/) { return {"none", "last", "first"}; }

/// softmax(scale Q K^T + mask) V, where several query heads may share a head of keys and values.
/// The inputs are `input` [B, Hq, Lq, D], `keys` [B, Hk, Lk, D] and `values` [B, Hk, Lk, Dv], then `mask` and
/// `lengths` if asked for.
struct Attention {
  static constexpr std::string_view op_name = "attention";

  float scale = 0;
  float softcap = 0;
  bool mask = false;
  bool lengths = false;
  Causal causal = Causal::none;
  int window = 0;

  void describe(auto& table) {
    table("scale", scale, "The factor on each dot product; 0 is 1/sqrt D");
    table("softcap", softcap, "If positive, a logit s becomes softcap * tanh(s / softcap)");
    table("mask", mask, "Add the input `mask`, which broadcasts to [B, Hq, Lq, Lk], to the logits");
    table("lengths", lengths, "The input `lengths` has the number of keys in use for each batch");
    table("causal", causal, "Where the queries stand among the keys, if they see no later key");
    table("window", window, "If positive, a query at p sees only keys after p - window");
  }
};

}  // namespace opsweep
