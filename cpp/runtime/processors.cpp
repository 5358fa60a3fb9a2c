#include "runtime/processors.h"

#ifdef __linux__
#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string>
#include <string_view>

namespace hlite {
namespace {

using Processors = std::vector<int>;  // In ascending order.

constexpr std::array kPinningVariables{"OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY",
                                       "KMP_AFFINITY"};
// Wheels add a hash to these names.
constexpr std::array kOpenMpNames{"libgomp", "libomp.", "libomp-", "libiomp"};

Processors own_affinity() {
  Processors processors;
  if (cpu_set_t set; sched_getaffinity(0, sizeof set, &set) == 0) {
    for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
      if (CPU_ISSET(processor, &set)) processors.push_back(processor);
    }
  }
  return processors;
}

std::vector<std::string> loaded_openmp_paths() {
  std::vector<std::string> paths;
  const auto note = [](dl_phdr_info* library, size_t, void* found) {
    const std::string_view path = library->dlpi_name, name = path.substr(path.rfind('/') + 1);
    if (std::ranges::any_of(kOpenMpNames, [&](auto start) { return name.starts_with(start); })) {
      static_cast<std::vector<std::string>*>(found)->emplace_back(path);
    }
    return 0;
  };
  dl_iterate_phdr(note, &paths);
  return paths;
}

std::vector<Processors> places_of(const std::string& openmp_path) {
  void* library = dlopen(openmp_path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (!library) return {};
  const auto count = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_num_places"));
  const auto size = reinterpret_cast<int (*)(int)>(dlsym(library, "omp_get_place_num_procs"));
  const auto list = reinterpret_cast<void (*)(int, int*)>(dlsym(library, "omp_get_place_proc_ids"));
  std::vector<Processors> places(count && size && list ? count() : 0);
  for (int index = 0; index < std::ssize(places); ++index) {
    places[index].resize(size(index));
    list(index, places[index].data());
    std::ranges::sort(places[index]);
  }
  dlclose(library);
  return places;
}

}  // namespace

std::vector<int> usable_processors() {
  const Processors own = own_affinity();
  // Asking LLVM's OpenMP for its places starts it, so ask only if it may have pinned this thread.
  if (std::ssize(own) == sysconf(_SC_NPROCESSORS_ONLN) ||
      std::ranges::none_of(kPinningVariables, [](auto name) { return std::getenv(name); })) {
    return own;
  }
  for (const std::string& path : loaded_openmp_paths()) {
    const std::vector<Processors> places = places_of(path);
    if (std::ranges::count(places, own) == 0) continue;
    Processors all;
    for (const Processors& place : places) all.insert(all.end(), place.begin(), place.end());
    std::ranges::sort(all);
    all.erase(std::unique(all.begin(), all.end()), all.end());
    return all;
  }
  return own;
}

void allow_processors(pthread_t thread, const std::vector<int>& processors) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const int processor : processors) CPU_SET(processor, &set);
  pthread_setaffinity_np(thread, sizeof set, &set);
}

int current_processor() { return sched_getcpu(); }

void leave_processor(int processor) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t others = allowed;
  CPU_CLR(processor, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0)
    sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace hlite
#else
namespace hlite {

std::vector<int> usable_processors() { return {}; }
void allow_processors(pthread_t, const std::vector<int>&) {}
int current_processor() { return -1; }
void leave_processor(int) {}

}  // namespace hlite
#endif
