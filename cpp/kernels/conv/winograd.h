// Convolutions by 3 x 3 filters in 16 multiplications for four outputs, where the plain way has 36.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include "kernels/contraction/epilogue.h"
#include "kernels/contraction/method.h"
#include "kernels/conv/shape.h"
#include "kernels/conv/winograd_transforms.h"
#include "kernels/copy.h"
#include "runtime/packed.h"

namespace hlite {

// Layout:   any strides. An array whose features are not adjacent goes through a copy.
// Numerics: about the error of the plain way, and exact on small integers. It declines whatever
//           involves a value that is not finite, and filters that `transform_filters` rejects.
class Winograd {
 public:
  // Null if the convolution is of another kind, or too small to gain.
  static std::unique_ptr<Winograd> of(const ConvolutionShape& shape);

  // Returns false if the plain way must be taken, in which case the output holds anything. Uses
  // the context's shared scratch.
  bool try_run(Context& context, Operands operands, const Finisher* finisher,
               const LineSource* lines = nullptr) const;

 private:
  // An array with adjacent features. Strides count bytes, and `copy` makes one from any other.
  struct Image {
    int64_t height, width, batch_stride, row_stride, column_stride;
    std::optional<StridedCopy> copy;
    int64_t copy_bytes = 0;
    int64_t spacing = 0;  // Divides the offset of every pixel.

    int64_t offset(int64_t batch, int64_t row, int64_t column) const {
      return batch * batch_stride + row * row_stride + column * column_stride;
    }
  };
  struct Run;

  explicit Winograd(const ConvolutionShape& shape);
  static Image image_of(const View& view, bool is_written);

  bool prepare_filters(Context& context, const std::byte* kernel, std::byte* terms,
                       std::byte* copy) const;
  bool prepare_filters(Context& context, const LineSource& lines, std::byte* terms) const;
  int64_t filter_offset(int64_t term, int64_t panel) const;
  template <class Visit>
  void for_each_tile(Range tiles, Visit visit) const;
  bool run_task(const Run& run, int64_t task, int thread) const;
  void transform_input(const Run& run, Range tiles, winograd::Terms patches) const;
  void multiply(const Run& run, int64_t tiles, Range features, winograd::Terms patches,
                winograd::Terms sums) const;
  bool store_output(const Run& run, Range tiles, Range features, winograd::Terms sums) const;

  int64_t channels_, features_, panels_;
  int64_t tile_rows_, tile_columns_, tiles_;
  int64_t padding_[2];
  Image input_, out_;
  winograd::Filters filters_;
  std::optional<StridedCopy> filter_copy_;
  int64_t filter_bytes_, filter_copy_bytes_ = 0;
  Packed
      fixed_filters_;  // As `prepare_filters` leaves them, and then a byte that says if it could.
};

}  // namespace hlite
