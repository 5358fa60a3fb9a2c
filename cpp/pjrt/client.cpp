#include "pjrt/client.h"

#include <array>
#include <numeric>
#include <span>

#include "pjrt/table.h"

namespace hlite::pjrt {
namespace {

using namespace abi;

constexpr std::array<std::string_view, 3> kMemoryKinds{"device", "pinned_host", "unpinned_host"};
constexpr std::span<const NamedValue> kNoAttributes;

constexpr Memory_FunctionTable kMemoryFunctions{
    {sizeof(Memory_FunctionTable), nullptr},
    sizeof(MemorySpace),
    [](MemorySpace* memory, const void* key) -> void* {
      const auto found = memory->user_data.find(key);
      return found == memory->user_data.end() ? nullptr : found->second.get();
    },
    [](MemorySpace* memory, const void* key, void* data, void (*release)(void*)) {
      memory->user_data[key] = std::shared_ptr<void>(data, release ? release : +[](void*) {});
    }};

int device_count(const Client_Create& call) {
  for (const NamedValue& option : call.create_options) {
    if (option.name.view() == "devices" && option.type == NamedValue_Type::kInt64) {
      return static_cast<int>(option.int64_value);
    }
  }
  return 1;
}

void serve_devices(Table& api) {
  api.answer<DeviceDescription_Id>([](auto& device) { return device.id; });
  api.answer<DeviceDescription_ProcessIndex>([](auto&) { return 0; });
  api.answer<DeviceDescription_Attributes>([](auto&) { return kNoAttributes; });
  api.answer<DeviceDescription_Kind>([](auto&) { return "hlite"; });
  api.answer<DeviceDescription_DebugString>([](auto& d) -> auto& { return d.short_name; });
  api.answer<DeviceDescription_ToString>([](auto& device) -> auto& { return device.name; });
  api.answer<Device_GetDescription>([](auto& device) { return &device; });
  api.answer<Device_IsAddressable>([](auto&) { return true; });
  api.answer<Device_LocalHardwareId>([](auto& device) { return device.id; });
  api.answer<Device_AddressableMemories>([](auto& device) -> auto& { return device.memories; });
  api.answer<Device_DefaultMemory>([](auto& device) { return device.memories[0]; });
  api.serve<Device_GetAttributes>([](auto& call) { lend(call.answer, kNoAttributes); });

  api.answer<Memory_Id>([](auto& memory) { return memory.id; });
  api.answer<Memory_Kind>([](auto& memory) { return memory.kind(); });
  api.answer<Memory_Kind_Id>([](auto& memory) { return memory.kind_id; });
  api.answer<Memory_DebugString>([](auto& memory) -> auto& { return memory.name; });
  api.answer<Memory_ToString>([](auto& memory) -> auto& { return memory.name; });
  api.answer<Memory_AddressableByDevices>([](auto& m) { return std::span(&m.device, 1); });
}

}  // namespace

std::string_view MemorySpace::kind() const { return kMemoryKinds[kind_id]; }

MemorySpace* Device::memory(std::string_view kind) const {
  for (MemorySpace* each : memories) {
    if (each->kind() == kind) return each;
  }
  refuse("a device has no memory of the kind " + std::string(kind));
}

Client::Client(int device_count) {
  for (int id = 0; id < device_count; ++id) {
    const std::string number = std::to_string(id);
    own_devices_.push_back({id, "cpu:" + number, "HliteDevice(id=" + number + ")", {}});
    Device* device = devices.emplace_back(&own_devices_.back());
    for (int kind = 0; kind < std::ssize(kMemoryKinds); ++kind) {
      const std::string name = device->short_name + ":" + std::string(kMemoryKinds[kind]);
      const int memory_id = static_cast<int>(memories.size());
      own_memories_.push_back({&kMemoryFunctions, memory_id, kind, name, device, {}});
      device->memories.push_back(memories.emplace_back(&own_memories_.back()));
    }
  }
}

Device* Client::device(int id) const {
  if (id < 0 || id >= std::ssize(devices)) refuse("there is no device " + std::to_string(id));
  return devices[id];
}

void serve_clients(Table& api) {
  api.serve<Client_Create>([](auto& call) { call.client = new Client(device_count(call)); });
  api.serve<Client_Destroy>([](auto& call) { delete call.self; });
  // Under this name, JAX and the libraries on it apply all that they know of the CPU.
  api.answer<Client_PlatformName>([](auto&) { return "cpu"; });
  api.answer<Client_PlatformVersion>([](auto&) { return "hlite, through the PJRT C API"; });
  api.answer<Client_ProcessIndex>([](auto&) { return 0; });
  api.answer<Client_Devices>([](auto& client) -> auto& { return client.devices; });
  api.answer<Client_AddressableDevices>([](auto& client) -> auto& { return client.devices; });
  api.answer<Client_AddressableMemories>([](auto& client) -> auto& { return client.memories; });
  api.serve<Client_LookupDevice>([](auto& call) { call.device = call.self->device(call.id); });
  api.serve<Client_LookupAddressableDevice>(
      [](auto& call) { call.addressable_device = call.self->device(call.local_hardware_id); });
  api.serve<Client_DefaultDeviceAssignment>([](auto& call) {
    std::iota(call.default_assignment, call.default_assignment + call.default_assignment_size, 0);
  });
  serve_devices(api);
}

}  // namespace hlite::pjrt
