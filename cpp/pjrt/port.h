// A program runs on whole arrays. A port joins the devices' shards into one, or splits one for
// them.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pjrt/buffer.h"
#include "pjrt/strided.h"
#include "plan/signature.h"

namespace hlite::pjrt {

// What JAX knows of a parameter or a result, and a plan does not.
struct Placement {
  bool is_token;
  std::string memory_kind;
  std::string sharding;  // A serialized xla.OpSharding, if there are several devices.
  // How many tiles each axis is cut into, and which of them each device has, counted in C order.
  // Both are empty if every device has the whole.
  std::vector<int64_t> cuts, tiles;
  // The whole's first axis counts the terms of a sum. A shard has one of them, and no such axis.
  bool is_unreduced;
};

class Port {
 public:
  // Throws Failure unless the tiles are equal, cover the array, and are one for each device.
  Port(const plan::Array& whole, Placement placement, size_t device_count);

  const Placement& placement() const { return placement_; }
  const std::shared_ptr<const Form>& shard_form() const { return shard_; }

  // `shards` has one for each device. Nothing is copied if they are what `split` made of a whole.
  Data join(std::span<const Data> shards) const;
  // A shard that is one run of the whole shares its memory.
  Data split(const Data& whole, size_t device) const;

 private:
  bool lie_together(std::span<const Data> shards) const;

  Placement placement_;
  std::vector<int64_t> tile_dims_;
  std::shared_ptr<const Form> shard_;
  int64_t whole_bytes_;
  Strides whole_strides_, shard_strides_;
  bool is_one_run_ = true;
  std::vector<int64_t> offsets_;  // Of each tile in the whole, in bytes.
  std::vector<size_t> holders_;   // A device for each tile.
};

}  // namespace hlite::pjrt
