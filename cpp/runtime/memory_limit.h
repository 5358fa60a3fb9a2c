// Limits on memory that the system enforces only by killing the process, such as a container's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <sstream>
#include <string>
#include <vector>

namespace hlite {

// The amount on the file's line "KEY 123" or "KEY 123 kB", or 0 if it has none.
inline int64_t bytes_on_line(const std::string& path, const std::string& wanted_key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(line);
    std::string key, unit;
    int64_t amount = 0;
    words >> key >> amount >> unit;
    if (key == wanted_key) return unit == "kB" ? amount << 10 : amount;
  }
  return 0;
}

struct MemoryLimit {
  int64_t bytes;
  std::string owner;  // As a message names it.
  int64_t swap_bytes;
  // The line that tells what counts against it, and cannot be reclaimed.
  std::string usage_file, usage_key;

  int64_t bytes_with_swap() const { return bytes + swap_bytes; }
  int64_t room() const { return bytes_with_swap() - bytes_on_line(usage_file, usage_key); }
};

// How many more bytes fit under all of `limits` at this moment.
inline int64_t room_under(const std::vector<MemoryLimit>& limits) {
  int64_t room = std::numeric_limits<int64_t>::max();
  for (const MemoryLimit& limit : limits) room = std::min(room, limit.room());
  return room;
}

// From now on, a large `Memory` that would not fit throws std::bad_alloc.
void set_memory_limits(std::vector<MemoryLimit> limits);

// Whether `bytes` more would fit under those limits. It gives up idle memory if that is needed.
bool make_room(int64_t bytes);

}  // namespace hlite
