#include "runtime/container.h"

#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <fstream>
#include <thread>

#include "runtime/processors.h"

namespace hlite {
namespace {

constexpr int64_t kUnlimited = INT64_MAX;

// The number that a file has after `skipped` others. A missing file, "max" and -1 set no limit.
int64_t number_in(const std::string& path, int skipped = 0) {
  std::ifstream file(path);
  int64_t number = -1;
  for (int at = 0; at <= skipped; ++at) file >> number;
  return file && number >= 0 ? number : kUnlimited;
}

// The folders of this process's groups and of those above them, in versions 1 and 2.
std::vector<std::string> control_groups(const std::string& root, const std::string& controller) {
  const std::string mount = root + "/sys/fs/cgroup";
  std::vector<std::string> groups = {mount + "/" + controller, mount};
  std::ifstream file(root + "/proc/self/cgroup");
  std::string id, controllers, path;
  while (std::getline(std::getline(std::getline(file, id, ':'), controllers, ':'), path)) {
    const bool is_listed = ("," + controllers + ",").find("," + controller + ",") != path.npos;
    if (!is_listed && !controllers.empty()) continue;
    const std::string top = is_listed ? mount + "/" + controllers : mount;
    if (path == "/" || !path.starts_with('/')) path.clear();
    for (;; path.erase(path.rfind('/'))) {
      if (std::ranges::count(groups, top + path) == 0) groups.push_back(top + path);
      if (path.empty()) break;
    }
  }
  return groups;
}

}  // namespace

std::vector<int64_t> quota_cores(const std::string& root) {
  std::vector<int64_t> quotas;
  const auto add = [&](int64_t quota, int64_t period) {
    if (quota < kUnlimited && period > 0) quotas.push_back(quota / period + (quota % period > 0));
  };
  for (const std::string& group : control_groups(root, "cpu")) {
    add(number_in(group + "/cpu.max"), number_in(group + "/cpu.max", 1));
    add(number_in(group + "/cpu.cfs_quota_us"), number_in(group + "/cpu.cfs_period_us"));
  }
  return quotas;
}

int default_threads() {
  if (const char* setting = std::getenv("OMP_NUM_THREADS")) {
    const long asked = std::strtol(setting, nullptr, 10);  // It may go on, for nested teams.
    if (asked > 0) return static_cast<int>(std::min<long>(asked, INT_MAX));
  }
  int64_t cores = std::ssize(usable_processors());
  if (cores == 0) cores = std::thread::hardware_concurrency();
  for (const int64_t quota : quota_cores()) cores = std::min(cores, quota);
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

std::vector<MemoryLimit> memory_limits(const std::string& root) {
  const int64_t installed = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGE_SIZE);
  const std::string table = root + "/proc/meminfo";
  const int64_t swap = bytes_on_line(table, "SwapTotal:");
  std::vector<MemoryLimit> limits = {{installed, "this machine", swap, table, "AnonPages:"}};
  for (const std::string& group : control_groups(root, "memory")) {
    const auto add = [&](int64_t bytes, int64_t own_swap, const char* usage_key) {
      if (bytes >= installed) return;
      limits.push_back(
          {bytes, "this container", std::min(swap, own_swap), group + "/memory.stat", usage_key});
    };
    add(number_in(group + "/memory.max"), number_in(group + "/memory.swap.max"), "anon");
    const int64_t bytes = number_in(group + "/memory.limit_in_bytes");
    add(bytes, number_in(group + "/memory.memsw.limit_in_bytes") - bytes, "total_rss");
  }
  return limits;
}

}  // namespace hlite
