// The element types that the OpenCL kernels know.
#pragma once

#include <opsweep/tensor_info.h>

#include <array>
#include <cstddef>
#include <initializer_list>

namespace opsweep::opencl {

/// A type's position here is its constant in cl_kernels/common.cl.
inline constexpr std::array kernel_types{
    DataType::f32,      DataType::f16,     DataType::s32,  DataType::qasymm8, DataType::qasymm8_signed,
    DataType::qasymm16, DataType::qsymm16, DataType::bf16, DataType::f8_e4m3, DataType::f8_e5m2,
    DataType::q8_0,     DataType::q4_0,    DataType::q5_0, DataType::mxfp4,   DataType::q4_k,
    DataType::q5_k,     DataType::q6_k,    DataType::uint4};

/// The type's constant in cl_kernels/common.cl. Throws Unsupported if it has none.
std::size_t kernel_constant(DataType type);

/// Throws Unsupported unless `type` is listed. A launcher calls it first, and may then tell only those types apart.
void require_type(DataType type, std::initializer_list<DataType> listed);

/// The same for f32, f16 and bf16.
void require_float(DataType type);

/// A copy ignores what the bits mean, so all types of one size share a program: that of this type.
DataType integer_of_same_size(DataType type);

/// Whether it is an 8-bit quantized integer, which a size of one byte does not imply.
constexpr bool is_byte_code(DataType type) { return type == DataType::qasymm8 || type == DataType::qasymm8_signed; }

}  // namespace opsweep::opencl
