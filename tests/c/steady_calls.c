/* Runs every plan of a file from several threads, and counts what the steady calls allocate.
 * It replaces glibc's allocator, and prints that count and whether the threads agree. */
#define _GNU_SOURCE
#include <hlite.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kThreads = 3, kMostArrays = 8 };

static atomic_int is_counting, allocations;
static pthread_barrier_t barrier;
static hlite_model* model;

void *__libc_malloc(size_t), *__libc_memalign(size_t, size_t);

void* malloc(size_t bytes) {
  allocations += is_counting;
  return __libc_malloc(bytes);
}

void* aligned_alloc(size_t alignment, size_t bytes) {
  allocations += is_counting;
  return __libc_memalign(alignment, bytes);
}

int posix_memalign(void** block, size_t alignment, size_t bytes) {
  return (*block = aligned_alloc(alignment, bytes)) == NULL;
}

static void together(int counts) {
  pthread_barrier_wait(&barrier);
  is_counting = counts;
  pthread_barrier_wait(&barrier);
}

/* Returns a hash of all the outputs. */
static void* work(void* unused) {
  (void)unused;
  const size_t input_count = hlite_input_count(model), output_count = hlite_output_count(model);
  size_t hash = 0;
  for (size_t plan = 0; plan < hlite_plan_count(model); ++plan) {
    hlite_source inputs[kMostArrays];
    hlite_target outputs[kMostArrays];
    for (size_t i = 0; i < input_count; ++i) {
      const size_t bytes = hlite_input(model, plan, i)->bytes;
      inputs[i] = (hlite_source){memset(malloc(bytes), 0x3c, bytes), bytes};
    }
    for (size_t i = 0; i < output_count; ++i) {
      const size_t bytes = hlite_output(model, plan, i)->bytes;
      outputs[i] = (hlite_target){malloc(bytes), bytes};
    }
    for (int call = 0; call < 12; ++call) {
      if (call == 2) together(1);
      if (hlite_run(model, plan, inputs, input_count, outputs, output_count) != HLITE_OK) {
        fprintf(stderr, "%s\n", hlite_message());
        exit(1);
      }
    }
    together(0);
    for (size_t i = 0; i < output_count; ++i) {
      const unsigned char* bytes = outputs[i].data;
      for (size_t at = 0; at < outputs[i].bytes; ++at) hash = 31 * hash + bytes[at];
    }
  }
  return (void*)hash;
}

int main(int argc, char** argv) {
  const hlite_options options = {.threads = argc > 2 ? atoi(argv[2]) : 1};
  if (hlite_open(argv[1], &options, &model) != HLITE_OK) return 1;
  pthread_t threads[kThreads];
  void* hashes[kThreads];
  pthread_barrier_init(&barrier, NULL, kThreads);
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, work, NULL);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], &hashes[i]);
  hlite_close(model);
  const int agree = hashes[0] == hashes[1] && hashes[1] == hashes[2];
  printf("%d allocations, threads %s\n", allocations, agree ? "agree" : "disagree");
  return 0;
}
