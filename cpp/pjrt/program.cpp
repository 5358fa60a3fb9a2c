#include "pjrt/program.h"

#include <atomic>
#include <cstring>
#include <mutex>

#include "pjrt/client.h"
#include "pjrt/table.h"

namespace hlite::pjrt {

using namespace abi;

namespace {

Compiler compiler;

// Texts that a program owns, as jaxlib reads a list of them.
struct Texts {
  void add(const std::string& text) {
    starts.push_back(text.data());
    sizes.push_back(text.size());
  }
  Lists<const char*> lists() const { return {starts.size(), starts.data(), sizes.data()}; }

  std::vector<const char*> starts;
  std::vector<size_t> sizes;
};

// The facts about a program's parameters or results, a list for each.
struct Columns {
  explicit Columns(const std::vector<Port>& ports) {
    for (const Port& port : ports) {
      const Form& form = *port.shard_form();
      types.push_back(form.type);
      dims.insert(dims.end(), form.dims.begin(), form.dims.end());
      ranks.push_back(form.dims.size());
      layouts.push_back(dense_layout(form.dims.size()));
      memory_kinds.add(port.placement().memory_kind);
      if (!port.placement().sharding.empty()) shardings.add(port.placement().sharding);
      bytes += form.bytes;
    }
  }

  std::vector<Buffer_Type> types;
  std::vector<int64_t> dims;
  std::vector<size_t> ranks;
  std::vector<Layout*> layouts;
  Texts memory_kinds, shardings;
  int64_t bytes = 0;
};

// A program on the devices of one client.
struct Loaded {
  Loaded(const Client& client, std::shared_ptr<const pjrt::Program> compiled)
      : program(std::move(compiled)), parameters(program->parameters), results(program->results) {
    for (const int id : program->device_ids) {
      logical_ids.push_back({0, static_cast<int>(devices.size())});
      devices.push_back(client.device(id));
      for (const Port& result : program->results) {
        result_memories.push_back(devices.back()->memory(result.placement().memory_kind));
      }
    }
  }

  const std::vector<NamedValue>& costs() {
    std::map<std::string, float> found = program->costs();  // It may wait for another thread.
    std::call_once(has_costs_, [&] {
      costs_ = std::move(found);
      for (const auto& [name, value] : costs_) {
        NamedValue& each = named_costs_.emplace_back();
        each.struct_size = sizeof(each);
        each.name = name;
        each.type = NamedValue_Type::kFloat;
        each.float_value = value;
        each.value_size = 1;
      }
    });
    return named_costs_;
  }

  std::shared_ptr<const pjrt::Program> program;
  Columns parameters, results;
  std::vector<Device*> devices;
  std::vector<LogicalDeviceIds> logical_ids;
  std::vector<MemorySpace*> result_memories;
  std::atomic<bool> is_deleted = false;

 private:
  std::once_flag has_costs_;
  std::map<std::string, float> costs_;
  std::vector<NamedValue> named_costs_;
};

}  // namespace

struct ProgramHandle {
  Loaded* operator->() const { return loaded.get(); }

