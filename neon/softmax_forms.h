// The arithmetic of the three forms of softmax, lane by lane. Part of softmax.cpp, whose loops call:
//   term(x, peak)                what is kept of each element
//   weight(term)                 what it adds to the line's total
//   factor(total)                what the line's elements share
//   result(term, total, factor)  the output, as T stores it

/// A real result as T holds it. `steps` is already in units of the output's scale.
template <class T>
HWY_INLINE VectorOf<T> as_stored(Floats steps) {
  if constexpr (std::is_integral_v<T>) {
    return round_to_int(steps);
  } else {
    return steps;
  }
}

/// exp(-gain d), for the distance d of a code below its line's peak.
class CodeDecay {
 public:
  explicit CodeDecay(double gain) : rate_(-finite_float(gain * std::numbers::log2e)) {
    // Smaller factors change no code, and their products would be subnormal, which is slow.
    const auto factor = [&](double d) { return gain * d > 40 ? 0 : static_cast<float>(std::exp(-gain * d)); };
    for (size_t digit = 0; digit < 16; ++digit) {
      ones_[digit] = factor(static_cast<double>(digit));
      sixteens_[digit] = factor(16.0 * static_cast<double>(digit));
    }
  }

  HWY_INLINE Floats operator()(Ints distance) const {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
    // A vector holds the factor of every hexadecimal digit.
    return pick_lanes(load(ones_.data()), distance) * pick_lanes(load(sixteens_.data()), hn::ShiftRight<4>(distance));
#else
    return exp2(to_float(distance) * splat(rate_));
#endif
  }

 private:
  [[maybe_unused]] float rate_;
  std::array<float, 16> ones_{};
  std::array<float, 16> sixteens_{};
};

template <class T>
class PlainForm {
 public:
  using Term = float;

  PlainForm(const ops::SoftmaxTask& task, const Quantization& /*out*/)
      : gain_(finite_float(task.gain * std::numbers::log2e)), decay_(task.gain) {}

  [[nodiscard]] HWY_INLINE Floats term(Floats x, Floats peak) const { return exp2((x - peak) * splat(gain_)); }
  [[nodiscard]] HWY_INLINE Floats term(Ints x, Ints peak) const { return decay_(peak - x); }
  static HWY_INLINE Floats weight(Floats term) { return term; }
  static HWY_INLINE Floats factor(Floats total) { return splat(std::is_integral_v<T> ? 256.0F : 1.0F) / total; }

  static HWY_INLINE VectorOf<T> result(Floats term, Floats /*total*/, Floats factor) {
    return as_stored<T>(std::is_same_v<T, int8_t> ? hn::MulAdd(term, factor, splat(-128.0F)) : term * factor);
  }

 private:
  float gain_;
  CodeDecay decay_;
};

template <class T>
class LogarithmForm {
 public:
  using Term = float;

  LogarithmForm(const ops::SoftmaxTask& task, const Quantization& out)
      : gain_(finite_float(task.gain / (codes ? out.scale : 1))),
        steps_(1 / out.scale),
        offset_(static_cast<float>(out.offset)),
        decay_(task.gain) {}

  [[nodiscard]] HWY_INLINE Floats term(Floats x, Floats peak) const { return (x - peak) * splat(gain_); }
  /// A code's term has the bits of its distance.
  static HWY_INLINE Floats term(Ints x, Ints peak) { return hn::BitCast(df, peak - x); }

  [[nodiscard]] HWY_INLINE Floats weight(Floats z) const {
    return codes ? decay_(hn::BitCast(di, z)) : exp2(z * splat(std::numbers::log2e_v<float>));
  }

  [[nodiscard]] HWY_INLINE Floats factor(Floats total) const {
    return hn::NegMulAdd(log(total), splat(steps_), splat(offset_));
  }

  [[nodiscard]] HWY_INLINE VectorOf<T> result(Floats z, Floats /*total*/, Floats factor) const {
    return as_stored<T>(codes ? hn::NegMulAdd(to_float(hn::BitCast(di, z)), splat(gain_), factor) : z + factor);
  }

 private:
  static constexpr bool codes = std::is_integral_v<T>;

  float gain_;  ///< In steps of the output.
  float steps_;
  float offset_;
  CodeDecay decay_;
};

template <class T>
class FixedPointForm {
 public:
  using Term = int32_t;

  FixedPointForm(const ops::SoftmaxTask& task, const Quantization& /*out*/) {
    std::ranges::copy(task.exp_table(), table_.begin());
  }

  [[nodiscard]] HWY_INLINE Ints term(Ints x, Ints peak) const {
    // The mask keeps a spare lane, which may lie above the peak, inside the table.
    return hn::GatherIndex(di, table_.data(), (peak - x) & splat(255));
  }

  static HWY_INLINE Ints weight(Ints e) { return hn::ShiftRight<1>(hn::ShiftRight<11>(e) + splat(1)); }

  /// gemmlowp's one_over_one_plus_x_for_x_in_0_1 of the total's significand: three Newton steps in Q2.29.
  static HWY_INLINE Ints factor(Ints total) {
    constexpr int32_t intercept = 1515870810;  // 48/17
    constexpr int32_t slope = -1010580540;     // -32/17
    const Ints half_divisor = total << (splat(30) - floor_log2(total));
    Ints estimate = splat(intercept) + high_multiply(half_divisor, splat(slope));
    for (int step = 0; step < 3; ++step) {
      estimate += hn::ShiftLeft<2>(high_multiply(estimate, splat(1 << 29) - high_multiply(half_divisor, estimate)));
    }
    return hn::IfThenElse(estimate > splat(INT32_MAX / 2), splat(INT32_MAX), estimate + estimate);
  }

  static HWY_INLINE Ints result(Ints e, Ints total, Ints reciprocal) {
    // The shift reaches 32, so the last bit is shifted out, with its rounding, in a step of its own.
    const Ints doubled = high_multiply(reciprocal, e) >> (floor_log2(total) + splat(3));
    return hn::ShiftRight<1>(doubled + splat(1)) + splat(int32_t{std::numeric_limits<T>::min()});
  }

 private:
  /// For totals of 2^19 to 2^28. Without their last four bits they convert exactly.
  static HWY_INLINE Ints floor_log2(Ints total) {
    const Floats exact = to_float(hn::Max(hn::ShiftRight<4>(total), splat(1)));
    return hn::ShiftRight<23>(hn::BitCast(di, exact)) - splat(127 - 4);
  }

  std::array<int32_t, 257> table_{};
};
