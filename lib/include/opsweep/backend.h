// Running operators: open a backend, prepare once, run often.
// A backend and all that came from it belong to one thread at a time.
#pragma once

#include <opsweep/arithmetic.h>
#include <opsweep/operation.h>

#include <memory>
#include <span>

namespace opsweep {

namespace detail {
class Device;
struct Prepared;
struct Access;
}  // namespace detail

class Tuning;

/// Only the program's Python kernels have `cuda`.
enum class Memory { host, opencl, cuda };

struct BackendInfo {
  std::string name{};
  std::string device{};
  std::string driver{};
  bool emulated = false;  ///< Its times say nothing about real hardware.
  Memory memory = Memory::host;
  std::uint64_t memory_bytes = 0;
  std::size_t alignment = 1;      ///< Bytes. Only a plugin needs more than its element's.
  std::size_t padding = 0;        ///< Bytes after an input that a plugin may read.
  std::string plugin{};           ///< The file of a plugin.
  std::vector<DataType> types{};  ///< Those that its kernels know. A case with any other is unsupported.
  bool takes_strides = true;      ///< A plugin does so only if it says so.
  /// A plugin that lists no parameters was written when the program gave `prepare` all weights as constants.
  bool takes_computed_weights = true;
};

struct BackendOptions {
  int threads = 1;
  std::string cl_source_dir{};  ///< Its files replace the embedded OpenCL files of the same name.
  std::string tuning_file{};    ///< As `opsweep tune` writes it.
};

struct OPSWEEP_SINCE_2 PrepareOptions {
  std::string variant{};       ///< Empty leaves the choice to the backend.
  std::size_t group_size = 0;  ///< OpenCL items in a work-group, a power of two; 0 leaves the choice.
  /// Host data, or null, for each input. An input given here must hold the same values in every run.
  std::vector<const void*> constants{};
  std::optional<TensorInfo> output{};  ///< Checked as in `validate`.
  Arithmetic arithmetic{};  ///< What the caller allows. opsweep's own backends choose no variant that needs more.
  /// For each input, the strides that its tensor has in every run, or none. A constant is dense.
  std::vector<Strides> input_strides{};
  Strides output_strides{};
};

/// A handle on memory of one backend. Copies share that memory.
class OPSWEEP_API Tensor {
 public:
  [[nodiscard]] const TensorInfo& info() const { return info_; }
  /// A host pointer or a cl_mem. The first element is `offset()` bytes into it.
  [[nodiscard]] void* handle() const { return memory_.get(); }
  [[nodiscard]] std::size_t offset() const { return offset_; }

  /// A part of this tensor's memory, seen as another tensor.
  [[nodiscard]] Tensor view(TensorInfo info, std::size_t byte_offset = 0) const;

  /// The same with strides. None may be negative, and those of a type with blocks keep its rows whole. Preparing with
  /// them is what makes an operator take such a tensor.
  [[nodiscard]] Tensor strided_view(TensorInfo info, const Strides& strides, std::size_t byte_offset = 0) const;
  /// None if it is dense.
  [[nodiscard]] const Strides& strides() const;

  /// Both wait for the runs before them. `bytes` has every element, in row-major order and with no gaps.
  void write(std::span<const std::byte> bytes) const;
  void read(std::span<std::byte> bytes) const;
  /// From a dense tensor of the same backend and size. On OpenCL it returns once the copy is queued.
  void copy_from(const Tensor& source) const;

  template <class T>
  [[nodiscard]] std::vector<T> download() const {
    std::vector<T> values(info_.bytes() / sizeof(T));
    read(std::as_writable_bytes(std::span(values)));
    return values;
  }

 private:
  friend struct detail::Access;
  Tensor() = default;
  TensorInfo info_;
  std::shared_ptr<detail::Device> device_;
  std::shared_ptr<void> memory_;
  std::size_t offset_ = 0;
};

/// An operation with its kernels built and its scratch memory reserved.
class OPSWEEP_API PreparedOperator {
 public:
  [[nodiscard]] const TensorInfo& output_info() const;
  [[nodiscard]] const std::string& variant() const;
  /// What this kernel declares that it needs.
  [[nodiscard]] const Arithmetic& arithmetic() const;

