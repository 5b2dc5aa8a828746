#include "harness/cases/fills.h"

#include <algorithm>
#include <limits>

#include "harness/cases/block_fills.h"
#include "support/text.h"

namespace opsweep {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Each pattern gives the stored value of one element.
class Patterns {
 public:
  Patterns(const HostTensor& tensor, const Fill& fill)
      : type_(tensor.info().dtype),
        traits_(traits_of(type_)),
        float_(is_float(type_)),
        random_(fill.random),
        other_(fill.random.stream(1)) {
    const Shape& shape = tensor.info().shape;
    length_ = fill.line_length;
    if (length_ == 0) length_ = shape.empty() ? 1 : static_cast<std::size_t>(shape.back());
    stride_ = fill.line_stride;
    lines_ = tensor.size() / length_;
    terms_ = fill.terms;

    limits_ = {traits_.lowest, traits_.highest};
    range_ = limits_;
    if (float_ || type_ == DataType::s32) range_ = float_ ? Range{-4, 4} : Range{-0x1p20, 0x1p20};
    if (fill.range) range_ = {held(tensor.to_stored(fill.range->low)), held(tensor.to_stored(fill.range->high))};
    zero_ = held(tensor.to_stored(0));
  }

  [[nodiscard]] double uniform(std::size_t i) const { return draw(i, range_); }

  /// Below real 0 and below code 0, where the type has such values; else the lower half.
  [[nodiscard]] double negative(std::size_t i) const {
    const double ceiling = limits_.low < 0 ? std::min(zero_, 0.0) : zero_;
    if (float_) return draw(i, {-magnitude(), -magnitude() / 16});
    return draw(i, {range_.low, ceiling > range_.low ? ceiling - 1 : part(0.5)});
  }

  /// One sign, so that sums grow with every term. Codes lie at the end of their range, far from real 0.
  [[nodiscard]] double positive(std::size_t i) const {
    if (float_) return draw(i, {std::max(range_.low, magnitude() / 16), magnitude()});
    return draw(i, zero_ <= part(0.75) ? Range{part(0.9375), range_.high} : Range{range_.low, part(0.0625)});
  }

  /// Zeros, and about four values of either sign in each sum. None is small, so that each counts.
  [[nodiscard]] double sparse(std::size_t i) const {
    if (!is_sparse_term(i)) return zero_;
    const double above = range_.high - zero_;
    const double below = range_.low - zero_;
    const bool either_sign = above > 0 && below < 0;
    const bool up = either_sign ? other_.stream(1).bits(i) % 2 == 0 : above > 0;
    const double value = zero_ + (up ? above : below) * random_.real(i, 0.25, 1);
    return std::clamp(value, range_.low, range_.high);
  }

  /// One value, in the upper part of the range.
  [[nodiscard]] double constant(std::size_t /*i*/) const { return draw(0, {part(0.625), range_.high}); }

  /// Low values, and one at the top in each line.
  [[nodiscard]] double spike(std::size_t i) const {
    if (position(i) != marked_position(line(i))) return draw(i, {range_.low, part(0.5)});
    return float_ ? std::min(range_.high + 4 * (range_.high - range_.low), limits_.high) : range_.high;
  }

  /// High values, and one at the bottom in each line.
  [[nodiscard]] double dip(std::size_t i) const { return held(range_.low + range_.high - spike(i)); }

  /// Small differences on a large common value, whose sign changes from line to line.
  [[nodiscard]] double offset(std::size_t i) const {
    const bool high = line(i) % 2 == 0;
    // A narrow float must keep a few bits for the differences.
    if (float_) return held(uniform(i) + std::ldexp(high ? 1 : -1, std::min(traits_.precision - 4, 10)));
    const double width = std::min((range_.high - range_.low) / 16, 1024.0);
    return draw(i, high ? Range{range_.high - width, range_.high} : Range{range_.low, range_.low + width});
  }

  [[nodiscard]] double ties(std::size_t i) const { return part(static_cast<double>(random_.integer(i, 0, 3)) / 3); }

