// attention: which keys each query sees. attention_row.h has the arithmetic.
#include "reference/attention_row.h"
#include "reference/job.h"

namespace opsweep::reference {
namespace {

std::vector<float> floats_of(const Input& input, std::size_t first, std::size_t count) {
  std::vector<float> floats(count);
  for (std::size_t i = 0; i < count; ++i) floats[i] = static_cast<float>(input.real(first + i));
  return floats;
}

class AttentionReference {
 public:
  explicit AttentionReference(const Job& job) : job_(job), op_(job.problem().operation.as<Attention>()) {
    if (!op_.mask) return;
    const Shape& shape = job.problem().inputs[3].shape;
    const Strides strides = dense_strides(shape);
    for (std::size_t d = 0; d < shape.size(); ++d) {
      if (shape[d] > 1) mask_strides_.at(4 - shape.size() + d) = static_cast<std::size_t>(strides[d]);
    }
  }

  void run() const {
    // So many queries share one conversion of their keys and values.
    constexpr std::size_t together = 128;
    const std::size_t rows = size(0, 1) / size(1, 1) * size(0, 2);
    const std::size_t tasks_per_head = (rows + together - 1) / together;
    job_.for_each(size(1, 0) * size(1, 1) * tasks_per_head, [&](std::size_t task, Emitter& out) {
      const std::size_t key_head = task / tasks_per_head;
      const std::size_t first = task % tasks_per_head * together;
      const std::int64_t given =
          op_.lengths ? job_.input(op_.mask ? 4 : 3).code(key_head / size(1, 1)) : signed_size(1, 2);
      const std::int64_t length = std::clamp<std::int64_t>(given, 0, signed_size(1, 2));
      const CacheHead cache = cache_head(key_head, static_cast<std::size_t>(length));
      AttentionRow row(op_, cache, narrowest_format(), job_.model());
      for (std::size_t r = first; r < std::min(first + together, rows); ++r)
        emit_query(key_head * rows + r, length, length == given || job_.model().judges_special(), row, out);
    });
  }

 private:
  [[nodiscard]] std::int64_t signed_size(std::size_t input, std::size_t d) const {
    return job_.problem().inputs[input].shape[d];
  }
  [[nodiscard]] std::size_t size(std::size_t input, std::size_t d) const {
    return static_cast<std::size_t>(signed_size(input, d));
  }

  [[nodiscard]] FloatFormat narrowest_format() const {
    const TypeTraits& a = traits_of(job_.problem().inputs[0].dtype);
    const TypeTraits& b = traits_of(job_.problem().inputs[1].dtype);
    return {std::ldexp(1, -std::min(a.precision, b.precision)), std::ldexp(1, std::max(a.min_exponent, b.min_exponent)),
            std::min(a.highest, b.highest)};
  }

  [[nodiscard]] CacheHead cache_head(std::size_t head, std::size_t length) const {
    CacheHead cache{size(1, 3), size(2, 3)};
    cache.keys = floats_of(job_.input(1), head * size(1, 2) * cache.depth, length * cache.depth);
    cache.values = floats_of(job_.input(2), head * size(1, 2) * cache.value_depth, length * cache.value_depth);
    cache.finite = Factors(cache.values).finite;
    for (std::size_t key = 0; key < length; ++key) {
      cache.key_factors.push_back(
          weights_as_declared({&cache.keys[key * cache.depth], cache.depth}, job_.model().arithmetic));
      cache.finite = cache.finite && cache.key_factors.back().finite;
    }
    return cache;
  }

  /// `index` counts through the queries of all batches and heads.
  void emit_query(std::size_t index, std::int64_t length, bool judged, AttentionRow& row, Emitter& out) const {
    const std::size_t i = index % size(0, 2);
    const std::size_t head = index / size(0, 2);
    const std::size_t mask_start =
        head / size(0, 1) * mask_strides_[0] + head % size(0, 1) * mask_strides_[1] + i * mask_strides_[2];
    const std::int64_t position =
        static_cast<std::int64_t>(i) + (op_.causal == Causal::first ? 0 : length - signed_size(0, 2));
    const std::vector<float> query = floats_of(job_.input(0), index * size(0, 3), size(0, 3));
    row.start(query);
    for (std::int64_t j = 0; j < length; ++j) {
      if ((op_.causal != Causal::none && j > position) || (op_.window > 0 && j <= position - op_.window)) continue;
      const auto key = static_cast<std::size_t>(j);
      const double mask = op_.mask ? job_.input(3).real(mask_start + key * mask_strides_[3]) : 0;
      if (mask != -HUGE_VAL) row.see(key, mask);
    }
    std::size_t place = index * size(2, 3);
    for (const Bounded& result : row.finish()) {
      if (judged && std::isfinite(result.error)) {
        out.real(place++, result.value, result.error);
      } else {
        out.unjudged(place++, result.value);
      }
    }
  }

  const Job& job_;
  Attention op_;
  std::array<std::size_t, 4> mask_strides_{};
};

}  // namespace

void attention(const Job& job) { AttentionReference(job).run(); }

}  // namespace opsweep::reference
