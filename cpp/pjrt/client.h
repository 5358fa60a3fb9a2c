// Devices and their memory spaces. They are only labels: all share the processors and the memory.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pjrt/abi.h"

namespace hlite::pjrt {

struct MemorySpace {
  const abi::Memory_FunctionTable* functions;
  int id, kind_id;
  std::string name;
  Device* device;
  std::map<const void*, std::shared_ptr<void>> user_data;

  std::string_view kind() const;
};

struct Device {
  int id;
  std::string short_name, name;
  std::vector<MemorySpace*> memories;  // The first is the default.

  // Throws Failure if it has none of that kind.
  MemorySpace* memory(std::string_view kind) const;
};

struct Client {
  explicit Client(int device_count);

  // Throws Failure if there is none.
  Device* device(int id) const;

  std::vector<Device*> devices;
  std::vector<MemorySpace*> memories;

 private:
  std::deque<Device> own_devices_;
  std::deque<MemorySpace> own_memories_;
};

}  // namespace hlite::pjrt
