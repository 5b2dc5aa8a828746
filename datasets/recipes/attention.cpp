// The inputs of attention.
#include <opsweep/ops/attention.h>

#include <algorithm>

#include "harness/cases/recipe.h"

namespace opsweep::datasets {
namespace {

struct CacheKeys {
  std::optional<int> kv_heads;
  std::optional<int> kv_length;
  std::optional<DataType> kv_dtype;
  std::optional<int> value_depth;

  void describe(auto& table) {
    table("kv_heads", kv_heads, "Heads of keys and values; by default as many as the queries have");
    table("kv_length", kv_length, "Keys in the cache; by default as many as there are queries");
    table("kv_dtype", kv_dtype, "Of the keys and values; by default the queries'");
    table("value_depth", value_depth, "Elements in a value; by default as many as in a key");
  }
};

std::vector<TensorInfo> attention_inputs(const Params& params) {
  const auto keys = from_params<CacheKeys>(params);
  const TensorInfo queries = main_tensor(params);
  Shape shape = queries.shape;
  shape.resize(4, 1);
  const std::int64_t query_count = shape[2];
  if (keys.kv_heads) shape[1] = *keys.kv_heads;
  if (keys.kv_length) shape[2] = *keys.kv_length;
  std::vector<TensorInfo> inputs{queries};
  inputs.resize(3, {shape, keys.kv_dtype.value_or(queries.dtype)});
  if (keys.value_depth) inputs[2].shape[3] = *keys.value_depth;
  if (params.get_or("mask", false)) inputs.push_back({{query_count, shape[2]}, queries.dtype});
  if (params.get_or("lengths", false)) inputs.push_back({{shape[0]}, DataType::s32});
  return inputs;
}

void describe_attention_files(Params& params, const std::vector<TensorInfo>& files) {
  describe_main_tensor(params, files[0]);
  params.set("kv_dtype", std::string(name_of(files[1].dtype)));
  if (files[1].shape.size() != 4 || files[2].shape.size() != 4) return;
  params.set("kv_heads", files[1].shape[1]);
  params.set("kv_length", files[1].shape[2]);
  params.set("value_depth", files[2].shape[3]);
}

class AttentionInputs {
 public:
  AttentionInputs(const Params& params, std::vector<HostTensor>& inputs)
      : op_(from_params<Attention>(params)),
        inputs_(inputs),
        queries_(size(0, 2)),
        keys_(size(1, 2)),
        depth_(size(0, 3)),
        width_(size(2, 3)),
        scale_(op_.scale != 0 ? op_.scale : 1 / std::sqrt(static_cast<double>(depth_))) {}

  void fill(Fill fill) {
    const bool strays = fill.name == "out_of_range";
    if (strays) fill.name = "uniform";
    if (op_.lengths) fill_lengths(strays, fill.stream(4).random);
    if (op_.mask) fill_mask(fill.name == "counting", fill.stream(3).random);
    if (fill.name == "counting") {
      fill_counting(fill);
    } else if (fill.name == "needle") {
      fill_needles(fill);
    } else {
      fill_plain(fill);
    }
    for (const std::size_t input : {1U, 2U}) poison_unused_keys(inputs_[input]);
  }

  /// Makes 0 of the values of the last key that the first query sees.
  void lose_a_key() {
    for (std::size_t head = 0; head < size(1, 0) * size(1, 1); ++head) {
      const std::size_t batch = head / size(1, 1);
      const std::vector<std::size_t> seen = visible_keys(head * group() * queries_, true);
      const std::size_t key = seen.empty() ? std::max<std::size_t>(length_of(batch), 1) - 1 : seen.back();
      for (std::size_t d = 0; d < width_; ++d) inputs_[2].set((head * keys_ + key) * width_ + d, 0);
    }
  }

 private:
  [[nodiscard]] std::size_t size(std::size_t input, std::size_t d) const {
    return static_cast<std::size_t>(inputs_[input].info().shape[d]);
  }
  [[nodiscard]] std::size_t group() const { return size(0, 1) / size(1, 1); }
  [[nodiscard]] std::size_t length_of(std::size_t batch) const {
    return op_.lengths
               ? static_cast<std::size_t>(std::clamp<double>(inputs_.back().get(batch), 0, static_cast<double>(keys_)))
               : keys_;
  }

