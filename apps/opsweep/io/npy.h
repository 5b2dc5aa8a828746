// NumPy's .npy files, versions 1 to 3. Every function throws UsageError, naming the file.
// uint8, int8, uint16 and int16 are the quantized types' codes. int64, which is what indices are in NumPy and PyTorch,
// serves for s32. NumPy lacks the other types, so their files hold bits, and the caller says which type is `meant`.
#pragma once

#include "harness/host_tensor.h"

namespace opsweep {

struct NpyHeader {
  TensorInfo info;
  bool opaque = false;  ///< It holds bytes of no stated type, as ml_dtypes saves most of its floats.
  bool wide = false;    ///< It holds float64 for f32, or int64 for s32.
  bool fortran_order = false;
  bool big_endian = false;
  std::size_t data_offset = 0;
};

/// `start` is the first bytes of a file of `file_size`. This one's errors name no file.
NpyHeader parse_npy_header(std::string_view start, std::uint64_t file_size);

/// `meant` counts only if the file can hold it. The rows of a type with blocks are then counted in elements.
TensorInfo read_npy_info(const std::string& path, std::optional<DataType> meant = {});
HostTensor read_npy(const std::string& path, std::optional<DataType> meant = {});

struct NpyValues {
  Shape shape;
  std::vector<double> values;
};

/// Of any type, float64 too.
NpyValues read_npy_values(const std::string& path);

void write_npy(const std::string& path, const HostTensor& tensor);

}  // namespace opsweep