  /// Allocates nothing and compiles nothing. On OpenCL it returns once the work is queued.
  void run(std::span<const Tensor> inputs, const Tensor& output) const;
  void run(std::initializer_list<std::reference_wrapper<const Tensor>> inputs, const Tensor& output) const;

  /// Runs, waits, and gives nanoseconds: on OpenCL, from the first kernel's start to the last one's end.
  [[nodiscard]] double timed_run(std::span<const Tensor> inputs, const Tensor& output) const;

 private:
  friend struct detail::Access;
  PreparedOperator() = default;
  std::shared_ptr<const detail::Prepared> prepared_;
};

class OPSWEEP_API Backend {
 public:
  /// Opens cpu, cpu:avx2, neon, cl, cl:gpu, cl:0, cl:TEXT, reference, or a shipped plugin.
  /// Throws Unsupported if there is no such backend here; it never falls back to another.
  static Backend open(std::string_view name, const BackendOptions& options = {});

  /// Opens a shared library that implements opsweep/plugin.h. If it takes OpenCL buffers,
  /// `device` picks its device as the part after "cl:" does.
  static Backend open_plugin(const std::string& file, std::string_view device = {}, const BackendOptions& options = {});

  /// Names that `open` accepts on this machine.
  static std::vector<std::string> names();

  [[nodiscard]] const BackendInfo& info() const;

  /// Throws InvalidArgument as `validate` does, and Unsupported if this backend cannot run it.
  [[nodiscard]] PreparedOperator prepare(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                         const PrepareOptions& options = {}) const;

  /// The kernel variants that can run this operation, the backend's own choice first.
  [[nodiscard]] std::vector<std::string> variants(const Operation& operation,
                                                  const std::vector<TensorInfo>& inputs) const;
  /// The same where the caller allows this arithmetic.
  [[nodiscard]] std::vector<std::string> variants(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                                  const Arithmetic& allowed) const;

  /// The same for these options' arithmetic and strides.
  [[nodiscard]] std::vector<std::string> variants_for(const Operation& operation, const std::vector<TensorInfo>& inputs,
                                                      const PrepareOptions& options) const;

  /// Each way to copy such a tensor on this backend's hardware. The fastest is its memory limit.
  [[nodiscard]] std::vector<PreparedOperator> prepare_copies(const TensorInfo& info) const;

  /// Measures the most operations a second, two for a multiply-add, that this backend's hardware and threads can do on
  /// factors of this type. It is 0 except on the CPU.
  [[nodiscard]] double peak_rate(DataType factors) const;

  [[nodiscard]] Tensor allocate(const TensorInfo& info) const;

  /// Uses the caller's memory without a copy: a host pointer, or on OpenCL a cl_mem.
  /// It must outlive the tensor.
  [[nodiscard]] Tensor wrap(const TensorInfo& info, void* handle, std::size_t byte_offset = 0) const;

  template <class Contiguous>
  [[nodiscard]] Tensor upload(const TensorInfo& info, const Contiguous& values) const {
    Tensor tensor = allocate(info);
    tensor.write(std::as_bytes(std::span(values)));
    return tensor;
  }

  /// Pushes these tensors out of the caches, so that the next run starts cold.
  void evict(std::span<const Tensor> tensors) const;

  /// Waits for all queued work.
  void finish() const;

 private:
  friend struct detail::Access;
  Backend() = default;
  std::shared_ptr<detail::Device> device_;
  std::shared_ptr<const Tuning> tuning_;
};

/// Runs on the caller's in-order cl_command_queue, with its context and device.
/// `timed_run` needs a queue made with CL_QUEUE_PROFILING_ENABLE.
OPSWEEP_API Backend open_opencl_queue(void* queue, const BackendOptions& options = {});

}  // namespace opsweep
