#include <algorithm>

#include "pjrt/program.h"
#include "pjrt/table.h"

namespace hlite::pjrt {
namespace {

using Request = abi::LoadedExecutable_Execute;

class Run final : public hlite::Client {
 public:
  Run(const Program& program, const Request& request) : program_(program), request_(request) {
    if (request.num_devices != program.device_ids.size() ||
        request.num_args != program.parameters.size()) {
      refuse("Execution supplied " + std::to_string(request.num_args) + " arguments on " +
             std::to_string(request.num_devices) + " devices, but the program takes " +
             std::to_string(program.parameters.size()) + " on " +
             std::to_string(program.device_ids.size()));
    }
    wholes_.reserve(request.num_args + program.results.size());
    for (size_t index = 0; index < request.num_args; ++index) wholes_.push_back(joined(index));
    wholes_.resize(request.num_args + program.results.size());
  }

  void run() {
    const auto& parameters = program_.executable().signature().parameters;
    for (size_t index = 0; index < parameters.size(); ++index) {
      if (is_donated(index)) check_passed_once(index);
    }
    std::vector<Argument> arguments;
    arguments.reserve(parameters.size());
    for (size_t index = 0; index < parameters.size(); ++index) {
      const plan::Array& array = parameters[index].array;
      const bool is_writable = is_donated(index) && take(index);
      arguments.push_back({array.type, array.dims, wholes_[index].get(), is_writable});
    }
    program_.executable().run(arguments, *this);
  }

  Data& result(size_t index) { return wholes_[request_.num_args + index]; }

  std::byte* new_result(int64_t index, int64_t bytes) override {
    return (result(index) = allocate(bytes)).get();
  }
  void result_is_argument(int64_t index, int64_t argument) override {
    result(index) = wholes_[argument];
  }
  void poll() override { program_.poll(); }
  void call_import(int64_t function, std::span<const View> inputs, std::span<const View> outputs,
                   const Frame& frame) override {
    program_.call_import(function, inputs, outputs, frame);
  }

 private:
  Data shard(size_t device, size_t index) const {
    const Buffer& buffer = *request_.argument_lists[device][index];
    const Form& expected = *program_.parameters[index].shard_form();
    if (buffer.form->bytes != expected.bytes ||
        (buffer.form->width != expected.width && expected.bytes > 0)) {
      refuse("Executable expected parameter " + std::to_string(index) + " of size " +
             std::to_string(expected.bytes) + " but got buffer with incompatible size " +
             std::to_string(buffer.form->bytes) + " or type");
    }
    return buffer.contents.data();
  }

  Data joined(size_t index) const {
    if (request_.num_devices == 1) return shard(0, index);
    std::vector<Data> shards;
    for (size_t device = 0; device < request_.num_devices; ++device) {
      shards.push_back(shard(device, index));
    }
    return program_.parameters[index].join(shards);
  }

  bool is_donated(size_t index) const {
    return program_.executable().signature().parameters[index].is_donated &&
           !std::ranges::count(request_.options->non_donatable_input_indices, index);
  }

  // A copy would serve, but XLA refuses this, and so a script that did it would run only here.
  void check_passed_once(size_t index) const {
    if (wholes_[index].use_count() <= 2 && request_.num_devices == 1) return;
    const std::span buffers(request_.argument_lists[0], request_.num_args);
    if (std::ranges::count(buffers, buffers[index]) > 1) {
      refuse("argument " + std::to_string(index) + " is donated, and is also passed as another");
    }
  }

  // Deletes a donated argument's buffers. Returns whether nothing else can see its memory.
  bool take(size_t index) {
    bool is_borrowed = false;
    for (size_t device = 0; device < request_.num_devices; ++device) {
      Contents& contents = request_.argument_lists[device][index]->contents;
      is_borrowed |= contents.is_borrowed();
      contents.donate();
    }
    return !is_borrowed && wholes_[index].use_count() == 1;
  }

  const Program& program_;
  const Request& request_;
  std::vector<Data> wholes_;  // The arguments, then the results.
};

}  // namespace

void execute(const Program& program, std::span<MemorySpace* const> memories, Request& call) {
  const size_t count = program.results.size();
  Run run(program, call);
  std::vector<Data> shards(call.num_devices * count);
  try {
    run.run();
    for (size_t at = 0; at < shards.size(); ++at) {
      shards[at] = program.results[at % count].split(run.result(at % count), at / count);
    }
  } catch (const Interrupted&) {
  }
  for (size_t device = 0, at = 0; device < call.num_devices; ++device) {
    for (size_t index = 0; index < count; ++index, ++at) {
      call.output_lists[device][index] = new Buffer{
          program.results[index].shard_form(), memories[at], {std::move(shards[at]), false}};
    }
    if (call.device_complete_events) call.device_complete_events[device] = ready_event();
  }
}

}  // namespace hlite::pjrt
