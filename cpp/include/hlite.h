/* Runs a .hlite file from C or C++, with no Python.
 *
 *     cc main.c $(hlite info --cflags) $(hlite info --libs)
 *
 * A file has a plan for each set of shapes that it was packed for. Arrays are dense, in C order,
 * and aligned for their elements. A type narrower than a byte takes a whole one, and a pred is 0
 * or 1.
 *
 * Any number of threads may use one model at once, but for hlite_close. Nothing aborts the process.
 */
#ifndef HLITE_H
#define HLITE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef enum hlite_status {
  HLITE_OK = 0,
  HLITE_ERROR_FILE = 1,        /* It cannot be read, is no .hlite file, or is damaged. */
  HLITE_ERROR_NO_PLAN = 2,     /* The message has the `hlite pack` command that makes one. */
  HLITE_ERROR_UNSUPPORTED = 3, /* The program needs Python, or the file a newer release. */
  HLITE_ERROR_ARGUMENT = 4,    /* A wrong pointer, count, size or option. */
  HLITE_ERROR_LIMIT = 5,       /* Time or memory ran out. */
  HLITE_ERROR_EXECUTION = 6    /* A kernel met values that it cannot work on. */
} hlite_status;

/* Why this thread's last failed call failed. It is valid until the thread's next failure. */
const char* hlite_message(void);

typedef struct hlite_model hlite_model;

/* A field that is zero takes its default. */
typedef struct hlite_options {
  /* The most that one run uses. Default: OMP_NUM_THREADS, or else the processors that the affinity
   * and the container's quota allow. */
  int threads;
  /* After which a run stops with HLITE_ERROR_LIMIT. Default: none. */
  double timeout_seconds;
} hlite_options;

/* Maps the file, which must not be written to while it is open; renaming another over it is fine.
 * `options` may be null. On failure `*model` is null. */
hlite_status hlite_open(const char* path, const hlite_options* options, hlite_model** model);

/* Call it once no run is in progress. `model` may be null. */
void hlite_close(hlite_model* model);

typedef struct hlite_shape {
  size_t rank;
  const int64_t* dims;
} hlite_shape;

/* An input or an output of one plan. It is valid until hlite_close. */
typedef struct hlite_array {
  const char* name;
  const char* type; /* As HLO spells it: "f32", "s32", "bf16", "pred" and so on. */
  hlite_shape shape;
  size_t bytes;
} hlite_array;

size_t hlite_plan_count(const hlite_model* model);
size_t hlite_input_count(const hlite_model* model);
size_t hlite_output_count(const hlite_model* model);

/* Null if the model has no such plan or array. */
const hlite_array* hlite_input(const hlite_model* model, size_t plan, size_t index);
const hlite_array* hlite_output(const hlite_model* model, size_t plan, size_t index);

/* Finds the plan whose inputs have these shapes. */
hlite_status hlite_find_plan(const hlite_model* model, const hlite_shape* shapes, size_t count,
                             size_t* plan);

typedef struct hlite_source {
  const void* data;
  size_t bytes; /* Exactly those of the input. */
} hlite_source;

typedef struct hlite_target {
  void* data;
  size_t bytes; /* At least those of the output. */
} hlite_target;

/* Computes the outputs, which are unspecified after a failure.
 *
 * Inputs are only read, but an output may be given an input's memory, to update a state. That takes
 * no copy where the input was donated. A plan is loaded at its first run. Once a thread has run a
 * plan twice, running it again allocates nothing. Temporaries of over 4 MB come from a pool, which
 * grows if more such runs overlap than ever did. */
hlite_status hlite_run(const hlite_model* model, size_t plan, const hlite_source* inputs,
                       size_t input_count, const hlite_target* outputs, size_t output_count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
