// The part of PJRT's C interface that we serve. scripts/check_pjrt_abi.py compares it with XLA's.
//
// A function takes one record, which has XLA's name less "PJRT_" and "_Args". We leave out the last
// fields of a record where we use none of them, so a caller's is never shorter than ours.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hlite::pjrt {

// The caller holds these only by pointer.
struct Buffer;
struct Client;
struct Device;  // Also its own description.
struct Error;
struct Event;
struct Layout;
struct MemorySpace;
struct ProgramHandle;  // An executable, loaded or not.

namespace abi {

inline constexpr int kMinorVersion = 115;

enum class Error_Code : int {
  INVALID_ARGUMENT = 3,
  RESOURCE_EXHAUSTED = 8,
  UNIMPLEMENTED = 12,
  INTERNAL = 13
};

// clang-format off
enum class Buffer_Type : int {
  PRED = 1, S8, S16, S32, S64, U8, U16, U32, U64, F16, F32, F64, BF16, C64, C128, F8E5M2, F8E4M3FN,
  F8E4M3B11FNUZ, F8E5M2FNUZ, F8E4M3FNUZ, S4, U4, TOKEN, S2, U2, F8E4M3, F8E3M4, F8E8M0FNU, F4E2M1FN,
  S1, U1, F6E2M3FN, F6E3M2FN
};
// clang-format on

enum class HostBufferSemantics : int { kImmutableZeroCopy = 2 };
enum class Buffer_MemoryLayout_Type : int { Tiled = 0 };
enum class NamedValue_Type : int { kInt64 = 1, kFloat = 3 };
enum class Extension_Type : int { Layouts = 4, Shardings = 19 };

// Forms that recur.

template <class T>
struct List {
  const T* data;
  size_t size;

  const T* begin() const { return data; }
  const T* end() const { return data + size; }
  template <class Range>
  void operator=(const Range& range) {
    data = range.data();
    size = range.size();
  }
};

struct Text : List<char> {
  void operator=(std::string_view text) { List::operator=(text); }
  std::string_view view() const { return {data, size}; }
};

template <class T>
struct CountFirst {
  size_t size;
  const T* data;

