#include "runtime/packed.h"

#include <gtest/gtest.h>

namespace hlite::test {
namespace {

Packed copy_of(const std::byte& source) {
  return packed_once({"test", {&source}, {}, 1}, [&](std::byte* copy) { *copy = source; });
}

TEST(PackedOnce, SharesACopyWhileItIsInUse) {
  const std::byte source{1};
  const Packed first = copy_of(source);
  EXPECT_EQ(copy_of(source), first);
}

TEST(PackedOnce, ForgetsACopyThatIsNotThoughItsNeighboursAre) {
  std::byte other{1}, source{2};
  const Packed neighbour = copy_of(other);
  EXPECT_EQ(*copy_of(source), std::byte{2});
  source = std::byte{3};  // As new weights that come to lie where the old ones did.
  EXPECT_EQ(*copy_of(source), std::byte{3});
}

}  // namespace
}  // namespace hlite::test
