// Running on a context, queue and buffers that the caller made.
#include <gtest/gtest.h>
#include <opsweep/opsweep.h>

#define CL_TARGET_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

namespace opsweep {
namespace {

TEST(OpenClQueue, RunsInOrderOnTheCallersBuffers) {
  const cl::Context context(CL_DEVICE_TYPE_ALL);
  const cl::CommandQueue queue(context);
  std::array<float, 6> values{7, -1, 2, 7, 7, 7};
  const cl::Buffer buffer(context, CL_MEM_READ_WRITE, sizeof values);
  queue.enqueueWriteBuffer(buffer, CL_FALSE, 0, sizeof values, values.data());

  const Backend backend = open_opencl_queue(queue());
  const TensorInfo pair{{2}};
  const Tensor input = backend.wrap(pair, buffer(), 1 * sizeof(float));
  backend.prepare(Activation{.fn = ActivationFunction::relu}, {pair})
      .run({input}, backend.wrap(pair, buffer(), 3 * sizeof(float)));

  queue.enqueueReadBuffer(buffer, CL_TRUE, 0, sizeof values, values.data());
  EXPECT_EQ(values, (std::array<float, 6>{7, -1, 2, 0, 2, 7}));
}

TEST(OpenClQueue, RefusesANullOrUnorderedQueue) {
  EXPECT_THROW(open_opencl_queue(nullptr), InvalidArgument);
  const cl::CommandQueue unordered(cl::Context(CL_DEVICE_TYPE_ALL), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  EXPECT_THROW(open_opencl_queue(unordered()), InvalidArgument);
}

}  // namespace
}  // namespace opsweep
