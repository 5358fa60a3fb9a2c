// Which processors our threads may run on.
#pragma once

#include <pthread.h>

#include <vector>

namespace hlite {

// The calling thread's affinity. If another library's OpenMP has pinned it to one of its places, as
// OMP_PROC_BIND asks, the processors of all the places. Empty where the system does not tell.
std::vector<int> usable_processors();

// Sets a thread's affinity, if the system lets it.
void allow_processors(pthread_t thread, const std::vector<int>& processors);

// The processor that this thread is on, or -1 if the system does not say.
int current_processor();

// Moves this thread to another of those that it may use, if there is one. It stays free to return.
void leave_processor(int processor);

}  // namespace hlite