  /// `query` counts through all batches and heads.
  [[nodiscard]] double mask_at(std::size_t query, std::size_t key) const {
    const std::array place{query / queries_ / size(0, 1), query / queries_ % size(0, 1), query % queries_, key};
    const std::size_t rank = inputs_[3].info().shape.size();
    std::size_t index = 0;
    for (std::size_t d = 0; d < rank; ++d) index = index * size(3, d) + place.at(4 - rank + d) % size(3, d);
    return inputs_[3].get(index);
  }

  /// The keys in use that the query sees, or else those that it does not.
  [[nodiscard]] std::vector<std::size_t> visible_keys(std::size_t query, bool seen) const {
    const std::size_t length = length_of(query / queries_ / size(0, 1));
    const auto position =
        static_cast<std::int64_t>(query % queries_ + (op_.causal == Causal::first ? 0 : length - queries_));
    std::vector<std::size_t> keys;
    for (std::size_t key = 0; key < length; ++key) {
      const auto j = static_cast<std::int64_t>(key);
      const bool hidden = (op_.causal != Causal::none && j > position) ||
                          (op_.window > 0 && j <= position - op_.window) ||
                          (op_.mask && mask_at(query, key) == -HUGE_VAL);
      if (hidden != seen) keys.push_back(key);
    }
    return keys;
  }

  /// One short of the whole cache, then any length, the whole, and none.
  void fill_lengths(bool strays, const Random& random) {
    const auto whole = static_cast<std::int64_t>(keys_);
    generate(inputs_.back(), 1, [&](std::size_t batch) {
      const std::array<std::int64_t, 4> inside{std::max<std::int64_t>(whole - 1, 1), random.integer(batch, 1, whole),
                                               whole, 0};
      const std::array<std::int64_t, 4> outside{whole + 1, INT32_MAX, -1, INT32_MIN};
      return static_cast<double>((strays ? outside : inside).at(batch < 4 ? batch : 1));
    });
  }

  /// Some rows hide their first half, so that a running maximum starts at -inf, and some hide everything.
  void fill_mask(bool only_hides, const Random& random) {
    const Shape& shape = inputs_[3].info().shape;
    const auto length = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
    generate(inputs_[3], 1, [&](std::size_t i) {
      const std::size_t row = i / length;
      const bool hidden =
          row % 7 == 5 || (row % 3 == 1 && i % length < length / 2) || (i % length > 0 && random.below(i, 4) == 0);
      return hidden ? -HUGE_VAL : only_hides ? 0 : random.stream(1).real(i, -2, 2);
    });
  }

  /// The pattern is the queries' and the values'. The keys are uniform, at a size that spreads the logits by about
  /// 2.7, so that many keys count, or far enough to meet a softcap.
  void fill_plain(const Fill& fill) {
    fill_tensor(inputs_[0], fill);
    Fill of_values = fill.stream(2);
    of_values.range.reset();
    of_values.line_length = keys_;
    of_values.line_stride = width_;
    fill_tensor(inputs_[2], of_values);
    const double spread = std::max(2.7, 0.8 * op_.softcap);
    const double reach = std::min(spread * 0.75 / std::abs(scale_) / std::sqrt(static_cast<double>(depth_)), 1e4);
    fill_tensor(inputs_[1], {.random = fill.stream(1).random, .range = Range{-reach, reach}, .threads = fill.threads});
  }

  /// Every key has the same weight, and each result counts the keys of one remainder. One key in hundreds would be
  /// lost in a 16-bit rounding, so a long cache counts with random signs, which keep the counts small.
  void fill_counting(const Fill& fill) {
    generate(inputs_[0], fill.threads, [](std::size_t /*i*/) { return 0.0; });
    fill_tensor(inputs_[1], {.random = fill.stream(1).random, .threads = fill.threads});
    const bool has_signs = keys_ > 16 * width_;
    const Random signs = fill.stream(2).random;
    generate(inputs_[2], fill.threads, [&](std::size_t i) {
      if (i / width_ % keys_ % width_ != i % width_) return 0.0;
      return has_signs && signs.below(i, 2) == 0 ? -1.0 : 1.0;
    });
  }

