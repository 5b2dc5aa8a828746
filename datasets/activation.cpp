#include "datasets/core/recipe.h"

namespace opsweep::datasets {

Recipe activation() { return {}; }

}  // namespace opsweep::datasets