  std::shared_ptr<Loaded> loaded;
};

namespace {

ProgramHandle* load(const Client& client, std::shared_ptr<const pjrt::Program> program) {
  return new ProgramHandle{std::make_shared<Loaded>(client, std::move(program))};
}

// jaxlib asks twice: for the size, and then with memory of that size.
void write_text(Executable_OptimizedProgram& call) {
  const std::string text = (*call.self)->program->text();
  call.program->format = "mlir";
  if (call.program->code) {
    if (call.program->code_size < text.size()) refuse("the program's text does not fit");
    std::memcpy(call.program->code, text.data(), text.size());
  }
  call.program->code_size = text.size();
}

void serialize(Executable_Serialize& call) {
  auto* serialized = new std::string((*call.self)->program->serialize());
  call.answer.items = *serialized;
  call.answer.owner = serialized;
  call.answer.release = [](void* owner) { delete static_cast<std::string*>(owner); };
}

// The arguments and results are those of one device. The temporaries serve all.
void measure_memory(Executable_GetCompiledMemoryStats& call) {
  const Loaded& loaded = *call.self->loaded;
  const plan::Signature& signature = loaded.program->executable().signature();
  std::memset(&call.generated_code_size_in_bytes, 0,
              call.struct_size - sizeof(Action<0, ProgramHandle>));
  call.argument_size_in_bytes = loaded.parameters.bytes;
  call.output_size_in_bytes = loaded.results.bytes;
  call.temp_size_in_bytes = signature.arena_bytes;
  for (size_t index = 0; index < signature.results.size(); ++index) {
    if (!signature.results[index].home) continue;
    call.alias_size_in_bytes += loaded.program->results[index].shard_form()->bytes;
  }
  call.peak_memory_in_bytes = call.total_size_in_bytes =
      call.argument_size_in_bytes + call.output_size_in_bytes + call.temp_size_in_bytes -
      call.alias_size_in_bytes;
}

// With no results, jaxlib wants the sharding of an empty tuple. No bytes at all say "replicated".
Lists<const char*> result_shardings(const Loaded& loaded) {
  static constexpr const char* kStart = "";
  static constexpr size_t kSize = 0;
  if (loaded.results.types.empty() && loaded.devices.size() > 1) return {1, &kStart, &kSize};
  return loaded.results.shardings.lists();
}

void serve_signatures(const Tables& tables) {
  const auto& [api, layouts, shardings] = tables;
  api.answer<Executable_NumOutputs>([](auto& p) { return p->results.types.size(); });
  api.answer<Executable_OutputElementTypes>([](auto& p) -> auto& { return p->results.types; });
  api.answer<Executable_OutputDimensions>([](auto& p) {
    return Lists<int64_t>{p->results.ranks.size(), p->results.dims.data(), p->results.ranks.data()};
  });
  api.answer<Executable_OutputMemoryKinds>([](auto& p) { return p->results.memory_kinds.lists(); });
  api.answer<Executable_ParameterMemoryKinds>(
      [](auto& p) { return p->parameters.memory_kinds.lists(); });
  layouts.answer<Layouts_PJRT_Executable_GetOutputLayouts>(
      [](auto& p) -> auto& { return p->results.layouts; });
  layouts.answer<Layouts_PJRT_Executable_GetParameterLayouts>(
      [](auto& p) -> auto& { return p->parameters.layouts; });
  shardings.answer<Shardings_PJRT_Executable_OutputShardings>(
      [](auto& p) { return result_shardings(*p.loaded); });
  shardings.answer<Shardings_PJRT_Executable_ParameterShardings>(
      [](auto& p) { return p->parameters.shardings.lists(); });
}

}  // namespace

void set_compiler(Compiler given) { compiler = given; }

void serve_programs(const Tables& tables) {
  Table& api = tables.api;
  api.serve<Client_Compile>([](auto& call) {
    if (call.program->format.view() != "mlir") refuse("hlite's backend compiles only MLIR");
    const std::string_view code(call.program->code, call.program->code_size);
    call.executable = load(*call.self, compiler.compile(code, call.compile_options.view()));
  });
  api.serve<Executable_DeserializeAndLoad>([](auto& call) {
    call.loaded_executable =
        load(*call.self, compiler.deserialize(call.serialized_executable.view()));
  });
  api.serve<Executable_Serialize>([](auto& call) { serialize(call); });
  api.serve<Executable_Destroy>([](auto& call) { delete call.self; });
  api.serve<LoadedExecutable_Destroy>([](auto& call) { delete call.self; });
  api.serve<LoadedExecutable_Delete>([](auto& call) { (*call.self)->is_deleted = true; });
  api.answer<LoadedExecutable_IsDeleted>([](auto& p) { return p->is_deleted.load(); });
  api.answer<LoadedExecutable_GetExecutable>([](auto& p) { return new ProgramHandle(p); });
  api.serve<LoadedExecutable_Execute>([](auto& call) {
    const Loaded& loaded = *call.self->loaded;
    execute(*loaded.program, loaded.result_memories, call);
  });

  api.answer<Executable_Name>([](auto& p) -> auto& { return p->program->name; });
  api.answer<Executable_Fingerprint>([](auto& p) -> auto& { return p->program->fingerprint; });
  api.answer<Executable_NumReplicas>([](auto&) { return 1; });
  api.answer<Executable_NumPartitions>([](auto& p) { return p->devices.size(); });
  api.answer<LoadedExecutable_AddressableDevices>([](auto& p) -> auto& { return p->devices; });
  api.answer<LoadedExecutable_AddressableDeviceLogicalIds>(
      [](auto& p) -> auto& { return p->logical_ids; });
  api.serve<LoadedExecutable_GetDeviceAssignment>(
      [](auto& call) { lend(call.answer, (*call.self)->program->device_assignment); });
  api.answer<Executable_SizeOfGeneratedCodeInBytes>([](auto&) { return 0; });
  api.answer<Executable_GetCostAnalysis>([](auto& p) -> auto& { return p->costs(); });
  api.serve<Executable_OptimizedProgram>([](auto& call) { write_text(call); });
  api.serve<Executable_GetCompiledMemoryStats>([](auto& call) { measure_memory(call); });
  serve_signatures(tables);
}

}  // namespace hlite::pjrt
