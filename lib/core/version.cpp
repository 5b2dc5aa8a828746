#include <opsweep/operation.h>

namespace opsweep {

std::string_view version() { return OPSWEEP_VERSION; }

}  // namespace opsweep