  /// The last, the first, and then each side of a multiple of a power of two, where blocks and shares of keys end.
  static std::size_t needle_among(const std::vector<std::size_t>& keys, std::size_t turn, const Random& random) {
    if (turn % 8 < 2) return turn % 8 == 0 ? keys.back() : keys.front();
    const std::size_t block = std::size_t{8} << random.below(0, 7);
    const std::size_t edge = keys[random.below(1, keys.size())] / block * block;
    const auto after = std::ranges::lower_bound(keys, edge);
    return turn % 2 == 0 || after == keys.begin() ? *after : after[-1];
  }

  /// Keys are random signs. A query is one that it sees, at a size that gives a logit near 32, plus more of a hidden
  /// one.
  void fill_needles(const Fill& fill) {
    fill_tensor(inputs_[1], {.name = "signs", .random = fill.stream(1).random, .threads = fill.threads});
    fill_tensor(inputs_[2], {.random = fill.stream(2).random, .threads = fill.threads});
    const double size_of_query = std::clamp(32 / scale_ / static_cast<double>(depth_), -1e4, 1e4);
    for (std::size_t query = 0; query < inputs_[0].size() / depth_; ++query) {
      const std::vector<std::size_t> seen = visible_keys(query, true);
      const std::vector<std::size_t> hidden = visible_keys(query, false);
      const std::size_t turn = query / queries_ + query % queries_;
      const std::size_t needle = seen.empty() ? 0 : needle_among(seen, turn, fill.random.stream(query));
      // A mask that leaks does so next to the keys that it lets through.
      const auto next = std::ranges::upper_bound(hidden, needle);
      const bool takes_next = next != hidden.end() && (next == hidden.begin() || turn % 2 == 0);
      const auto key_at = [&](std::size_t key, std::size_t d) {
        return inputs_[1].get((query / queries_ / group() * keys_ + key) * depth_ + d);
      };
      for (std::size_t d = 0; d < depth_; ++d) {
        const double decoy = hidden.empty() ? 0 : key_at(takes_next ? *next : next[-1], d);
        inputs_[0].set(query * depth_ + d, size_of_query * (key_at(needle, d) + 1.5 * decoy));
      }
    }
  }

  void poison_unused_keys(HostTensor& cache) const {
    const auto row = static_cast<std::size_t>(cache.info().shape[3]);
    for (std::size_t head = 0; head < size(1, 0) * size(1, 1); ++head) {
      for (std::size_t i = length_of(head / size(1, 1)) * row; i < keys_ * row; ++i)
        cache.set(head * keys_ * row + i, NAN);
    }
  }

  Attention op_;
  std::vector<HostTensor>& inputs_;
  std::size_t queries_;
  std::size_t keys_;
  std::size_t depth_;
  std::size_t width_;
  double scale_;
};

Recipe attention() {
  return {.keys = param_specs<CacheKeys>(),
          .fills = {"counting", "needle", "out_of_range"},
          .inputs = attention_inputs,
          .type_keys = {{"keys", "kv_dtype"}, {"values", "kv_dtype"}},
          .describe_files = describe_attention_files,
          .fill = [](const Params& params, Fill fill,
                     std::vector<HostTensor>& inputs) { AttentionInputs(params, inputs).fill(std::move(fill)); },
          .probes =
              [](const Params& /*params*/, const Arithmetic& /*arithmetic*/) {
                return std::vector<Params>{{{"fill", std::string("counting")}},
                                           {{"fill", std::string("needle")}},
                                           {{"fill", std::string("uniform")}}};
              },
          .lose_a_term = [](const Params& params,
                            std::vector<HostTensor>& inputs) { AttentionInputs(params, inputs).lose_a_key(); }};
}

const Registration for_attention("attention", attention);

}  // namespace
}  // namespace opsweep::datasets
