// PreparedOperator::run promises to allocate nothing. This file counts the program's calls of operator new.
#include <gtest/gtest.h>
#include <opsweep/backend.h>

#include <atomic>
#include <cstdlib>
#include <set>

#include "select/selection.h"

namespace {
std::atomic<std::size_t> allocations = 0;

void* counted(void* memory) {
  ++allocations;
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
}  // namespace

void* operator new(std::size_t bytes) { return counted(std::malloc(bytes)); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return counted(std::aligned_alloc(static_cast<std::size_t>(alignment), bytes));
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

namespace opsweep {
namespace {

void expect_no_allocation_in_run(const Backend& backend, const Case& one, const std::string& variant) {
  const std::size_t at_start = allocations;
  const PreparedOperator prepared = backend.prepare(one.operation, one.inputs, {variant});
  ASSERT_GT(allocations, at_start) << "the library's allocations are not being counted";
  std::vector<Tensor> inputs;
  for (const HostTensor& input : make_inputs(one, 0)) inputs.push_back(backend.upload(input.info(), input.bytes()));
  const Tensor output = backend.allocate(prepared.output_info());
  const std::size_t before = allocations;
  prepared.run(inputs, output);
  EXPECT_EQ(allocations, before) << variant << " on " << one.id;
}

TEST(Run, AllocatesNothingInAnyCpuVariant) {
  const Backend backend = Backend::open("cpu", {.threads = 2});
  std::set<std::tuple<std::string, DataType, std::string>> tried;
  Selection precommit({.skip_rejected = true});
  while (const std::optional<SweepCase> one = precommit.next()) {
    for (const std::string& variant : backend.variants(one->operation, one->inputs)) {
      if (tried.emplace(one->operation.name, one->inputs[0].dtype, variant).second)
        expect_no_allocation_in_run(backend, *one, variant);
    }
  }
  EXPECT_GT(tried.size(), 50);
}

}  // namespace
}  // namespace opsweep
