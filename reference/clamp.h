#pragma once

#include <array>
#include <optional>

#include "reference/emitter.h"

namespace opsweep::reference {

/// The parameter `clamp`. It keeps a NaN.
class RealClamp {
 public:
  explicit RealClamp(const std::optional<std::array<float, 2>>& bounds)
      : bounds_(bounds.value_or(std::array{-HUGE_VALF, HUGE_VALF})) {}

  double operator()(double r) const { return std::clamp<double>(r, bounds_[0], bounds_[1]); }

  /// An error that the clamp takes away is not granted.
  void emit(Emitter& out, std::size_t index, double r, double error) const {
    const double held = (*this)(r);
    const double reach = std::isfinite(r) ? std::max((*this)(r + error) - held, held - (*this)(r - error)) : 0;
    out.real(index, held, reach);
  }

 private:
  std::array<float, 2> bounds_;
};

}  // namespace opsweep::reference
