// Scatter with a combiner that has loops of its own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/indexing/combine.h"
#include "kernels/indexing/destinations.h"
#include "runtime/context.h"

namespace hlite {

// Combines a window of the updates into the target for each index vector.
//
// Layout:   the target is contiguous. The updates and the indices take any strides.
// Aliasing: the target overlaps neither.
// Indices:  a window that is partly outside is dropped whole.
// Numerics: the result is that of combining the windows in order, on any number of threads.
// Checks:   the constructor throws InvalidPlan. Of the views, it uses only types, sizes and
// strides.
class Scatter {
 public:
  Scatter(Combiner combiner, const View& target, const View& indices, const View& updates,
          const IndexMap& map);

  void run(Context& context, std::byte* target, const std::byte* indices,
           const std::byte* updates) const;

  // Whether one thread goes over the target several times.
  bool works_alone(const Context& context) const;

 private:
  bool has_updates_for_each(int64_t least) const;
  bool takes_private_copies(const Context& context) const;
  void combine_in_order(std::byte* target, const std::byte* updates, const RowPairs& pairs) const;
  void run_on_private_copies(Context& context, std::byte* target, const std::byte* indices,
                             const std::byte* updates) const;

  Combiner combiner_;
  int64_t width_;
  Destinations destinations_;
  CombineRows combine_;
  CombineRows merge_ = nullptr;  // Set if threads may each work on a private copy of the target.
};

}  // namespace hlite
