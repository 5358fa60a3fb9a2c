#include "kernels/conv/convolution.h"

#include <gtest/gtest.h>

#include "kernels/conv/layer.h"
#include "kernels/conv/winograd.h"
#include "plan/epilogue.h"
#include "strided.h"

namespace hlite::test {
namespace {

double plain_sum(const Strided& input, const Strided& kernel, const std::vector<WindowAxis>& window,
                 const Index& out) {
  const Index summed(kernel.view.dims.begin() + 2, kernel.view.dims.end());
  if (product(summed) == 0) return 0;
  double sum = 0;
  Index tap(summed.size()), in_input = out, in_kernel = out;
  in_kernel[1] = out[2];
  do {
    std::copy(tap.begin(), tap.end(), in_kernel.begin() + 2);
    in_input[2] = tap[0];
    bool is_real = true;
    for (size_t axis = 3; axis < out.size(); ++axis) {
      const auto [stride, padding, input_dilation, tap_dilation] = window[axis - 3];
      const int64_t position = out[axis] * stride + in_kernel[axis] * tap_dilation - padding;
      in_input[axis] = position / input_dilation;
      is_real &=
          position >= 0 && position % input_dilation == 0 && in_input[axis] < input.view.dims[axis];
    }
    if (is_real) sum += input[in_input] * kernel[in_kernel];
  } while (advance(tap, summed));
  return sum;
}

TEST(Convolution, MatchesAPlainLoopOnRandomWindowsAndLayouts) {
  std::mt19937 random(1);
  const auto pick = [&](Index choices) { return choices[random() % choices.size()]; };
  Context context(3);
  for (int trial = 0; trial < 800; ++trial) {
    const int64_t groups = pick({1, 1, 1, 2, 19}), batch = pick({1, 2, 5});
    const int64_t features = trial % 100 == 0 ? 0 : pick({1, 3, 20}),
                  filters = pick({1, 2, 17, 40});
    Index out_dims{groups, batch, filters}, input_dims{groups, batch, features},
        kernel_dims{groups, filters, features};
    std::vector<WindowAxis> window(random() % 4);
    for (WindowAxis& axis : window) {
      const bool is_large = product(out_dims) * product(kernel_dims) / groups / filters > 8000;
      axis = {pick({1, 1, 2, 3}), pick({0, 0, 1, 2, 7, -1}), pick({1, 1, 1, 2, 3, 4}),
              pick({1, 1, 2, 3})};
      out_dims.push_back(is_large ? pick({1, 2}) : pick({1, 4, 7, 22}));
      input_dims.push_back(trial % 101 == 0 ? 0 : pick({1, 4, 9, 21}));
      kernel_dims.push_back(is_large ? pick({1, 2}) : pick({1, 2, 3, 5}));
    }
    const Type type = kContractionTypes[trial % 4];
    const Strided out(type, out_dims, random), input(type, input_dims, random),
        kernel(type, kernel_dims, random);
    ConvolutionShape shape{out.view, input.view, kernel.view, window};
    if (trial % 3 == 0) shape.kernel.constant = kernel.data();

    Convolution(shape).run(context, {out.data(), input.data(), kernel.data()});

    Index index(out_dims.size());
    do {
      ASSERT_EQ(out[index], plain_sum(input, kernel, window, index)) << "trial " << trial;
    } while (advance(index, out_dims));
  }
}

TEST(Convolution, NeedsNoMemoryForVastPadding) {
  constexpr int64_t kVast = int64_t{1} << 40;
  std::mt19937 random(2);
  const Strided out(Type::f32, {1, 1, 1, 3}, random), input(Type::f32, {1, 1, 1, 4}, random),
      kernel(Type::f32, {1, 1, 1, 2}, random);
  const std::vector<WindowAxis> window{{kVast, kVast, 1, kVast}};
  Context context;
  Convolution({out.view, input.view, kernel.view, window})
      .run(context, {out.data(), input.data(), kernel.data()});
  for (const int64_t at : {0, 1, 2}) {
    const Index index{0, 0, 0, at};
    EXPECT_EQ(out[index], plain_sum(input, kernel, window, index));
  }
}

View constant(const float* first, Index dims) {
  Index strides(dims.size(), 1);
  for (size_t axis = dims.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * dims[axis];
  return {Type::f32, dims, strides, reinterpret_cast<const std::byte*>(first)};
}

std::vector<float> small_integers(int64_t count, std::mt19937& random) {
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<int>(random() % 7) - 3;
  return values;
}

// One image with its features last, by 3 x 3 filters and with no padding. Then a factor and a bias
// for each feature, a residual and a clamp.
class Layer : public testing::TestWithParam<std::tuple<int64_t, bool>> {
 protected:
  static constexpr int64_t kHeight = 11, kWidth = 21, kPixels = kHeight * kWidth;

  void TearDown() override {
    for (int64_t at = 0; at < kPixels * features; ++at) {
      const int64_t feature = at % features, row = at / features / kWidth,
                    column = at / features % kWidth;
      float sum = 0;
      for (int64_t term = 0; term < 9 * depth; ++term) {
        const int64_t pixel = (row + term / depth / 3) * (kWidth + 2) + column + term / depth % 3;
        sum += input[pixel * channels + (is_depthwise ? feature : term % depth)] *
               kernel[term * features + feature];
      }
      ASSERT_EQ(out[at],
                std::clamp(sum * bias[feature] + bias[feature] + residual[at], -40.f, 50.f))
          << at;
    }
  }

  ConvolutionShape shape() const {
    const auto image = [&](const float* first, int64_t height, int64_t width, int64_t count) {
      View view =
          constant(first, {is_depthwise ? count : 1, 1, is_depthwise ? 1 : count, height, width});
      view.strides = {1, 0, 1, width * count, count};
      return view;
    };
    View filters = constant(
        kernel.data(), {is_depthwise ? features : 1, is_depthwise ? 1 : features, depth, 3, 3});
    filters.strides = {1, 1, features, 3 * depth * features, depth * features};
    return {image(out.data(), kHeight, kWidth, features),
            image(input.data(), kHeight + 2, kWidth + 2, channels),
            filters,
            {{1, 0, 1, 1}, {1, 0, 1, 1}}};
  }

  Operands operands() const {
    return {reinterpret_cast<std::byte*>(out.data()), reinterpret_cast<std::byte*>(input.data()),
            reinterpret_cast<std::byte*>(kernel.data())};
  }

  const int64_t features = std::get<0>(GetParam());
  const bool is_depthwise = std::get<1>(GetParam());
  const int64_t channels = is_depthwise ? features : 67, depth = is_depthwise ? 1 : channels;
  std::mt19937 random{3};
  const Guarded<float> out{kPixels * features},
      input{small_integers((kHeight + 2) * (kWidth + 2) * channels, random)},
      kernel{small_integers(9 * depth * features, random)}, bias{small_integers(features, random)},
      residual{small_integers(kPixels * features, random)}, bounds{std::vector{-40.f, 50.f}};
  const Epilogue epilogue{
      plan::Epilogue{{{plan::Operation::multiply, constant(bias.data(), {features}), 1},
                      {plan::Operation::add, constant(bias.data(), {features}), 1},
                      {plan::Operation::add, constant(residual.data(), {kPixels * features}), 1},
                      {plan::Operation::clamp, constant(bounds.data(), {2}), 1}},
                     std::nullopt},
      constant(out.data(), {kPixels, features})};
  Frame frame{3};
  const Finisher finisher{epilogue, frame};
};

TEST_P(Layer, ByContractions) { Convolution(shape()).run(frame, operands(), &finisher); }

TEST_P(Layer, AsAMemberOfAChain) {
  const Index dims = is_depthwise ? Index{3, 3, channels} : Index{3, 3, channels, features};
  const Image from{kHeight + 2, kWidth + 2, channels}, to{kHeight, kWidth, features};
  const plan::SpatialAxis axis{1, 0, 1, 1};
  const hlite::Layer layer({constant(kernel.data(), dims), kHeight, kWidth, {axis, axis}, {}},
                           kHeight, from.pitch(), to.pitch());
  const std::byte* top = operands().lhs;
  const std::byte* inputs[] = {top, top + from.row_bytes(), top + 2 * from.row_bytes()};
  layer.run({inputs, operands().out, {0, features}, layer.prepare_weights(frame, nullptr)},
            &finisher, 0);
}

class DenseLayer : public Layer {};

TEST_P(DenseLayer, ByWinograd) {
  const auto winograd = Winograd::of(shape());
  ASSERT_NE(winograd, nullptr);
  ASSERT_TRUE(winograd->try_run(frame, operands(), &finisher));
}

INSTANTIATE_TEST_SUITE_P(, Layer,
                         testing::Combine(testing::Values(5, 48, 83, 300), testing::Bool()));
INSTANTIATE_TEST_SUITE_P(, DenseLayer,
                         testing::Combine(testing::Values(48, 83, 150), testing::Values(false)));

}  // namespace
}  // namespace hlite::test