  template <class Range>
  void operator=(const Range& range) {
    data = range.data();
    size = range.size();
  }
};

template <class T>
struct Lists {
  size_t count;
  const T* items;
  const size_t* sizes;
};

// The caller passes `owner` to `release` when it has read the items.
template <class T>
struct Lent {
  T items;
  void* owner;
  void (*release)(void* owner);
};

struct Record {
  size_t struct_size;
  const void* extension_start;
};

// `slot` is the function's position in the table of the API, or else of its extension.
template <int slot>
struct Call : Record {
  static constexpr int kSlot = slot;
};

template <int slot, class Self>
struct Action : Call<slot> {
  Self* self;
};

template <int slot, class Self, class Answer>
struct Query : Action<slot, Self> {
  Answer answer;
};

// Data.

struct Api : Record {
  struct : Record {
    int major_version, minor_version;
  } pjrt_api_version;
};

struct Extension_Base {
  size_t struct_size;
  Extension_Type type;
  const Extension_Base* next;
};

struct Error_FunctionTable {
  size_t struct_size, instance_size;
  const void* extension_start;
  void (*destroy)(Error*);
  void (*message)(const Error*, const char** data, size_t* size);
  Error_Code (*get_code)(const Error*);
  void (*for_each_payload)(const Error*, void* visitor, void* context);
};

struct Memory_FunctionTable : Record {
  size_t instance_struct_size;
  void* (*get_user_data)(MemorySpace*, const void* key);
  void (*set_user_data)(MemorySpace*, const void* key, void* data, void (*release)(void*));
};

struct NamedValue : Record {
  Text name;
  NamedValue_Type type;
  union {
    int64_t int64_value;
    float float_value;
  };
  size_t value_size;
};

struct Buffer_MemoryLayout : Record {
  struct : Record {
    List<int64_t> minor_to_major;
    const int64_t* tile_dims;
    const size_t* tile_dim_sizes;
    size_t num_tiles;
  } tiled;
  Buffer_MemoryLayout_Type type;
};

struct LogicalDeviceIds {
  int replica, partition;
};

struct Program : Record {
  char* code;
  size_t code_size;
  Text format;
};

struct ExecuteOptions : Record {
  void *send_callbacks, *recv_callbacks;
  size_t num_send_ops, num_recv_ops;
  int launch_id;
  List<int64_t> non_donatable_input_indices;
};

// The plugin, errors and events.

struct Error_Destroy : Action<0, Error> {};
struct Error_Message : Query<1, const Error, Text> {};
struct Error_GetCode : Query<2, const Error, Error_Code> {};
struct Error_ForEachPayload : Call<132> {};
struct Plugin_Initialize : Call<3> {};
struct Plugin_Attributes : Call<4> {
  List<NamedValue> attributes;
};
struct Event_Destroy : Action<5, Event> {};
struct Event_IsReady : Query<6, Event, bool> {};
struct Event_Error : Action<7, Event> {};
struct Event_Await : Action<8, Event> {};
struct Event_OnReady : Action<9, Event> {
  void (*callback)(Error*, void* user_arg);
  void* user_arg;
};

// Clients, devices and memory spaces.

struct Client_Create : Call<10> {
  List<NamedValue> create_options;
  void *kv_get_callback, *kv_get_user_arg, *kv_put_callback, *kv_put_user_arg;
  Client* client;
};
struct Client_Destroy : Action<11, Client> {};
struct Client_PlatformName : Query<12, Client, Text> {};
struct Client_ProcessIndex : Query<13, Client, int> {};
struct Client_PlatformVersion : Query<14, Client, Text> {};
struct Client_Devices : Query<15, Client, List<Device*>> {};
struct Client_AddressableDevices : Query<16, Client, List<Device*>> {};
struct Client_LookupDevice : Action<17, Client> {
  int id;
  Device* device;
};
struct Client_LookupAddressableDevice : Action<18, Client> {
  int local_hardware_id;
  Device* addressable_device;
};
struct Client_AddressableMemories : Query<19, Client, List<MemorySpace*>> {};
struct Client_DefaultDeviceAssignment : Action<21, Client> {
  int num_replicas, num_partitions;
  size_t default_assignment_size;
  int* default_assignment;
};

struct DeviceDescription_Id : Query<23, Device, int> {};
struct DeviceDescription_ProcessIndex : Query<24, Device, int> {};
struct DeviceDescription_Attributes : Query<25, Device, CountFirst<NamedValue>> {};
struct DeviceDescription_Kind : Query<26, Device, Text> {};
struct DeviceDescription_DebugString : Query<27, Device, Text> {};
struct DeviceDescription_ToString : Query<28, Device, Text> {};
struct Device_GetDescription : Query<29, Device, Device*> {};
struct Device_IsAddressable : Query<30, Device, bool> {};
struct Device_LocalHardwareId : Query<31, Device, int> {};
struct Device_AddressableMemories : Query<32, Device, List<MemorySpace*>> {};
struct Device_DefaultMemory : Query<33, Device, MemorySpace*> {};
struct Device_GetAttributes : Query<128, Device, Lent<List<NamedValue>>> {};

struct Memory_Id : Query<35, MemorySpace, int> {};
struct Memory_Kind : Query<36, MemorySpace, Text> {};
struct Memory_DebugString : Query<37, MemorySpace, Text> {};
struct Memory_ToString : Query<38, MemorySpace, Text> {};
struct Memory_AddressableByDevices : Query<39, MemorySpace, List<Device*>> {};
struct Memory_Kind_Id : Query<97, MemorySpace, int> {};

// Buffers.

struct Client_BufferFromHostBuffer : Action<22, Client> {
  const void* data;
  Buffer_Type type;
  List<int64_t> dims, byte_strides;
  HostBufferSemantics host_buffer_semantics;
  Device* device;
  MemorySpace* memory;
  const Buffer_MemoryLayout* device_layout;
  Event* done_with_host_buffer;
  Buffer* buffer;
};
struct Client_CreateViewOfDeviceBuffer : Action<93, Client> {
  void* device_buffer_ptr;
  List<int64_t> dims;
  Buffer_Type element_type;
  const Buffer_MemoryLayout* layout;
  Device* device;
  void (*on_delete_callback)(void* data, void* argument);
  void* on_delete_callback_arg;
  intptr_t stream;
  Buffer* buffer;
  MemorySpace* memory;
};
struct Client_CreateUninitializedBuffer : Action<112, Client> {
  List<int64_t> shape_dims;
  Buffer_Type shape_element_type;
  const Buffer_MemoryLayout* shape_layout;
  Device* device;
  MemorySpace* memory;
  Buffer* buffer;
};

struct Buffer_Destroy : Action<58, Buffer> {};
struct Buffer_ElementType : Query<59, Buffer, Buffer_Type> {};
struct Buffer_Dimensions : Query<60, Buffer, List<int64_t>> {};
struct Buffer_UnpaddedDimensions : Query<61, Buffer, List<int64_t>> {};
struct Buffer_DynamicDimensionIndices : Query<62, Buffer, List<size_t>> {};
struct Buffer_OnDeviceSizeInBytes : Query<64, Buffer, size_t> {};
struct Buffer_Device : Query<65, Buffer, Device*> {};
struct Buffer_Memory : Query<66, Buffer, MemorySpace*> {};
struct Buffer_Delete : Action<67, Buffer> {};
struct Buffer_IsDeleted : Query<68, Buffer, bool> {};
struct Buffer_ToHostBuffer : Action<70, Buffer> {
  const Buffer_MemoryLayout* host_layout;
  void* dst;
  size_t dst_size;
  Event* event;
};
struct Buffer_IsOnCpu : Query<71, Buffer, bool> {};
struct Buffer_ReadyEvent : Query<72, Buffer, Event*> {};
struct Buffer_UnsafePointer : Query<73, Buffer, uintptr_t> {};
struct Buffer_IncreaseExternalReferenceCount : Action<74, Buffer> {};
struct Buffer_DecreaseExternalReferenceCount : Action<75, Buffer> {};
struct Buffer_OpaqueDeviceMemoryDataPointer : Query<76, Buffer, void*> {};
struct Buffer_CopyToMemory : Action<92, Buffer> {
  MemorySpace* dst_memory;
  Buffer* dst_buffer;
};

// Executables.

struct Client_Compile : Action<20, Client> {
  const Program* program;
  Text compile_options;
  ProgramHandle* executable;
};
struct Executable_DeserializeAndLoad : Action<56, Client> {
  Text serialized_executable;
  ProgramHandle* loaded_executable;
};

struct Executable_Destroy : Action<40, ProgramHandle> {};
struct Executable_Name : Query<41, ProgramHandle, Text> {};
struct Executable_NumReplicas : Query<42, ProgramHandle, size_t> {};
struct Executable_NumPartitions : Query<43, ProgramHandle, size_t> {};
struct Executable_NumOutputs : Query<44, ProgramHandle, size_t> {};
struct Executable_SizeOfGeneratedCodeInBytes : Query<45, ProgramHandle, int64_t> {};
struct Executable_GetCostAnalysis : Query<46, ProgramHandle, CountFirst<NamedValue>> {};
struct Executable_OutputMemoryKinds : Query<47, ProgramHandle, Lists<const char*>> {};
struct Executable_OptimizedProgram : Action<48, ProgramHandle> {
  Program* program;
};
struct Executable_Serialize : Query<49, ProgramHandle, Lent<Text>> {};
struct Executable_OutputElementTypes : Query<90, ProgramHandle, List<Buffer_Type>> {};
struct Executable_OutputDimensions : Query<91, ProgramHandle, Lists<int64_t>> {};
struct Executable_Fingerprint : Query<94, ProgramHandle, Text> {};
struct Executable_GetCompiledMemoryStats : Action<96, ProgramHandle> {
  int64_t generated_code_size_in_bytes, argument_size_in_bytes, output_size_in_bytes;
  int64_t alias_size_in_bytes, temp_size_in_bytes;
  int64_t host_generated_code_size_in_bytes, host_argument_size_in_bytes, host_output_size_in_bytes;
  int64_t host_alias_size_in_bytes, host_temp_size_in_bytes;
  int64_t peak_memory_in_bytes, total_size_in_bytes;
};
struct Executable_ParameterMemoryKinds : Query<134, ProgramHandle, Lists<const char*>> {};

struct LoadedExecutable_Destroy : Action<50, ProgramHandle> {};
struct LoadedExecutable_GetExecutable : Query<51, ProgramHandle, ProgramHandle*> {};
struct LoadedExecutable_AddressableDevices : Query<52, ProgramHandle, List<Device*>> {};
struct LoadedExecutable_AddressableDeviceLogicalIds
    : Query<130, ProgramHandle, List<LogicalDeviceIds>> {};
struct LoadedExecutable_Delete : Action<53, ProgramHandle> {};
struct LoadedExecutable_IsDeleted : Query<54, ProgramHandle, bool> {};
struct LoadedExecutable_Execute : Action<55, ProgramHandle> {
  const ExecuteOptions* options;
  Buffer* const* const* argument_lists;
  size_t num_devices, num_args;
  Buffer** const* output_lists;
  Event** device_complete_events;
};
struct LoadedExecutable_GetDeviceAssignment : Query<117, ProgramHandle, Lent<Text>> {};

// The extension for layouts.

struct Layouts_MemoryLayout_Destroy : Action<0, Layout> {};
struct Layouts_MemoryLayout_Serialize : Query<1, Layout, Lent<Text>> {};
struct Layouts_PJRT_Client_GetDefaultLayout : Action<2, Client> {
  Buffer_Type type;
  List<int64_t> dims;
  Layout* layout;
};
struct Layouts_PJRT_Buffer_MemoryLayout : Query<3, Buffer, Layout*> {};
struct Layouts_PJRT_Executable_GetOutputLayouts : Query<5, ProgramHandle, CountFirst<Layout*>> {};
struct Layouts_PJRT_Executable_GetParameterLayouts : Query<6, ProgramHandle, CountFirst<Layout*>> {
};

// The extension for shardings.

struct Shardings_PJRT_Executable_ParameterShardings : Query<0, ProgramHandle, Lists<const char*>> {
};
struct Shardings_PJRT_Executable_OutputShardings : Query<1, ProgramHandle, Lists<const char*>> {};

}  // namespace abi
}  // namespace hlite::pjrt