  /// The ends of the type and the values next to 0, among ordinary ones.
  [[nodiscard]] double extremes(std::size_t i) const {
    const double tiny = std::ldexp(1, traits_.min_exponent + 1 - traits_.precision);
    const double normal = std::ldexp(1, traits_.min_exponent);
    const std::array floats{limits_.low, limits_.high, 0.0, -0.0, tiny, -tiny, normal, -normal};
    const std::array codes{limits_.low,     limits_.high,     limits_.low, limits_.high,
                           limits_.low + 1, limits_.high - 1, zero_,       zero_ + 1};
    const std::size_t pick = other_.below(i, 10);
    return pick < codes.size() ? (float_ ? floats : codes).at(pick) : uniform(i);
  }

  /// Small and never 0, so that sums are exact and one lost element shows.
  [[nodiscard]] double integers(std::size_t i) const {
    const auto value = static_cast<double>(random_.integer(i, -3, 3));
    // The sum of a narrow float must stay small, or storing it would round a whole term away.
    const bool narrow = float_ && bits() < 32 && terms_ > std::size_t{1} << static_cast<unsigned>(traits_.precision);
    if (narrow) return signs(i);
    return zero_ + (value < 0 ? value : value + 1);
  }

  /// +-1, so that sums stay exact in a narrow accumulator.
  [[nodiscard]] double signs(std::size_t i) const { return zero_ + (other_.bits(i) % 2 == 0 ? 1 : -1); }

  /// Magnitudes spread evenly over many binades, of either sign.
  [[nodiscard]] double wide(std::size_t i) const {
    const int lowest = float_ ? std::max(traits_.min_exponent, -30) : 0;
    const int highest = float_ ? std::min(traits_.max_exponent - 1, 30) : bits() - 2;
    const double value = std::ldexp(random_.real(i, 1, 2), static_cast<int>(other_.integer(i, lowest, highest)));
    return zero_ + (other_.bits(i) % 2 == 0 ? value : -value);
  }

  /// Of each four lines, three have one NaN, +inf or -inf. Integer types have extremes.
  [[nodiscard]] double non_finite(std::size_t i) const {
    if (!float_) return extremes(i);
    const std::array specials{std::numeric_limits<double>::quiet_NaN(), infinity, -infinity};
    const std::size_t kind = (line(i) + other_.below(0, specials.size())) % 4;
    return kind < specials.size() && position(i) == marked_position(line(i) / 4) ? specials.at(kind) : uniform(i);
  }

  /// Counts through an 8- or 16-bit type by an odd step, so that any run as long as the type holds it all.
  /// An f32 takes every f16 value.
  [[nodiscard]] double every_code(std::size_t i) const {
    const std::size_t code = (i * 40503 + random_.bits(0)) % (1U << std::min(bits(), 16));
    if (!float_) return static_cast<double>(code) + std::max(limits_.low, -32768.0);
    const auto stored = static_cast<std::uint16_t>(code);
    return load_element(bits() > 16 ? DataType::f16 : type_, &stored, 0);
  }

 private:
  [[nodiscard]] int bits() const { return static_cast<int>(8 * traits_.block_bytes / traits_.block_elements); }
  [[nodiscard]] double held(double value) const { return std::clamp(value, limits_.low, limits_.high); }
  [[nodiscard]] double part(double share) const { return range_.low + share * (range_.high - range_.low); }
  [[nodiscard]] double magnitude() const { return std::max(std::abs(range_.low), std::abs(range_.high)); }
  [[nodiscard]] std::size_t position(std::size_t i) const { return i / stride_ % length_; }
  [[nodiscard]] std::size_t line(std::size_t i) const { return i / (stride_ * length_) * stride_ + i % stride_; }

  [[nodiscard]] double draw(std::size_t i, Range range) const {
    if (float_) return random_.real(i, range.low, range.high);
    return static_cast<double>(random_.integer(i, std::llrint(range.low), std::llrint(range.high)));
  }

