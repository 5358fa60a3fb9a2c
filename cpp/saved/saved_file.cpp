#include "saved/saved_file.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <string>

#include "saved/checksum.h"

namespace hlite {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x89HLITE\r\n";
constexpr uint64_t kFileVersion = 1;
constexpr int64_t kAlignment = 64;
constexpr size_t kLargestVerifiedBytes = 4 << 20;  // That takes a few milliseconds.

struct Header {
  char magic[8];
  uint64_t version;
  uint64_t lengths[3];  // Of the data, the manifest and the cache.
  uint32_t checksums[3];
  uint32_t zeros[3];
};
static_assert(sizeof(Header) == kAlignment);

// The end of a cache. The index lies just before it.
struct Trailer {
  uint64_t index_bytes;
  uint32_t index_checksum;
  uint32_t data_checksum, manifest_checksum;  // Of the parts that the plans were made for.
  uint32_t zero;
  char build_key[64];
};

template <class T>
T read_at(std::span<const std::byte> bytes, size_t offset) {
  T value;
  std::memcpy(&value, bytes.data() + offset, sizeof(T));
  return value;
}

std::span<const int64_t> as_words(std::span<const std::byte> bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % sizeof(int64_t) != 0) {
    throw DamagedFile("the file is damaged: its index is not aligned");
  }
  return {reinterpret_cast<const int64_t*>(bytes.data()), bytes.size() / sizeof(int64_t)};
}

// Zigzag LEB128.
std::vector<int64_t> read_numbers(std::span<const std::byte> bytes) {
  std::vector<int64_t> numbers;
  numbers.reserve(bytes.size());
  uint64_t number = 0;
  int shift = 0;
  for (const std::byte byte : bytes) {
    require(shift < 64, "a number is too long");
    number |= (static_cast<uint64_t>(byte) & 127) << shift;
    shift += 7;
    if (byte >= std::byte{128}) continue;
    numbers.push_back(static_cast<int64_t>(number >> 1 ^ -(number & 1)));
    number = shift = 0;
  }
  return numbers;
}

void require_intact(std::span<const std::byte> bytes, int64_t checksum, const std::string& part) {
  if (checksum_of(bytes) != checksum) {
    throw DamagedFile("the file is damaged: the checksum of " + part + " is wrong");
  }
}

bool is_same_signature(const plan::Signature& lhs, const plan::Signature& rhs) {
  const auto is_same = [](const auto& one, const auto& other) {
    return one.array.type == other.array.type && one.array.dims == other.array.dims;
  };
  return std::ranges::equal(lhs.parameters, rhs.parameters, is_same) &&
         std::ranges::equal(lhs.results, rhs.results, is_same);
}

}  // namespace

SavedFile::SavedFile(std::span<const std::byte> bytes) : bytes_(bytes) {
  const std::string_view start(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!start.starts_with(kMagic)) throw DamagedFile("this is not a .hlite file");
  if (bytes.size() < sizeof(Header)) throw DamagedFile("the file is cut short");
  const auto header = read_at<Header>(bytes, 0);
  if (header.version != kFileVersion) {
    throw Unsupported("the file has version " + std::to_string(header.version) +
                      " of the format, and this release reads version 1\nfix: upgrade hlite");
  }
  size_t end = sizeof(Header), position = 0;
  for (Part* part : {&data_, &manifest_, &cache_}) {
    const uint64_t length = header.lengths[position];
    if (length % kAlignment != 0) throw DamagedFile("the file is damaged: a length is wrong");
    if (length > bytes.size() - end) throw DamagedFile("the file is cut short");
    *part = {bytes.subspan(end, length), header.checksums[position++]};
    end += length;
  }
  if (end < bytes.size()) throw DamagedFile("the file is damaged: it goes on past its end");
  require_intact(manifest_.bytes, manifest_.checksum, "its manifest");
  cache_state_ = read_index();
  if (bytes.size() <= kLargestVerifiedBytes) verify();
}

SavedFile::Cache SavedFile::read_index() {
  if (cache_.bytes.empty()) return Cache::absent;
  if (cache_.bytes.size() < sizeof(Trailer)) return Cache::stale;
  const size_t room = cache_.bytes.size() - sizeof(Trailer);
  const auto trailer = read_at<Trailer>(cache_.bytes, room);
  if (std::string_view(trailer.build_key, sizeof(trailer.build_key)) != build_key() ||
      trailer.data_checksum != data_.checksum || trailer.manifest_checksum != manifest_.checksum) {
    return Cache::stale;
  }
  if (trailer.index_bytes > room) return Cache::damaged;
  try {
    const auto bytes = cache_.bytes.subspan(room - trailer.index_bytes, trailer.index_bytes);
    require_intact(bytes, trailer.index_checksum, "its index");
    PlanReader reader({as_words(bytes), {}});
    plan::SavedIndex index = plan::SavedIndex::read(reader);
    for (const plan::SavedPlan& each : index.plans) {
      require(each.signature.parameters.size() == index.inputs.size() &&
                  each.signature.results.size() == index.outputs.size(),
              "an array has no name");
    }
    index_ = std::move(index);
    return Cache::current;
  } catch (const std::runtime_error&) {
    return Cache::damaged;
  }
}

void SavedFile::verify() {
  require_intact(data_.bytes, data_.checksum, "its module and weights");
  if (checksum_of(cache_.bytes) != cache_.checksum) {
    cache_state_ = Cache::damaged;
    index_ = {};
  }
}

int64_t SavedFile::data_end() const { return sizeof(Header) + data_.bytes.size(); }

std::span<const std::byte> SavedFile::extent(int64_t offset, int64_t bytes) const {
  const int64_t size = std::ssize(bytes_);
  if (offset < 0 || bytes < 0 || offset > size || bytes > size - offset) {
    throw DamagedFile("the file is damaged: a plan reaches past its end");
  }
  return bytes_.subspan(offset, bytes);
}

UnpackedPlan SavedFile::plan(size_t position) const {
  const plan::SavedPlan& saved = index_.plans.at(position);
  const auto bytes = extent(saved.offset, saved.bytes);
  require_intact(bytes, saved.checksum, "a plan");
  require(saved.numbers_start <= saved.bytes, "it starts past its end");
  UnpackedPlan unpacked{read_numbers(bytes.subspan(saved.numbers_start)), {}};
  std::vector<int64_t>& numbers = unpacked.words;
  require(saved.constant_count <= std::ssize(numbers) / 2, "it has too many constants");
  for (int64_t constant = 0; constant < saved.constant_count; ++constant) {
    unpacked.constants.push_back(extent(numbers[2 * constant], numbers[2 * constant + 1]));
  }
  numbers.erase(numbers.begin(), numbers.begin() + 2 * saved.constant_count);
  PlanReader reader(unpacked.source());
  if (!is_same_signature(plan::Signature::read(reader), saved.signature)) {
    throw DamagedFile("the file is damaged: a plan does not have the signature in the index");
  }
  return unpacked;
}

}  // namespace hlite
