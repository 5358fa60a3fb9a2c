// A compiled program, as the plugin needs it. Compiling and host steps are the embedder's.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pjrt/port.h"
#include "runtime/executable.h"

namespace hlite::pjrt {

// Ends a call without an error, and with its results deleted. Whoever throws it tells the user.
struct Interrupted {};

// Any thread may use one and destroy it. Its methods throw Failure.
class Program {
 public:
  virtual ~Program() = default;

  virtual const Executable& executable() const = 0;
  // As in `hlite::Client`. These two may also throw Interrupted.
  virtual void poll() const = 0;
  virtual void call_import(int64_t function, std::span<const View> inputs,
                           std::span<const View> outputs, const Frame& frame) const = 0;

  // The StableHLO that it was compiled from.
  virtual std::string text() const = 0;
  virtual std::string serialize() const = 0;
  virtual std::map<std::string, float> costs() const = 0;

  std::string name, fingerprint;
  std::vector<int> device_ids;
  std::string device_assignment;  // A serialized xla.DeviceAssignmentProto.
  std::vector<Port> parameters, results;
};

// `options` is a serialized xla.CompileOptionsProto.
struct Compiler {
  std::shared_ptr<const Program> (*compile)(std::string_view code, std::string_view options);
  std::shared_ptr<const Program> (*deserialize)(std::string_view serialized);
};

// Call it before jaxlib makes a client.
void set_compiler(Compiler compiler);

// `memories` has the place of each result on the first device, then on the second, and so on.
void execute(const Program& program, std::span<MemorySpace* const> memories,
             abi::LoadedExecutable_Execute& call);

}  // namespace hlite::pjrt
