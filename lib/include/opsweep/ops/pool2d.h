#pragma once

#include <opsweep/operation.h>

namespace opsweep {

enum class PoolFunction { max, average };

constexpr std::array<std::string_view, 2> choice_names(PoolFunction /*tag*/) { return {"max", "average"}; }

/// The maximum or the average of each window of NHWC images, channel by channel.
struct Pool2d {
  static constexpr std::string_view op_name = "pool2d";

  std::optional<PoolFunction> fn{};
  std::optional<std::array<int, 2>> window{};
  std::array<int, 2> stride{1, 1};
  std::array<int, 4> padding{};
  std::optional<std::array<float, 2>> clamp{};
  std::optional<Quantization> out_qinfo{};
  std::optional<bool> count_padding{};

  void describe(auto& table) {
    table("fn", fn, "The function");
    table("window", window, "HEIGHT:WIDTH of a window");
    table("stride", stride, "HEIGHT:WIDTH between windows");
    table("padding", padding, "TOP:BOTTOM:LEFT:RIGHT");
    table("clamp", clamp, "LOW:HIGH for the result, in real values; none by default");
    table("out_qinfo", out_qinfo, "SCALE:OFFSET of the output; by default the input's");
    table("count_padding", count_padding, "average only: padding counts as zeros; false by default");
  }
};

}  // namespace opsweep
