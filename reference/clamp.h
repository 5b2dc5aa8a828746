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

  /// How far the clamped result may be from the clamped r. An error that the clamp takes away is not granted.
  [[nodiscard]] double reach(double r, double error) const {
    const double held = (*this)(r);
    return std::isfinite(r) ? std::max((*this)(r + error) - held, held - (*this)(r - error)) : 0;
  }

  void emit(Emitter& out, std::size_t index, double r, double error) const {
    out.real(index, (*this)(r), reach(r, error));
  }

 private:
  std::array<float, 2> bounds_;
};

}  // namespace opsweep::reference
