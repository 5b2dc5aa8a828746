// Running on a context, queue and buffers that the caller made.
#include <gtest/gtest.h>
#include <opsweep/opsweep.h>
#include <unistd.h>

#include <fstream>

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

std::int64_t resident_bytes() {
  std::int64_t all_pages = 0;
  std::int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

// Pages that are only read are all the system's one page of zeros, which evicts nothing and is not counted as resident.
TEST(OpenClQueue, EvictsWithMemoryOfItsOwn) {
  const cl::CommandQueue queue{cl::Context(CL_DEVICE_TYPE_CPU)};
  // The first backend loads the compiler and builds the kernel, which also take memory.
  const Backend first = open_opencl_queue(queue());
  first.evict({});
  first.finish();
  const Backend second = open_opencl_queue(queue());
  const std::int64_t before = resident_bytes();
  second.evict({});
  second.finish();
  EXPECT_GT(resident_bytes() - before, 12 << 20);
}

TEST(OpenClQueue, RefusesANullOrUnorderedQueue) {
  EXPECT_THROW(open_opencl_queue(nullptr), InvalidArgument);
  const cl::CommandQueue unordered(cl::Context(CL_DEVICE_TYPE_ALL), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  EXPECT_THROW(open_opencl_queue(unordered()), InvalidArgument);
}

}  // namespace
}  // namespace opsweep
