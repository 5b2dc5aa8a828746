// What pool2d does with a vector of channels: `none` is the total of no taps, `one` of one, `add` takes another, and
// `result` gives what is stored. Part of pool2d.cpp.
// The forms are aggregates, since GCC compiles an inherited constructor without the target's instructions.

/// This many 8-bit codes sum within 16 bits, and as many floats within 7.7e-6.
inline constexpr size_t longest_plain_sum = 128;

template <class T>
class FloatPool {
 public:
  using Tag = Narrow<LaneOf<T>>;
  using Stored = hn::Vec<Tag>;
  static constexpr bool has_small_windows = true;
  static constexpr bool sums = true;

  HWY_INLINE FloatPool(const ops::PoolScaling& scaling, size_t terms)
      : share_(splat(1.0F / static_cast<float>(terms))), low_(splat(scaling.low)), high_(splat(scaling.high)) {}

  static HWY_INLINE Floats one(Stored v) { return widen<T>(v); }

 protected:
  [[nodiscard]] HWY_INLINE Stored clamped(Floats v) const { return narrow<T>(at_most(at_least(v, low_), high_)); }
  [[nodiscard]] HWY_INLINE Stored mean(Floats sum) const { return clamped(sum * share_); }

 private:
  Floats share_;
  Floats low_;
  Floats high_;
};

template <class T, class Base = FloatPool<T>>
struct FloatMax : Base {
  using Total = Floats;
  static constexpr bool sums = false;
  static HWY_INLINE Total none() { return splat(-HUGE_VALF); }
  static HWY_INLINE Total add(Total total, typename Base::Stored v) { return max_or_nan(total, widen<T>(v)); }
  [[nodiscard]] HWY_INLINE auto result(Total total) const { return Base::clamped(total); }
};

template <class T, class Base = FloatPool<T>>
struct FloatMean : Base {
  using Total = Floats;
  static HWY_INLINE Total none() { return hn::Zero(df); }
  static HWY_INLINE Total add(Total total, typename Base::Stored v) { return total + widen<T>(v); }
  [[nodiscard]] HWY_INLINE auto result(Total total) const { return Base::mean(total); }
};

/// Kahan's sum. After an infinity the correction would be NaN, and is dropped.
template <class T, class Base = FloatPool<T>>
struct CompensatedMean : Base {
  struct Total {
    Floats sum, excess;
  };
  static constexpr bool has_small_windows = false;
  static HWY_INLINE Total none() { return {hn::Zero(df), hn::Zero(df)}; }
  static HWY_INLINE Total one(typename Base::Stored v) { return add(none(), v); }
  static HWY_INLINE Total add(Total total, typename Base::Stored v) {
    const Floats term = widen<T>(v) - total.excess;
    const Floats sum = total.sum + term;
    const Floats excess = (sum - total.sum) - term;
    return {sum, hn::IfThenZeroElse(hn::IsNaN(excess), excess)};
  }
  [[nodiscard]] HWY_INLINE auto result(Total total) const { return Base::mean(total.sum); }
};

/// Each half of a vector, in lanes of `Wide`.
template <class Wide>
struct Halves {
  hn::Vec<hn::ScalableTag<Wide>> lower, upper;

  template <class V>
  static HWY_INLINE Halves of(V v) {
    const hn::Half<hn::DFromV<V>> half;
    const hn::ScalableTag<Wide> d;
    return {hn::PromoteTo(d, hn::LowerHalf(half, v)), hn::PromoteTo(d, hn::UpperHalf(half, v))};
  }
};

HWY_INLINE Four<Ints> quarters(Halves<int16_t> v) {
  const auto lower = Halves<int32_t>::of(v.lower);
  const auto upper = Halves<int32_t>::of(v.upper);
  return {lower.lower, lower.upper, upper.lower, upper.upper};
}

template <class Code>
class CodePool {
 public:
  using Tag = hn::ScalableTag<Code>;
  using Stored = hn::Vec<Tag>;
  static constexpr bool has_small_windows = true;
  static constexpr bool sums = true;

  HWY_INLINE CodePool(const ops::PoolScaling& scaling, size_t terms)
      : zeros_(splat(scaling.zero * static_cast<int32_t>(terms))),
        factor_(splat(scaling.factor / static_cast<float>(terms))),
        offset_(splat(scaling.offset)),
        low_(static_cast<int32_t>(scaling.low)),
        high_(static_cast<int32_t>(scaling.high)),
        keeps_codes_(scaling.keeps_codes != 0) {}

 protected:
  [[nodiscard]] bool keeps_codes() const { return keeps_codes_; }
  [[nodiscard]] HWY_INLINE Stored mean(const Four<Ints>& sums) const {
    const auto scale = [&](Ints sum) OPSWEEP_INLINE {
      return round_to_byte(hn::MulAdd(to_float(sum - zeros_), factor_, offset_));
    };
    return hn::BitCast(Tag(), narrow_between<Code>(apply_to_each(scale, sums), low_, high_));
  }

 private:
  Ints zeros_;
  Floats factor_;
  Floats offset_;
  int32_t low_;
  int32_t high_;
  bool keeps_codes_;
};

template <class Code, class Base = CodePool<Code>>
struct CodeMax : Base {
  using Total = typename Base::Stored;
  static constexpr bool sums = false;
  static HWY_INLINE Total none() { return hn::Set(typename Base::Tag(), std::numeric_limits<Code>::min()); }
  static HWY_INLINE Total one(Total v) { return v; }
  static HWY_INLINE Total add(Total total, Total v) { return hn::Max(total, v); }
  [[nodiscard]] HWY_INLINE Total result(Total total) const {
    return Base::keeps_codes() ? total : Base::mean(quarters(Halves<int16_t>::of(total)));
  }
};

template <class Code, class Base = CodePool<Code>>
struct CodeMean : Base {
  using Total = Halves<int16_t>;
  static HWY_INLINE Total none() { return one(hn::Zero(typename Base::Tag())); }
  static HWY_INLINE Total one(typename Base::Stored v) { return Total::of(v); }
  static HWY_INLINE Total add(Total total, typename Base::Stored v) {
    const Total terms = one(v);
    return {total.lower + terms.lower, total.upper + terms.upper};
  }
  [[nodiscard]] HWY_INLINE auto result(Total total) const { return Base::mean(quarters(total)); }
};

template <class Code, class Base = CodePool<Code>>
struct WideCodeMean : Base {
  using Total = Four<Ints>;
  static constexpr bool has_small_windows = false;
  static HWY_INLINE Total none() { return one(hn::Zero(typename Base::Tag())); }
  static HWY_INLINE Total one(typename Base::Stored v) { return quarters(Halves<int16_t>::of(v)); }
  static HWY_INLINE Total add(const Total& total, typename Base::Stored v) {
    return apply_to_each([](Ints a, Ints b) OPSWEEP_INLINE { return a + b; }, total, one(v));
  }
  [[nodiscard]] HWY_INLINE auto result(const Total& total) const { return Base::mean(total); }
};
