// Tensors with strides, through the public API.
#include <opsweep/opsweep.h>

#include "operator_testing.h"

namespace opsweep::testing {
namespace {

TEST(Views, AreReadAndWrittenAroundTheirGaps) {
  const TensorInfo matrix{{2, 2}};
  const Strides padded{3, 1};
  const Strides transposed{1, 3};
  for (const Backend& backend : all_backends()) {
    SCOPED_TRACE(backend.info().name);
    const Tensor source = backend.upload({{5}}, std::vector<float>{-1, 2, NAN, 3, -4});
    const Tensor target = backend.upload({{5}}, std::vector<float>(5, 9));
    const Tensor input = source.strided_view(matrix, padded);
    const Tensor output = target.strided_view(matrix, transposed);
    const PreparedOperator absolute = backend.prepare(Activation{.fn = ActivationFunction::abs}, {matrix},
                                                      {.input_strides = {padded}, .output_strides = transposed});
    absolute.run({input}, output);
    EXPECT_EQ(target.download<float>(), (std::vector<float>{1, 3, 9, 2, 4}));
    EXPECT_EQ(output.download<float>(), (std::vector<float>{1, 2, 3, 4}));
  }
}

TEST(Views, MustLieInsideTheirTensorAndMatchWhatWasPrepared) {
  const Backend backend = Backend::open("cpu");
  const TensorInfo matrix{{2, 2}};
  const Tensor memory = backend.allocate({{5}});
  EXPECT_THROW((void)memory.strided_view(matrix, {4, 1}), InvalidArgument);
  EXPECT_THROW((void)memory.strided_view(matrix, {-2, 1}), InvalidArgument);
  EXPECT_THROW((void)memory.strided_view(matrix, {1}), InvalidArgument);
  const PreparedOperator dense = backend.prepare(Softmax{}, {matrix});
  const Tensor padded = memory.strided_view(matrix, {3, 1});
  EXPECT_THROW(dense.run({padded}, backend.allocate(matrix)), InvalidArgument);
}

}  // namespace
}  // namespace opsweep::testing
