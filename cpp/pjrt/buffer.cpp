#include "pjrt/buffer.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <span>

#include "pjrt/client.h"
#include "pjrt/strided.h"
#include "pjrt/table.h"
#include "runtime/memory.h"

namespace hlite::pjrt {

using namespace abi;

namespace {

// Tells another library when nothing uses its memory any more.
struct Loan {
  ~Loan() {
    for (const auto& callback : when_over) callback();
  }

  std::vector<std::function<void()>> when_over;
};

}  // namespace

// It has happened, unless it is the end of a loan.
struct Event {
  std::shared_ptr<Loan> loan;
};

// As XLA prints it.
struct Layout {
  std::string text;
};

namespace {

using enum Buffer_Type;

// In the order of `Type`.
constexpr Buffer_Type kBufferTypes[] = {
    PRED,     S8,         S16,    S32,        S64,      U8,       U16,    U32,    U64,
    F16,      BF16,       F32,    F64,        C64,      C128,     S1,     S2,     S4,
    U1,       U2,         U4,     F4E2M1FN,   F6E2M3FN, F6E3M2FN, F8E3M4, F8E4M3, F8E4M3B11FNUZ,
    F8E4M3FN, F8E4M3FNUZ, F8E5M2, F8E5M2FNUZ, F8E8M0FNU};
static_assert(std::size(kBufferTypes) == std::size(plan::kWidths));

constexpr size_t kMostAxes = 64;

// XLA:CPU copies a NumPy array that is less aligned, and scripts that reuse theirs rely on that.
constexpr uintptr_t kAlignmentToBorrow = 64;

int64_t element_bytes(Buffer_Type type) {
  if (type == TOKEN) return 0;
  const auto* found = std::ranges::find(kBufferTypes, type);
  if (found == std::end(kBufferTypes)) refuse("hlite has no such element type");
  return plan::kWidths[found - kBufferTypes];
}

std::shared_ptr<const Form> new_form(Buffer_Type type, const List<int64_t>& dims) {
  return std::make_shared<const Form>(type, std::vector(dims.begin(), dims.end()));
}

Strides strides_in(const Buffer_MemoryLayout* layout, const Form& form) {
  if (!layout) return dense_strides(form.dims, form.width);
  if (layout->type != Buffer_MemoryLayout_Type::Tiled || layout->tiled.num_tiles > 0 ||
      layout->tiled.minor_to_major.size != form.dims.size()) {
    refuse("hlite takes no layout but an order of the axes");
  }
  Strides strides(form.dims.size());
  int64_t stride = form.width;
  for (const int64_t axis : layout->tiled.minor_to_major) {
    strides.at(axis) = stride;
    stride *= form.dims[axis];
  }
  return strides;
}

bool is_in_c_order(const Form& form, std::span<const int64_t> strides) {
  return strides.empty() || is_dense(form.dims, strides, form.width);
}

bool can_borrow(const Form& form, const void* data, std::span<const int64_t> strides,
                uintptr_t alignment) {
  return form.bytes > 0 && reinterpret_cast<uintptr_t>(data) % alignment == 0 &&
         is_in_c_order(form, strides);
}

Data dense_copy(const Form& form, const void* source, std::span<const int64_t> strides = {}) {
  Data copy = allocate(form.bytes);
  if (form.bytes == 0) return copy;
  if (is_in_c_order(form, strides)) {
    std::memcpy(copy.get(), source, form.bytes);
  } else {
    copy_strided(form.dims, form.width, copy.get(), dense_strides(form.dims, form.width),
                 static_cast<const std::byte*>(source), strides);
  }
  return copy;
}

Contents borrowed(const std::shared_ptr<Loan>& loan, const void* data) {
  return {Data(loan, static_cast<std::byte*>(const_cast<void*>(data))), true};
}

template <class Call>
MemorySpace* destination(const Call& call) {
  return call.memory ? call.memory : call.device->memories[0];
}

void from_host(Client_BufferFromHostBuffer& call) {
  const auto form = new_form(call.type, call.dims);
  if (call.device_layout && !is_in_c_order(*form, strides_in(call.device_layout, *form))) {
    throw Failure(Error_Code::UNIMPLEMENTED, "hlite keeps arrays only in the default layout");
  }
  const std::span strides(call.byte_strides.data, call.byte_strides.size);
  if (call.host_buffer_semantics == HostBufferSemantics::kImmutableZeroCopy &&
      can_borrow(*form, call.data, strides, kAlignmentToBorrow)) {
    const auto loan = std::make_shared<Loan>();
    call.buffer = new Buffer{form, destination(call), borrowed(loan, call.data)};
    call.done_with_host_buffer = new Event{loan};
  } else {
    call.buffer =
        new Buffer{form, destination(call), {dense_copy(*form, call.data, strides), false}};
    call.done_with_host_buffer = ready_event();
  }
}

// For DLPack. It copies what it cannot view, since jaxlib's own way to do so fails with a plugin.
void from_foreign(Client_CreateViewOfDeviceBuffer& call) {
  const auto form = new_form(call.element_type, call.dims);
  const Strides strides = strides_in(call.layout, *form);
  void* data = call.device_buffer_ptr;
  const auto loan = std::make_shared<Loan>();
  call.buffer = new Buffer{form, destination(call),
                           can_borrow(*form, data, strides, std::min<int64_t>(form->width, 8))
                               ? borrowed(loan, data)
                               : Contents(dense_copy(*form, data, strides), false)};
  if (call.on_delete_callback) {
    loan->when_over.push_back(
        std::bind_front(call.on_delete_callback, data, call.on_delete_callback_arg));
  }
}

void to_host(Buffer_ToHostBuffer& call) {
  const Form& form = *call.self->form;
  const size_t room = std::exchange(call.dst_size, form.bytes);
  if (!call.dst) return;
  if (room < call.dst_size) refuse("an array does not fit the memory that it is copied to");
  copy_strided(form.dims, form.width, static_cast<std::byte*>(call.dst),
               strides_in(call.host_layout, form), call.self->contents.data().get(),
               dense_strides(form.dims, form.width));
  call.event = ready_event();
}

void serve_events(Table& api) {
  api.serve<Event_Destroy>([](auto& call) {
    if (call.self != ready_event()) delete call.self;
  });
  api.answer<Event_IsReady>([](auto& event) { return event.loan.use_count() <= 1; });
  api.serve<Event_Error>([](auto&) {});
  api.serve<Event_Await>([](auto& call) {
    if (call.self->loan.use_count() > 1) refuse("the end of a loan cannot be awaited");
  });
  api.serve<Event_OnReady>([](auto& call) {
    if (!call.self->loan) return call.callback(nullptr, call.user_arg);
    call.self->loan->when_over.push_back(std::bind_front(call.callback, nullptr, call.user_arg));
  });
}

void serve_layouts(Table& layouts) {
  layouts.serve<Layouts_MemoryLayout_Destroy>([](auto&) {});
  layouts.serve<Layouts_MemoryLayout_Serialize>(
      [](auto& call) { lend(call.answer, call.self->text); });
  layouts.serve<Layouts_PJRT_Client_GetDefaultLayout>(
      [](auto& call) { call.layout = dense_layout(call.dims.size); });
  layouts.answer<Layouts_PJRT_Buffer_MemoryLayout>(
      [](auto& buffer) { return dense_layout(buffer.form->dims.size()); });
}

}  // namespace

Buffer_Type buffer_type(Type type) { return kBufferTypes[static_cast<int>(type)]; }

Form::Form(Buffer_Type type, std::vector<int64_t> sizes)
    : type(type), dims(std::move(sizes)), width(element_bytes(type)), bytes(width) {
  if (dims.size() > kMostAxes) refuse("an array has more than 64 axes");
  for (const int64_t dim : dims) {
    if (__builtin_mul_overflow(bytes, dim, &bytes)) throw std::bad_alloc();
  }
}

Data allocate(int64_t bytes) {
  try {
    auto memory = std::make_shared<Memory>(bytes);
    std::byte* first = memory->data();
    return Data(std::move(memory), first);
  } catch (const std::bad_alloc&) {
    throw std::length_error("Out of memory allocating " + std::to_string(bytes) + " bytes");
  }
}

Data Contents::data() const {
  const std::lock_guard lock(mutex_);
  if (!data_) refuse("Buffer has been deleted or donated.");
  return data_;
}

bool Contents::is_deleted() const {
  const std::lock_guard lock(mutex_);
  return !data_;
}

// These three let go of the memory after the lock, since the end of a loan calls out.

void Contents::remove() {
  Data last;
  const std::lock_guard lock(mutex_);
  last.swap(data_);
}

void Contents::donate() {
  Data last;
  const std::lock_guard lock(mutex_);
  if (viewers_ == 0) last.swap(data_);
}

void Contents::remove_viewer() {
  Data last;
  const std::lock_guard lock(mutex_);
  if (--viewers_ == 0) last.swap(viewed_);
}

void Contents::add_viewer() {
  const std::lock_guard lock(mutex_);
  if (!data_) refuse("Buffer has been deleted or donated.");
  viewed_ = data_;
  ++viewers_;
}

Event* ready_event() {
  static Event* const event = new Event;
  return event;
}

Layout* dense_layout(size_t rank) {
  static auto* const layouts = [] {
    auto* made = new std::array<Layout, kMostAxes + 1>;
    std::string axes;
    for (size_t count = 0; count <= kMostAxes; ++count) {
      (*made)[count].text = "{" + axes + "}";
      axes = std::to_string(count) + (count ? "," : "") + axes;
    }
    return made;
  }();
  return &layouts->at(rank);
}

void serve_buffers(const Tables& tables) {
  Table& api = tables.api;
  api.serve<Client_BufferFromHostBuffer>([](auto& call) { from_host(call); });
  api.serve<Client_CreateViewOfDeviceBuffer>([](auto& call) { from_foreign(call); });
  api.serve<Client_CreateUninitializedBuffer>([](auto& call) {
    const auto form = new_form(call.shape_element_type, call.shape_dims);
    call.buffer = new Buffer{form, destination(call), {allocate(form->bytes), false}};
  });
  api.serve<Buffer_CopyToMemory>([](auto& call) {
    const auto& [form, memory, contents] = *call.self;
    call.dst_buffer =
        new Buffer{form, call.dst_memory, {dense_copy(*form, contents.data().get()), false}};
  });
  api.serve<Buffer_ToHostBuffer>([](auto& call) { to_host(call); });
  api.serve<Buffer_Destroy>([](auto& call) { delete call.self; });
  api.serve<Buffer_Delete>([](auto& call) { call.self->contents.remove(); });

  api.answer<Buffer_ElementType>([](auto& buffer) { return buffer.form->type; });
  api.answer<Buffer_Dimensions>([](auto& buffer) -> auto& { return buffer.form->dims; });
  api.answer<Buffer_UnpaddedDimensions>([](auto& buffer) -> auto& { return buffer.form->dims; });
  api.answer<Buffer_DynamicDimensionIndices>([](auto&) { return std::span<const size_t>(); });
  api.answer<Buffer_OnDeviceSizeInBytes>([](auto& buffer) { return buffer.form->bytes; });
  api.answer<Buffer_Device>([](auto& buffer) { return buffer.memory->device; });
  api.answer<Buffer_Memory>([](auto& buffer) { return buffer.memory; });
  api.answer<Buffer_IsDeleted>([](auto& buffer) { return buffer.contents.is_deleted(); });
  api.answer<Buffer_IsOnCpu>([](auto&) { return true; });
  api.answer<Buffer_ReadyEvent>([](auto&) { return ready_event(); });

  api.answer<Buffer_OpaqueDeviceMemoryDataPointer>([](auto& b) { return b.contents.data().get(); });
  api.answer<Buffer_UnsafePointer>(
      [](auto& buffer) { return reinterpret_cast<uintptr_t>(buffer.contents.data().get()); });
  api.serve<Buffer_IncreaseExternalReferenceCount>(
      [](auto& call) { call.self->contents.add_viewer(); });
  api.serve<Buffer_DecreaseExternalReferenceCount>(
      [](auto& call) { call.self->contents.remove_viewer(); });
  serve_events(api);
  serve_layouts(tables.layouts);
}

}  // namespace hlite::pjrt
