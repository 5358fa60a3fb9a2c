#include "library/model.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "library/failure.h"

namespace hlite {
namespace {

constexpr size_t kMostAxesShown = 64;

hlite_array describe(const plan::Port& port, const plan::Array& array) {
  return {port.name.c_str(),
          port.type_name.c_str(),
          {array.dims.size(), array.dims.data()},
          static_cast<size_t>(bytes_of(array))};
}

bool is_same_shape(const hlite_shape& lhs, const hlite_shape& rhs) {
  return lhs.rank == rhs.rank && std::equal(lhs.dims, lhs.dims + lhs.rank, rhs.dims);
}

// As one word for a shell.
std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) || std::string_view("/._-=,").find(c) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? "'\\''" : std::string(1, c);
  return word + "'";
}

}  // namespace

Mapping::Mapping(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat facts{};
  void* start = MAP_FAILED;
  if (file >= 0 && fstat(file, &facts) == 0) {
    const bool has_bytes = S_ISREG(facts.st_mode) && facts.st_size > 0;
    start = has_bytes ? mmap(nullptr, facts.st_size, PROT_READ, MAP_PRIVATE, file, 0) : nullptr;
  }
  const int cause = errno;
  if (file >= 0) close(file);
  if (start == MAP_FAILED) {
    throw Failure(cause == ENOMEM ? HLITE_ERROR_LIMIT : HLITE_ERROR_FILE,
                  "cannot read the file: " + std::generic_category().message(cause));
  }
  if (start) bytes_ = {static_cast<const std::byte*>(start), static_cast<size_t>(facts.st_size)};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

Model::Model(const std::string& path, RunOptions options)
    : path_(path),
      options_(options),
      mapping_(path),
      file_(mapping_.bytes()),
      plans_(file_.index().plans.size()) {
  require_runnable();
  const plan::SavedIndex& index = file_.index();
  for (size_t position = 0; position < plans_.size(); ++position) {
    const plan::Signature& signature = index.plans[position].signature;
    for (size_t at = 0; at < index.inputs.size(); ++at) {
      plans_[position].inputs.push_back(describe(index.inputs[at], signature.parameters[at].array));
    }
    for (size_t at = 0; at < index.outputs.size(); ++at) {
      plans_[position].outputs.push_back(describe(index.outputs[at], signature.results[at].array));
    }
  }
}

void Model::require_runnable() const {
  if (file_.cache() != SavedFile::Cache::current) {
    const char* cause = file_.cache() == SavedFile::Cache::stale ? "are for another build of hlite"
                        : file_.cache() == SavedFile::Cache::damaged ? "are damaged"
                                                                     : "are missing";
    throw Failure(HLITE_ERROR_NO_PLAN, std::string("its plans ") + cause + pack_command(""));
  }
  const plan::SavedIndex& index = file_.index();
  if (index.plans.empty()) {
    throw Failure(HLITE_ERROR_NO_PLAN,
                  "its sizes are symbolic, and it has no plan for any" +
                      pack_command(" --shape " + shell_word(index.example_sizes)));
  }
  load_kernels();
  const auto found = std::ranges::find(index.plans, true, &plan::SavedPlan::needs_python);
  if (found == index.plans.end()) return;
  const Executable loaded(file_.plan(found - index.plans.begin()).source());
  std::string names;
  for (const std::string& name : std::set(loaded.imports().begin(), loaded.imports().end())) {
    names += (names.empty() ? "" : ", ") + name;
  }
  throw Unsupported("the program needs Python, to run " + names);
}

std::string Model::pack_command(const std::string& options) const {
  return "\nfix: hlite pack " + shell_word(path_) + " -o repacked.hlite" + options;
}

size_t Model::find_plan(std::span<const hlite_shape> shapes) const {
  const auto found = std::ranges::find_if(plans_, [&](const Plan& plan) {
    return std::ranges::equal(plan.inputs, shapes, is_same_shape, &hlite_array::shape);
  });
  if (found != plans_.end()) return found - plans_.begin();
  std::string options;
  for (size_t at = 0; at < shapes.size(); ++at) {
    std::string text = std::string(plans_[0].inputs[at].type) + "[";
    for (size_t axis = 0; axis < std::min(shapes[at].rank, kMostAxesShown); ++axis) {
      text += (axis > 0 ? "," : "") + std::to_string(shapes[at].dims[axis]);
    }
    options += " --shape " + shell_word(text + "]");
  }
  throw Failure(HLITE_ERROR_NO_PLAN, "it has no plan for these shapes" + pack_command(options));
}

// Threads that come at once each load the plan, and one copy is kept. There is no lock, which a
// fork could leave held.
const Executable& Model::executable(size_t plan) const {
  std::atomic<const Executable*>& loaded = plans_[plan].loaded;
  const Executable* kept = loaded.load(std::memory_order_acquire);
  if (kept) return *kept;
  RunOptions options = options_;
  options.rank = next_stream_++;
  auto own = std::make_unique<const Executable>(file_.plan(plan).source(), options);
  return loaded.compare_exchange_strong(kept, own.get()) ? *own.release() : *kept;
}

}  // namespace hlite
