#include "io/npy.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <ranges>
#include <utility>

#include "io/files.h"
#include "support/text.h"
#include "support/usage_error.h"
#include "support/value_text.h"

namespace opsweep {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_header = 65536;

/// The header is a Python dict. Gives its text from the value of `key` on.
std::string_view value_after(std::string_view header, std::string_view key) {
  const std::size_t at = header.find(key);
  const std::size_t colon = at == std::string_view::npos ? at : header.find(':', at);
  if (colon == std::string_view::npos) throw UsageError("the header has no {}", key);
  return trim(header.substr(colon + 1));
}

void read_type(std::string_view value, NpyHeader& header) {
  const bool quoted = value.starts_with('\'') || value.starts_with('"');
  if (!quoted) throw UsageError("it holds records; save a plain array of numbers");
  std::string_view code = value.substr(1, value.find(value[0], 1) - 1);
  header.big_endian = code.starts_with('>');
  if (!code.empty() && std::string_view("<>|=").find(code[0]) != std::string_view::npos) code.remove_prefix(1);
  header.wide = code == "f8" || code == "i8";
  if (header.wide) code = code == "f8" ? "f4" : "i4";
  // These are how ml_dtypes saves bfloat16, float8_e5m2 and its other 8-bit floats.
  header.opaque = code == "V1";
  if (code == "V2" || code == "f1" || header.opaque) {
    header.info.dtype = code == "V2" ? DataType::bf16 : header.opaque ? DataType::qasymm8 : DataType::f8_e5m2;
    return;
  }
  const auto* found = std::ranges::find(all_data_types, code, [](DataType type) { return traits_of(type).numpy_code; });
  if (found == all_data_types.end()) {
    throw UsageError(
        "it holds the type {}; save float32, float16, int32, uint8, int8, uint16 or int16, or ml_dtypes' bfloat16 or "
        "8-bit floats",
        in_quotes(code));
  }
  header.info.dtype = *found;
}

std::size_t element_bytes(const NpyHeader& header) { return header.wide ? 8 : size_of(header.info.dtype); }

Shape read_shape(std::string_view value) {
  const std::size_t close = value.find(')');
  if (!value.starts_with('(') || close == std::string_view::npos) throw UsageError("the header's shape is not a tuple");
  Shape shape;
  for (std::string_view size : split(value.substr(1, close - 1), ",")) {
    if (size.ends_with('L')) size.remove_suffix(1);  // From Python 2.
    if (!size.empty()) shape.push_back(parse_integer(size));
  }
  if (shape.size() > max_rank) throw UsageError("it has rank {}; the limit is {}", shape.size(), max_rank);
  if (std::ranges::any_of(shape, [](std::int64_t size) { return size < 1; })) {
    throw UsageError("it has shape {}; every dimension must be at least 1", to_string(shape));
  }
  return shape;
}

NpyHeader open_npy(const std::string& path, std::ifstream& stream) {
  std::error_code error;
  const std::uint64_t size = std::filesystem::file_size(path, error);
  if (error) throw UsageError("cannot read {}: {}", path, error.message());
  stream.open(path, std::ios::binary);
  std::string start(std::min<std::uint64_t>(size, max_header), '\0');
  if (!stream.read(start.data(), static_cast<std::streamsize>(start.size())))
    throw UsageError("cannot read {}: {}", path, std::strerror(errno));
  return at_place(path, [&] { return parse_npy_header(start, size); });
}

/// The tensor of the type `meant` whose bits are in a file of unsigned integers.
TensorInfo as_meant(const std::string& path, TensorInfo stored, DataType meant) {
  const TypeTraits& traits = traits_of(meant);
  Shape& shape = stored.shape;
  // ONNX Runtime gives each group of a row a dimension of its own.
  if (meant == DataType::uint4 && shape.size() == 3) shape = {shape[0], shape[1] * shape[2]};
  if (traits.block_elements > 1) {
    const auto row = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
    if (shape.empty() || row % traits.block_bytes != 0) {
      throw UsageError("{}: its rows have {} bytes, but {} stores whole blocks of {} bytes, with {} elements each",
                       path, row, name_of(meant), traits.block_bytes, traits.block_elements);
    }
    shape.back() = static_cast<std::int64_t>(row / traits.block_bytes * traits.block_elements);
  }
  return {shape, meant};
}

TensorInfo tensor_in(const std::string& path, const NpyHeader& header, std::optional<DataType> meant) {
  const DataType found = header.info.dtype;
  const bool holds_meant = meant && !is_float(found) && traits_of(*meant).numpy_code == traits_of(found).numpy_code;
  if (header.opaque && !(holds_meant && is_float(*meant)))
    throw UsageError("{}: it holds 8-bit floats, but does not say which; give the type, such as --dtype f8_e4m3", path);
  return holds_meant ? as_meant(path, header.info, *meant) : header.info;
}

/// A tensor's type must be the one that the kernel had, so float64 is never rounded in silence.
NpyHeader open_tensor(const std::string& path, std::ifstream& stream) {
  NpyHeader header = open_npy(path, stream);
  if (header.wide && is_float(header.info.dtype))
    throw UsageError("{}: it holds float64; save x.astype(np.float32) instead", path);
  return header;
}

void to_row_major(const NpyHeader& header, std::span<std::byte> bytes) {
  const std::size_t size = element_bytes(header);
  const std::vector columns(bytes.begin(), bytes.end());
  for (std::size_t i = 0; i < bytes.size() / size; ++i) {
    std::size_t source = 0;
    std::size_t rest = i;
    for (const std::int64_t length : std::views::reverse(header.info.shape)) {
      source = source * static_cast<std::size_t>(length) + rest % static_cast<std::size_t>(length);
      rest /= static_cast<std::size_t>(length);
    }
    std::memcpy(&bytes[i * size], &columns[source * size], size);
  }
}

/// In this machine's byte order, and row-major.
void read_elements(const std::string& path, std::ifstream& stream, const NpyHeader& header,
                   std::span<std::byte> bytes) {
  stream.seekg(static_cast<std::streamoff>(header.data_offset));
  if (!stream.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()))) {
    throw UsageError("cannot read {}: {}", path, std::strerror(errno));
  }
  const std::size_t size = element_bytes(header);
  for (std::size_t i = 0; header.big_endian && i < bytes.size(); i += size)
    std::ranges::reverse(bytes.subspan(i, size));
  if (header.fortran_order) to_row_major(header, bytes);
}

}  // namespace

