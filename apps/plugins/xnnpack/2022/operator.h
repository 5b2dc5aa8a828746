// The operator API of February 2022, which Debian 12 has.
#pragma once

#include <tuple>

#include "xnnpack/backend.h"

namespace opsweep::plugins::xnn {

/// Converts to whichever pointer a setup function takes.
struct Pointer {
  void* data;

  template <class T>
  operator T*() const {  // NOLINT(google-explicit-constructor)
    return static_cast<T*>(data);
  }
};

using Setup = std::function<xnn_status(xnn_operator_t, const opsweep_call&, pthreadpool_t)>;

/// Takes the operator over. Setting it up is repeated only when the buffers move, so that it stays out of timings.
Runner runner(const Problem& problem, xnn_operator_t created, Setup setup);

/// An operator with one input: `create(arguments..., flags, &op)`, then `setup(op, sizes..., input, output, pool)`.
template <class Create, class SetupFunction, class... Arguments>
Runner make(const Problem& problem, Create create, SetupFunction setup, auto sizes, Arguments... arguments) {
  xnn_operator_t created = nullptr;
  check(create(arguments..., 0, &created));
  return runner(problem, created, [=](xnn_operator_t op, const opsweep_call& call, pthreadpool_t pool) {
    return std::apply(
        [&](auto... size) { return setup(op, size..., Pointer{call.inputs[0].data}, Pointer{call.output.data}, pool); },
        sizes);
  });
}

Runner softmax(const Problem& problem);
Runner activation(const Problem& problem);
Runner convert(const Problem& problem);
Runner reshape(const Problem& problem);
Runner reduce(const Problem& problem);
Runner binary(const Problem& problem);
Runner pool2d(const Problem& problem);
Runner matmul(const Problem& problem);
Runner conv2d(const Problem& problem);

}  // namespace opsweep::plugins::xnn

// Both functions of an operator, by the common end of their names.
#define XNN(name) xnn_create_##name, xnn_setup_##name
