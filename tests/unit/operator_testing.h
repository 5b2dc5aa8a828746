// Runs small hand-worked examples through the public API.
#pragma once

#include <gtest/gtest.h>
#include <opsweep/backend.h>
#include <opsweep/element.h>

namespace opsweep::testing {

/// A tensor's elements as stored: floats, or codes.
struct Values {
  TensorInfo info;
  std::vector<double> elements;
};

/// Inputs as they lie in memory.
struct StoredInputs {
  explicit StoredInputs(const std::vector<Values>& inputs) {
    for (const Values& input : inputs) {
      std::vector<std::byte>& stored = bytes.emplace_back(infos.emplace_back(input.info).bytes());
      for (std::size_t i = 0; i < input.info.elements(); ++i)
        store_element(input.info.dtype, stored.data(), i, input.elements.at(i));
    }
  }

  [[nodiscard]] std::vector<const void*> data() const {
    std::vector<const void*> pointers(bytes.size());
    for (std::size_t i = 0; i < bytes.size(); ++i) pointers[i] = bytes[i].data();
    return pointers;
  }

  std::vector<TensorInfo> infos;
  std::vector<std::vector<std::byte>> bytes;
};

/// The reference, each vector target here, and OpenCL where there is a device.
inline const std::vector<Backend>& all_backends() {
  static const std::vector<Backend> backends = [] {
    std::vector<Backend> opened;
    for (const std::string& name : Backend::names()) {
      if (name.starts_with("cpu:") || name == "neon" || name == "cl" || name == "reference")
        opened.push_back(Backend::open(name));
    }
    return opened;
  }();
  return backends;
}

inline std::vector<double> compute(const Backend& backend, const Operation& operation,
                                   const std::vector<Values>& inputs) {
  const StoredInputs stored(inputs);
  std::vector<Tensor> tensors;
  tensors.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) tensors.push_back(backend.upload(stored.infos[i], stored.bytes[i]));
  const PreparedOperator prepared = backend.prepare(operation, stored.infos);
  const Tensor output = backend.allocate(prepared.output_info());
  prepared.run(tensors, output);
  const std::vector<std::byte> bytes = output.download<std::byte>();
  std::vector<double> elements(output.info().elements());
  for (std::size_t i = 0; i < elements.size(); ++i) elements[i] = load_element(output.info().dtype, bytes.data(), i);
  return elements;
}

/// On every backend, each element is within `relative` of `wanted`, plus `absolute`. NaN matches NaN.
inline void expect_output(const Operation& operation, const std::vector<Values>& inputs,
                          const std::vector<double>& wanted, double relative = 0, double absolute = 0) {
  for (const Backend& backend : all_backends()) {
    const std::vector<double> got = compute(backend, operation, inputs);
    ASSERT_EQ(got.size(), wanted.size());
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
      ASSERT_NEAR(got[i], wanted[i], absolute + (std::isfinite(wanted[i]) ? relative * std::abs(wanted[i]) : 0))
          << "element " << i << " on " << backend.info().name;
    }
  }
}

/// Why validation refuses the operation; empty if it does not.
inline std::string rejection(const Operation& operation, const std::vector<TensorInfo>& inputs) {
  try {
    validate(operation, inputs);
    return "";
  } catch (const InvalidArgument& error) {
    return error.what();
  }
}

}  // namespace opsweep::testing