NpyHeader parse_npy_header(std::string_view start, std::uint64_t file_size) {
  if (start.starts_with("PK"))
    throw UsageError("it is a zip archive, as np.savez and torch.save write; save one array with np.save");
  if (!start.starts_with(magic) || start.size() < 12) throw UsageError("it is not a .npy file; save it with np.save");
  const auto byte = [&](std::size_t i) { return static_cast<std::size_t>(static_cast<unsigned char>(start[i])); };
  if (byte(6) < 1 || byte(6) > 3) throw UsageError("it has .npy version {}; versions 1 to 3 are read", byte(6));
  const std::size_t text_offset = byte(6) == 1 ? 10 : 12;
  const std::size_t length = byte(8) | byte(9) << 8U | (byte(6) == 1 ? 0 : byte(10) << 16U | byte(11) << 24U);
  if (text_offset + length > start.size()) throw UsageError("its header is cut short, or is longer than 64 KiB");

  const std::string_view text = start.substr(text_offset, length);
  NpyHeader header{.data_offset = text_offset + length};
  read_type(value_after(text, "descr"), header);
  const std::string_view order = value_after(text, "fortran_order");
  header.fortran_order = order.starts_with("True");
  if (!header.fortran_order && !order.starts_with("False"))
    throw UsageError("the header's fortran_order is neither True nor False");
  header.info.shape = read_shape(value_after(text, "shape"));
  auto needed = static_cast<double>(element_bytes(header));
  for (const std::int64_t size : header.info.shape) needed *= static_cast<double>(size);
  if (needed > static_cast<double>(file_size - header.data_offset)) {
    throw UsageError("it is cut short: shape {} needs {:.0f} bytes of data, and there are {}",
                     to_string(header.info.shape), needed, file_size - header.data_offset);
  }
  return header;
}

TensorInfo read_npy_info(const std::string& path, std::optional<DataType> meant) {
  std::ifstream stream;
  return tensor_in(path, open_tensor(path, stream), meant);
}

HostTensor read_npy(const std::string& path, std::optional<DataType> meant) {
  std::ifstream stream;
  const NpyHeader header = open_tensor(path, stream);
  HostTensor tensor(tensor_in(path, header, meant));
  if (!header.wide) {
    read_elements(path, stream, header, tensor.bytes());
    return tensor;
  }
  std::vector<std::int64_t> integers(tensor.size());
  read_elements(path, stream, header, std::as_writable_bytes(std::span(integers)));
  for (std::size_t i = 0; i < integers.size(); ++i) {
    if (!std::in_range<std::int32_t>(integers[i]))
      throw UsageError("{}: element {} is {}, but int64 serves only for values that fit s32", path, i, integers[i]);
    tensor.set(i, static_cast<double>(integers[i]));
  }
  return tensor;
}

NpyValues read_npy_values(const std::string& path) {
  std::ifstream stream;
  const NpyHeader header = open_npy(path, stream);
  NpyValues read{header.info.shape, std::vector<double>(header.info.elements())};
  if (header.wide && is_float(header.info.dtype)) {
    read_elements(path, stream, header, std::as_writable_bytes(std::span(read.values)));
  } else {
    const HostTensor tensor = read_npy(path);
    for (std::size_t i = 0; i < tensor.size(); ++i) read.values[i] = tensor.get(i);
  }
  return read;
}

void write_npy(const std::string& path, const HostTensor& tensor) {
  const TensorInfo& info = tensor.info();
  const TypeTraits& traits = traits_of(info.dtype);
  // NumPy has no blocks, so their rows are saved as bytes.
  Shape shape = info.shape;
  if (traits.block_elements > 1)
    shape.back() = static_cast<std::int64_t>(TensorInfo{{shape.back()}, info.dtype}.bytes());
  std::string sizes;
  for (const std::int64_t size : shape) sizes += fmt::format("{}, ", size);
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   traits.numpy_code.ends_with('1') ? '|' : '<', traits.numpy_code, sizes);
  // The data starts on a multiple of 64.
  header.append(63 - (header.size() + 10) % 64, ' ').append("\n");

  OutputFile file(path);
  file.write(magic);
  file.write(std::string{1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)});
  file.write(header);
  file.write({static_cast<const char*>(tensor.data()), tensor.bytes().size()});
  file.commit(/*durable=*/false);
}

}  // namespace opsweep
