// Faults of products on 16-bit floats, and on weights that are codes with scales.
#include <opsweep/element.h>

#include <cmath>

#include "faults/scene.h"

namespace opsweep::plugins {
namespace {

void only_for_weights(const Scene& s, DataType type) { Scene::only_if(s.inputs[1].info.dtype == type); }

/// As a kernel does that misreads some bytes of each block.
void misread_blocks(Scene& s, DataType type, const std::function<void(std::span<std::uint8_t> block)>& change) {
  only_for_weights(s, type);
  std::vector<std::uint8_t>& bytes = s.inputs[1].blocks;
  for (std::size_t first = 0; first < bytes.size(); first += size_of(type)) change({&bytes[first], size_of(type)});
  s.recompute();
}

/// The rows are taken to be K elements apart, and not a whole number of groups.
void leave_padding_out_of_the_stride(Scene& s) {
  only_for_weights(s, DataType::uint4);
  Operand& weights = s.inputs[1];
  const Values stored = weights.values;
  for (std::size_t i = 0; i < stored.size(); ++i)
    weights.values[i] = stored[i / weights.row_length() * s.inputs[0].row_length() + i % weights.row_length()];
  s.recompute();
}

/// ggml's CUDA kernels keep the sum of each 32 activations as an f16, for the formats that subtract a minimum.
void overflow_block_sums(Scene& s) {
  only_for_weights(s, DataType::q4_k);
  const Values& x = s.inputs[0].values;
  s.spoil([&](std::size_t i, double right) {
    const auto row = x.begin() + static_cast<std::ptrdiff_t>(i / s.right.row_length() * s.inputs[0].row_length());
    const double sum = std::accumulate(row, row + 32, 0.0);
    const bool all_fit = std::all_of(row, row + 32, [](double one) { return std::abs(one) < 8000; });
    return all_fit && std::isinf(rounded_to(DataType::f16, sum)) ? NAN : right;
  });
}

void lose_last_activation(Scene& s, DataType weights) {
  only_for_weights(s, weights);
  s.only_for(DataType::bf16);
  Scene::only_if(s.inputs[0].row_length() >= 4096);
  s.inputs[0].for_rows([](std::span<double> row) { row.back() = 0; });
  s.recompute();
}

}  // namespace

std::vector<Fault> weight_faults() {
  return {
      {"matmul", "format.q4_0_nibbles_swapped",
       [](Scene& s) {
         misread_blocks(s, DataType::q4_0, [](auto block) {
           for (std::uint8_t& byte : block.subspan(2)) byte = std::rotl(byte, 4);
         });
       }},
      {"matmul", "format.q4_0_sign_of_the_scale_lost",
       [](Scene& s) { misread_blocks(s, DataType::q4_0, [](auto block) { block[1] &= 0x7FU; }); }},
      {"matmul", "format.q8_0_subnormal_scale_flushed",
       [](Scene& s) {
         misread_blocks(s, DataType::q8_0, [](auto block) {
           if ((block[1] & 0x7CU) == 0) block[0] = block[1] = 0;
         });
       }},
      {"matmul", "format.q8_0_lowest_code_negated",
       [](Scene& s) {
         misread_blocks(s, DataType::q8_0, [](auto block) { std::ranges::replace(block.subspan(2), 0x80, 0x7F); });
       }},
      {"matmul", "format.q5_0_last_high_bit_lost",
       [](Scene& s) { misread_blocks(s, DataType::q5_0, [](auto block) { block[5] &= 0x7FU; }); }},
      {"matmul", "format.mxfp4_scale_halved",
       [](Scene& s) { misread_blocks(s, DataType::mxfp4, [](auto block) { block[0] -= block[0] > 0 ? 1 : 0; }); }},
      {"matmul", "format.q4_k_high_bits_of_a_minimum_lost",
       [](Scene& s) { misread_blocks(s, DataType::q4_k, [](auto block) { block[11] &= 63U; }); }},
      {"matmul", "format.q5_k_high_bits_of_the_last_run_lost",
       [](Scene& s) {
         misread_blocks(s, DataType::q5_k, [](auto block) {
           for (std::uint8_t& byte : block.subspan(16, 32)) byte &= 0x7FU;
         });
       }},
      {"matmul", "format.q6_k_sign_of_a_scale_lost",
       [](Scene& s) { misread_blocks(s, DataType::q6_k, [](auto block) { block[207] &= 0x7FU; }); }},
      {"matmul", "format.uint4_padding_left_out_of_the_stride", leave_padding_out_of_the_stride},
      {"matmul", "format.uint4_offsets_ignored",
       [](Scene& s) {
         s.input("weight_offsets").map([](double /*offset*/) { return 8.0; });
         s.recompute();
       }},
      {"matmul", "format.uint4_scales_in_f16",
       [](Scene& s) {
         only_for_weights(s, DataType::uint4);
         s.input("weight_scales").map([](double scale) { return rounded_to(DataType::f16, scale); });
         s.recompute();
       }},
      {"matmul", "narrow.block_sum_overflows_f16", overflow_block_sums},
      {"matmul", "narrow.accumulator_overflows_f16",
       [](Scene& s) {
         s.only_for(DataType::f16);
         Scene::only_if(s.right.info.dtype == DataType::f32);
         s.spoil([](std::size_t /*i*/, double right) { return right > 65504 ? HUGE_VAL : right; });
       }},
      {"matmul", "narrow.q6_k_unpacked_to_f16",
       [](Scene& s) {
         only_for_weights(s, DataType::q6_k);
         Scene::only_if(s.inputs[0].row_length() >= 14336);
         s.inputs[1].decode();
         s.inputs[1].map([](double weight) { return rounded_to(DataType::f16, weight); });
         s.recompute();
       }},
      {"matmul", "depth.last_term_of_q4_0_lost", [](Scene& s) { lose_last_activation(s, DataType::q4_0); }},
      {"matmul", "depth.last_term_of_bf16_lost", [](Scene& s) { lose_last_activation(s, DataType::bf16); }},
      {"matmul", "tail.odd_last_block_lost",
       [](Scene& s) {
         only_for_weights(s, DataType::q5_0);
         Scene::only_if(s.inputs[0].row_length() > 64 && s.inputs[0].row_length() % 64 == 32);
         s.inputs[0].for_rows([](std::span<double> row) { std::ranges::fill(row.last(32), 0); });
         s.recompute();
       }},
  };
}

}  // namespace opsweep::plugins
