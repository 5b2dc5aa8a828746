#pragma once

#include <opsweep/ops/bbox_transform.h>

#include "ops/definition.h"

namespace opsweep::ops {

/// The constants of the kernels, which work on boxes as they are stored and divide by `scale` last:
/// a narrow box far from the origin then keeps its width exactly. Pairs are for x and y.
/// `BoxTask` in bbox_transform.cl has the same layout.
struct BoxTask {
  explicit BoxTask(const Problem& problem);

  std::array<float, 2> shift_factor{};   ///< From a delta to a share of the box's size.
  std::array<float, 2> growth_factor{};  ///< From a delta to the binary logarithm of the growth.
  std::array<float, 2> limit{};          ///< The largest result.
  std::array<float, 2> share_factor{};   ///< From a corner to a share of that limit.
  float largest_growth = 0;
  float delta_offset = 0;
  float pixel = 0;       ///< What becomes 1 after the division.
  float correction = 0;  ///< A pixel with correct_coords, else 0.
  float out_factor = 0;
};

}  // namespace opsweep::ops
