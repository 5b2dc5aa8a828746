// Kernel choices that were measured on a device, as `opsweep tune` saves them.
#pragma once

#include <opsweep/backend.h>

#include <map>

namespace opsweep {

struct TunedChoice {
  std::string variant{};
  std::size_t group_size = 0;
  bool operator==(const TunedChoice&) const = default;
};

class OPSWEEP_API Tuning {
 public:
  /// Throws InvalidArgument, naming the file and the line.
  static Tuning load(const std::string& file);

  /// The text of a tuning file.
  [[nodiscard]] std::string text() const;

  void set(const BackendInfo& backend, const Operation& operation, const std::vector<TensorInfo>& inputs,
           TunedChoice choice);
  [[nodiscard]] std::optional<TunedChoice> find(const BackendInfo& backend, const Operation& operation,
                                                const std::vector<TensorInfo>& inputs) const;

 private:
  std::map<std::string, std::map<std::string, TunedChoice>> devices_;
};

}  // namespace opsweep
