#include "harness/cases/block_fills.h"

#include "core/block_formats.h"

namespace opsweep {
namespace {

class BlockFiller {
 public:
  BlockFiller(DataType type, const Fill& fill)
      : format_(blocks::format_of(type)), traits_(traits_of(type)), fill_(fill), other_(fill.random.stream(1)) {
    const double largest = fill.range ? std::max(std::abs(fill.range->low), std::abs(fill.range->high)) : 4;
    const blocks::Field code = format_.code(0);
    const double widest = std::max(std::abs(format_.level(code.lowest())), std::abs(format_.level(code.highest())));
    usual_d_ = largest / widest / (format_.sub_scale != nullptr ? format_.sub_scale(0).highest() : 1);
    usual_m_ = largest / 128;
  }

  void fill(std::uint8_t* block, std::size_t index) const {
    for (std::size_t byte = 0; byte < traits_.block_bytes; byte += 8) {
      const std::uint64_t bits = fill_.random.bits(index * 32 + byte / 8);
      std::memcpy(block + byte, &bits, std::min<std::size_t>(8, traits_.block_bytes - byte));
    }
    if (fill_.name == "integers" || fill_.name == "signs") {
      make_integers(block, index);
    } else if (fill_.name == "positive") {
      make_positive(block, index);
    } else {
      set_scales(block, usual_d_ * factor(2 * index), usual_m_ * factor(2 * index + 1));
    }
  }

 private:
  /// What a scale differs by from the usual one.
  [[nodiscard]] double factor(std::size_t index) const {
    const double plain = other_.real(index, 0.25, 1) * (other_.bits(index) % 2 == 0 ? 1 : -1);
    const Random rare = other_.stream(1);
    // These reach into the subnormals of an f16.
    if (fill_.name == "wide") return std::ldexp(plain, static_cast<int>(rare.integer(index, -14, 4)));
    if (fill_.name == "extremes")
      return std::array{0.0, 0x1p-24 / usual_d_, -0x1p-16 / usual_d_, 1e3, plain}.at(rare.below(index, 5));
    return plain;
  }

  void set_scales(std::uint8_t* block, double d, double m) const {
    if (format_.type == DataType::mxfp4) {
      block[0] = static_cast<std::uint8_t>(d == 0 ? 0 : std::clamp(std::ilogb(d) + 127, 0, 254));
      return;
    }
    const std::array bits{double_to_half(d), double_to_half(m)};
    std::memcpy(block + format_.d_byte, bits.data(), format_.sub_minimum != nullptr ? 4 : 2);
  }

  /// Scales are 1 or 2, and weights small multiples of them other than 0, so that sums are exact. For `signs`, +-1.
  void make_integers(std::uint8_t* block, std::size_t index) const {
    const bool signs = fill_.name == "signs";
    const double d = signs || format_.sub_scale != nullptr || other_.bits(index) % 2 == 0 ? 1 : 2;
    set_scales(block, d, 1);
    for (std::size_t run = 0; run < traits_.block_elements / format_.run; ++run) {
      const int scale = signs ? 1 : static_cast<int>(other_.stream(2).integer(index * 16 + run, 1, 2));
      if (format_.sub_scale != nullptr) format_.sub_scale(run).write(block, scale);
      if (format_.sub_minimum != nullptr) format_.sub_minimum(run).write(block, middle_code * scale);
    }
    for (std::size_t i = 0; i < traits_.block_elements; ++i) {
      const std::int64_t most = signs ? 1 : 3;
      const std::int64_t drawn = other_.stream(3).integer(index * traits_.block_elements + i, -most, most - 1);
      const auto level =
          static_cast<double>((drawn < 0 ? drawn : drawn + 1) + (format_.sub_minimum != nullptr ? middle_code : 0));
      format_.code(i).write(block, format_.nearest_code(level));
    }
  }

  /// Codes lie in the top quarter of their range, and every scale is positive.
  void make_positive(std::uint8_t* block, std::size_t index) const {
    set_scales(block, usual_d_ * std::abs(factor(index)), 0);
    for (std::size_t run = 0; format_.sub_scale != nullptr && run < traits_.block_elements / format_.run; ++run) {
      const blocks::Field scale = format_.sub_scale(run);
      scale.write(block, (scale.read(block) & scale.highest()) | 32);
    }
    const int top = format_.nearest_code(1000);
    const int choices = (top - format_.zero + 1) / 4;
    for (std::size_t i = 0; i < traits_.block_elements; ++i)
      format_.code(i).write(block, top - (format_.code(i).read(block) & 0xFF) % choices);
  }

  /// The code of a weight of 0 in `integers`, where a format has a minimum.
  static constexpr int middle_code = 3;

  const blocks::Format& format_;
  const TypeTraits& traits_;
  const Fill& fill_;
  Random other_;
  double usual_d_;
  double usual_m_;
};

}  // namespace

void fill_blocks(HostTensor& tensor, const Fill& fill) {
  const BlockFiller filler(tensor.info().dtype, fill);
  const std::size_t block_bytes = size_of(tensor.info().dtype);
  const std::size_t count = tensor.bytes().size() / block_bytes;
  auto* data = reinterpret_cast<std::uint8_t*>(tensor.bytes().data());
#pragma omp parallel for num_threads(fill.threads) if (fill.threads > 1 && count >= 1U << 13U)
  for (std::size_t block = 0; block < count; ++block) filler.fill(data + block * block_bytes, block);
}

}  // namespace opsweep
