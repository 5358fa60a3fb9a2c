// What this process may use of the machine, by the control groups that hold it.
//
// `root` is the folder that has /proc and /sys, which only tests change.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/memory_limit.h"

namespace hlite {

// The CPU quota of each group that has one, in whole cores.
std::vector<int64_t> quota_cores(const std::string& root = "");

// OMP_NUM_THREADS, or else the processors that affinity and quotas allow.
int default_threads();

// The machine's memory, and then each smaller limit of a group.
std::vector<MemoryLimit> memory_limits(const std::string& root = "");

}  // namespace hlite
