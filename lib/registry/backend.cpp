// The public handles: Backend and PreparedOperator.
#include <opsweep/ops/reshape.h>
#include <opsweep/tuning.h>
#include <strings.h>

#include <algorithm>
#include <bit>

#include "ops/definition.h"
#include "registry/dense_copies.h"
#include "registry/registry.h"

namespace opsweep {

struct detail::Prepared {
  std::shared_ptr<Device> device;  // First, so that it outlives the kernel.
  Inputs inputs;
  TensorInfo output;
  std::vector<Strides> strides;
  std::string variant;
  Kernel kernel;
  Arithmetic arithmetic;
};

using detail::Access;

namespace {

template <class Tensors>
Arguments arguments_for(const detail::Prepared& prepared, const Tensors& inputs, const Tensor& output) {
  require(inputs.size() == prepared.inputs.size(), "run got {} inputs, but was prepared for {}", inputs.size(),
          prepared.inputs.size());
  Arguments arguments{.output = checked_address(output, prepared.output, prepared.strides.back(), *prepared.device)};
  std::size_t i = 0;
  for (const Tensor& input : inputs) {
    arguments.inputs.at(i) = checked_address(input, prepared.inputs[i], prepared.strides[i], *prepared.device);
    ++i;
  }
  return arguments;
}

PreparedOperator build(const std::shared_ptr<detail::Device>& device, const Problem& problem, const Variant& variant) {
  Kernel kernel = variant.build();
  return Access::prepared({device, problem.inputs, problem.output, problem.strides, variant.name, std::move(kernel),
                           variant.arithmetic ? variant.arithmetic() : Arithmetic{}});
}

/// No kernel ever sees a type that its backend has not stated.
Variants variants_of(detail::Device& device, const Problem& problem, std::size_t group_size) {
  const auto check = [&](const TensorInfo& tensor) {
    if (std::ranges::find(device.info.types, tensor.dtype) != device.info.types.end()) return;
    throw Unsupported(fmt::format("{} has no kernels for the type {}", device.info.name, name_of(tensor.dtype)));
  };
  std::ranges::for_each(problem.inputs, check);
  check(problem.output);
  return variants_with_dense_copies(device, problem, group_size);
}

/// The first variant that builds, or the one of that name.
PreparedOperator choose(const std::shared_ptr<detail::Device>& device, const Problem& problem,
                        const TunedChoice& choice) {
  const Variants variants = variants_of(*device, problem, choice.group_size);
  std::string refusal;
  for (const Variant& variant : variants) {
    if (!choice.variant.empty() && strcasecmp(variant.name.c_str(), choice.variant.c_str()) != 0) continue;
    try {
      return build(device, problem, variant);
    } catch (const Unsupported& error) {
      if (refusal.empty()) refusal = error.what();
    }
  }
  if (!refusal.empty()) throw Unsupported(refusal);
  if (variants.empty()) throw Unsupported(fmt::format("{} has no kernel for this case", device->info.name));
  throw Unsupported(fmt::format("{} has no variant \"{}\" for this case (it has: {})", device->info.name,
                                choice.variant, comma_list(variants, [](const Variant& v) { return v.name; })));
}

}  // namespace

Backend Access::backend(std::shared_ptr<Device> device, const BackendOptions& options) {
  Backend backend;
  backend.device_ = std::move(device);
  if (!options.tuning_file.empty()) backend.tuning_ = std::make_shared<Tuning>(Tuning::load(options.tuning_file));
  return backend;
}

PreparedOperator Access::prepared(Prepared prepared) {
  PreparedOperator handle;
  handle.prepared_ = std::make_shared<const Prepared>(std::move(prepared));
  return handle;
}

const TensorInfo& PreparedOperator::output_info() const { return prepared_->output; }
const std::string& PreparedOperator::variant() const { return prepared_->variant; }
const Arithmetic& PreparedOperator::arithmetic() const { return prepared_->arithmetic; }

void PreparedOperator::run(std::span<const Tensor> inputs, const Tensor& output) const {
  prepared_->kernel(arguments_for(*prepared_, inputs, output));
}

void PreparedOperator::run(std::initializer_list<std::reference_wrapper<const Tensor>> inputs,
                           const Tensor& output) const {
  prepared_->kernel(arguments_for(*prepared_, inputs, output));
}

double PreparedOperator::timed_run(std::span<const Tensor> inputs, const Tensor& output) const {
  return prepared_->device->time(prepared_->kernel, arguments_for(*prepared_, inputs, output));
}

const BackendInfo& Backend::info() const { return device_->info; }

PreparedOperator Backend::prepare(const Operation& operation, const Inputs& inputs,
                                  const PrepareOptions& options) const {
  const Problem problem = make_problem(operation, inputs, options);
  require(options.group_size == 0 || std::has_single_bit(options.group_size), "group_size {} is not a power of two",
          options.group_size);

  const bool free_to_choose = options.variant.empty() && options.group_size == 0;
  if (const auto tuned = tuning_ && free_to_choose ? tuning_->find(info(), operation, inputs) : std::nullopt) {
    try {
      return choose(device_, problem, *tuned);
    } catch (const Unsupported&) {  // NOLINT(bugprone-empty-catch): a file may name a variant that has since gone.
    }
  }
  return choose(device_, problem, {options.variant, options.group_size});
}

std::vector<std::string> Backend::variants(const Operation& operation, const Inputs& inputs) const {
  return variants(operation, inputs, {});
}

std::vector<std::string> Backend::variants(const Operation& operation, const Inputs& inputs,
                                           const Arithmetic& allowed) const {
  return variants_for(operation, inputs, {.arithmetic = allowed});
}

std::vector<std::string> Backend::variants_for(const Operation& operation, const Inputs& inputs,
                                               const PrepareOptions& options) const {
  const Problem problem = make_problem(operation, inputs, options);
  std::vector<std::string> names;
  for (const Variant& variant : variants_of(*device_, problem, 0)) names.push_back(variant.name);
  return names;
}

std::vector<PreparedOperator> Backend::prepare_copies(const TensorInfo& info) const {
  const Problem problem = make_problem(Reshape{info.shape}, {info});
  std::vector<PreparedOperator> copies;
  for (const Variant& variant : variants_of(device_->hardware(), problem, 0)) {
    copies.push_back(build(device_, problem, variant));
  }
  return copies;
}

double Backend::peak_rate(DataType factors) const { return device_->hardware().peak_rate(factors); }

Tensor Backend::allocate(const TensorInfo& info) const {
  ops::check_tensor(info, "the tensor");
  return Access::tensor(info, device_, device_->allocate(info.bytes()), 0);
}

Tensor Backend::wrap(const TensorInfo& info, void* handle, std::size_t byte_offset) const {
  ops::check_tensor(info, "the tensor");
  require(handle != nullptr, "cannot wrap a null handle");
  return Access::tensor(info, device_, std::shared_ptr<void>(std::shared_ptr<void>(), handle), byte_offset);
}

void Backend::evict(std::span<const Tensor> tensors) const { device_->evict(tensors); }
void Backend::finish() const { device_->finish(); }

}  // namespace opsweep
