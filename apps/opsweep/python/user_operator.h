// Makes a Python file's @opsweep.operator an operator like any other, with keys, a recipe and a dataset.
#pragma once

#include "python/python_file.h"

namespace opsweep {

/// `description` is that of `Operator.describe` in the package. Throws UsageError.
void register_user_operator(const PythonFile& file, const nlohmann::ordered_json& description);

/// For Result::bound: "estimated" or "given" for such an operator, and otherwise empty.
std::string kind_of_bound(const std::string& op);

/// The file that brought such an operator, and otherwise empty.
std::string file_of_operator(const std::string& op);

}  // namespace opsweep