  /// Every position from the last down, if there are lines enough. Else the last, the first, and then each side of
  /// the powers of two, where vectors, work-groups and blocks end.
  [[nodiscard]] std::size_t marked_position(std::size_t line) const {
    if (lines_ >= length_ || line == 0) return length_ - 1 - line % length_;
    if (line == 1) return 0;
    const std::size_t boundary = std::bit_floor(length_ - 1) >> std::min<std::size_t>(line / 2 - 1, 63);
    return boundary > 1 ? boundary - line % 2 : other_.below(line, length_);
  }

  /// Where a line is a sum, it has the marked position and three evenly spaced ones, which move on by one from line
  /// to line until they have been everywhere.
  [[nodiscard]] bool is_sparse_term(std::size_t i) const {
    const bool last = position(i) + 1 == length_;
    if (terms_ != 0 && terms_ != length_) return other_.below(i, terms_) < 4 || (last && line(i) + 1 >= lines_);
    return position(i) == marked_position(line(i)) || (position(i) + line(i) + 1) % ((length_ + 2) / 3) == 0;
  }

  DataType type_;
  const TypeTraits& traits_;
  bool float_;
  Random random_;
  Random other_;
  std::size_t length_;
  std::size_t stride_;
  std::size_t lines_;
  std::size_t terms_;
  Range limits_{};
  Range range_{};
  double zero_;
};

template <class Stored>
void set_all(HostTensor& tensor, int threads, const Stored& stored) {
  const std::size_t count = tensor.size();
  // Elements of one block share bytes, and so must not go to two threads.
  const std::size_t block = traits_of(tensor.info().dtype).block_elements;
#pragma omp parallel for num_threads(threads) if (threads > 1 && count >= 1U << 18U)
  for (std::size_t first = 0; first < count; first += block) {
    for (std::size_t i = first; i < first + block; ++i) tensor.set(i, stored(i));
  }
}

struct NamedPattern {
  std::string_view name;
  double (Patterns::*stored)(std::size_t) const;
};

constexpr std::array<NamedPattern, 15> patterns{{{"uniform", &Patterns::uniform},
                                                 {"negative", &Patterns::negative},
                                                 {"constant", &Patterns::constant},
                                                 {"spike", &Patterns::spike},
                                                 {"dip", &Patterns::dip},
                                                 {"offset", &Patterns::offset},
                                                 {"ties", &Patterns::ties},
                                                 {"extremes", &Patterns::extremes},
                                                 {"integers", &Patterns::integers},
                                                 {"wide", &Patterns::wide},
                                                 {"non_finite", &Patterns::non_finite},
                                                 {"every_code", &Patterns::every_code},
                                                 {"positive", &Patterns::positive},
                                                 {"sparse", &Patterns::sparse},
                                                 {"signs", &Patterns::signs}}};

}  // namespace

Fill Fill::stream(std::uint64_t number) const {
  Fill other = *this;
  other.random = random.stream(number + 16);  // The patterns use the low streams themselves.
  return other;
}

const std::vector<std::string>& common_fills() {
  static const std::vector<std::string> names = names_of(patterns);
  return names;
}

void fill_tensor(HostTensor& tensor, const Fill& fill) {
  if (is_block_format(tensor.info().dtype)) {
    fill_blocks(tensor, fill);
    return;
  }
  const Patterns all(tensor, fill);
  const auto* pattern = std::ranges::find(patterns, fill.name, &NamedPattern::name);
  const auto stored = patterns.at(static_cast<std::size_t>(pattern - patterns.begin())).stored;
  set_all(tensor, fill.threads, [&](std::size_t i) { return (all.*stored)(i); });
}

void add_outlying_channels(HostTensor& tensor, std::size_t line_length, const Fill& fill) {
  if (!is_float(tensor.info().dtype)) return;
  const Random random = fill.random.stream(2);
  set_all(tensor, fill.threads, [&](std::size_t i) {
    const std::size_t channel = i % line_length;
    return tensor.get(i) * (channel + 1 == line_length || random.below(channel, 64) == 0 ? 128 : 1);
  });
}

void generate(HostTensor& tensor, int threads, const std::function<double(std::size_t)>& stored) {
  set_all(tensor, threads, stored);
}

}  // namespace opsweep
