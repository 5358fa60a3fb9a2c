#include "pjrt/port.h"

#include <algorithm>

#include "pjrt/table.h"
#include "runtime/executable.h"

namespace hlite::pjrt {
namespace {

std::vector<int64_t> dims_of_tile(const plan::Array& whole, const Placement& placement) {
  std::vector<int64_t> dims = whole.dims;
  if (!placement.cuts.empty() && placement.cuts.size() != dims.size()) {
    refuse("a sharding does not have the rank of its array");
  }
  for (size_t axis = 0; axis < placement.cuts.size(); ++axis) {
    const int64_t cuts = placement.cuts[axis];
    if (cuts < 1 || dims[axis] % cuts) refuse("a sharding does not divide its array evenly");
    dims[axis] /= cuts;
  }
  return dims;
}

Form form_of_shard(Type type, const std::vector<int64_t>& tile, const Placement& placement) {
  if (placement.is_token) return {abi::Buffer_Type::TOKEN, {}};
  if (placement.is_unreduced && (tile.empty() || tile[0] != 1)) refuse("a shard has several terms");
  return {buffer_type(type), {tile.begin() + placement.is_unreduced, tile.end()}};
}

}  // namespace

Port::Port(const plan::Array& whole, Placement placement, size_t device_count)
    : placement_(std::move(placement)),
      tile_dims_(dims_of_tile(whole, placement_)),
      shard_(std::make_shared<const Form>(form_of_shard(whole.type, tile_dims_, placement_))),
      whole_bytes_(bytes_of(whole)) {
  const std::vector<int64_t>&cuts = placement_.cuts, &tiles = placement_.tiles;
  if (shard_->bytes == whole_bytes_) return;
  if (tiles.size() != device_count) refuse("a sharding does not have a tile for each device");
  whole_strides_ = dense_strides(whole.dims, shard_->width);
  shard_strides_ = dense_strides(tile_dims_, shard_->width);
  is_one_run_ = is_dense(tile_dims_, whole_strides_, shard_->width);
  const int64_t count = whole_bytes_ / shard_->bytes;
  if (std::ranges::any_of(tiles, [&](int64_t tile) { return tile < 0 || tile >= count; })) {
    refuse("a sharding names a tile outside its array");
  }
  for (int64_t tile = 0; tile < count; ++tile) {
    holders_.push_back(std::ranges::find(tiles, tile) - tiles.begin());
    if (holders_.back() == device_count) refuse("a sharding gives some tile to no device");
    int64_t offset = 0, rest = tile;
    for (size_t axis = cuts.size(); axis-- > 0; rest /= cuts[axis]) {
      offset += rest % cuts[axis] * tile_dims_[axis] * whole_strides_[axis];
    }
    offsets_.push_back(offset);
  }
}

bool Port::lie_together(std::span<const Data> shards) const {
  const Data& first = shards[holders_[0]];
  for (size_t tile = 0; tile < holders_.size(); ++tile) {
    const Data& shard = shards[holders_[tile]];
    if (shard.owner_before(first) || first.owner_before(shard)) return false;
    if (shard.get() - first.get() != offsets_[tile]) return false;
  }
  return true;
}

Data Port::join(std::span<const Data> shards) const {
  if (holders_.empty()) return shards[0];
  if (is_one_run_ && lie_together(shards)) return shards[holders_[0]];
  Data whole = allocate(whole_bytes_);
  for (size_t tile = 0; tile < holders_.size(); ++tile) {
    copy_strided(tile_dims_, shard_->width, whole.get() + offsets_[tile], whole_strides_,
                 shards[holders_[tile]].get(), shard_strides_);
  }
  return whole;
}

Data Port::split(const Data& whole, size_t device) const {
  if (holders_.empty()) return whole;
  std::byte* first = whole.get() + offsets_[placement_.tiles[device]];
  if (is_one_run_) return Data(whole, first);
  Data shard = allocate(shard_->bytes);
  copy_strided(tile_dims_, shard_->width, shard.get(), shard_strides_, first, whole_strides_);
  return shard;
}

}  // namespace hlite::pjrt
