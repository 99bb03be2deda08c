/* gpukit as a library: a graph of named arrays and stages, as a command line has. docs/c-api.md explains it. */
#ifndef GPUKIT_H
#define GPUKIT_H

#include <dlpack/dlpack.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
  GPUKIT_OK = 0,
  GPUKIT_RUNNING = 1,      /* only from gpukit_run, whose time is up */
  GPUKIT_ERROR_FILE = 2,
  GPUKIT_ERROR_MEMORY = 3,
  GPUKIT_ERROR_DEVICE = 4, /* the GPU failed, or a library could not be opened */
  GPUKIT_ERROR_USAGE = 5,  /* a wrong call, or shapes and types that do not fit the operation */
  GPUKIT_ERROR_ANSWER = 6, /* there is no trustworthy answer, as for a singular system or a failed "verify" */
  GPUKIT_ERROR_NO_GPU = 7, /* one was asked for */
  GPUKIT_ERROR_INTERRUPTED = 8
} gpukit_status;

/* One thread at a time may use a graph. Different graphs may run at once. */
typedef struct gpukit_graph gpukit_graph;

/* As the command line has it, without the dashes: {"precision", "tf32"}. A flag's value is NULL. */
typedef struct {
  const char* name;
  const char* value;
} gpukit_option;

/* Compressed rows on the host. Each row's columns ascend, and none is there twice. */
typedef struct {
  size_t size; /* of this struct */
  int64_t rows;
  int64_t columns;
  int64_t* row_starts; /* rows + 1 */
  int32_t* entry_columns;
  void* values;
  DLDataType dtype;
} gpukit_sparse;

typedef enum {
  GPUKIT_RESULT_NONE = 0,    /* there is no such array, it goes to a file, or only the run can tell its shape */
  GPUKIT_RESULT_PLANNED = 1, /* gpukit_store says where the run is to put it */
  GPUKIT_RESULT_READY = 2,   /* gpukit_store copies it out */
  GPUKIT_RESULT_STORED = 3
} gpukit_result_state;

/* The graph owns it, and keeps it up to date. */
typedef struct {
  size_t size; /* of this struct */
  gpukit_result_state state;
  DLDataType dtype;
  int32_t ndim;
  const int64_t* shape;
  int64_t entries;    /* of a sparse matrix; otherwise -1 */
  const char* record; /* NumPy's description of a table's rows. The array then has their bytes. Otherwise NULL. */
} gpukit_result;

const char* gpukit_version(void);

/* Every operation with its inputs, results and options, and the settings of a graph, as JSON. */
const char* gpukit_operations(void);

/* These three are about the calling thread, and last until its next call of another function. The first says why that
 * failed. The others are about its last run: what had to be assumed, a line each, and the report that --json gives. */
const char* gpukit_message(void);
const char* gpukit_notes(void);
const char* gpukit_report(void);

/* A folder "nvidia" of Python's packages, in which NVIDIA's libraries are looked for first. */
gpukit_status gpukit_add_wheels(const char* folder);

/* Gives back the memory that is kept for later runs. */
gpukit_status gpukit_release_memory(void);

/* The bytes of host memory that this process can have, within its ulimit and its control group. Linux may grant a
 * larger array, and then kills the process that fills it, so check a planned result against this first. */
int64_t gpukit_host_memory_size(void);

gpukit_status gpukit_create(gpukit_graph** graph);
void gpukit_destroy(gpukit_graph* graph); /* cancels its run, if there is one */

/* An option of the whole graph, such as "backend", "verify" or "dims". */
gpukit_status gpukit_set(gpukit_graph* graph, gpukit_option setting);

/* Each gives a name its values for the next run, and makes that name known if it is new. The values are never changed,
 * and must last until the results are stored. The structs need not. For an array on a GPU, `stream` is the cudaStream_t
 * that may still be writing it, and the call waits for that. */
gpukit_status gpukit_set_array(gpukit_graph* graph, const char* name, const DLTensor* array, void* stream);
gpukit_status gpukit_set_sparse(gpukit_graph* graph, const char* name, const gpukit_sparse* matrix);
gpukit_status gpukit_set_file(gpukit_graph* graph, const char* name, const char* path);

/* Adds an operation, and names its result; further results are NAME.PART. `words` are what the command line has besides
 * options. An input that is no known name is a file. */
gpukit_status gpukit_add_stage(gpukit_graph* graph, const char* name, const char* operation, const char* const* words,
                               size_t word_count, const gpukit_option* options, size_t option_count);

/* Asks for a result, as an array or, unless `path` is NULL, as a file. */
gpukit_status gpukit_add_output(gpukit_graph* graph, const char* name, const char* path, const gpukit_result** result);

/* Works out the results' shapes and types. It is needed only to store them before the run, which spares a copy. */
gpukit_status gpukit_plan(gpukit_graph* graph);

/* Starts the run unless it is going, and waits so many milliseconds; for ever if they are negative. While it returns
 * GPUKIT_RUNNING, only these two may be called. Once it has returned GPUKIT_OK, the GPU has finished too. */
gpukit_status gpukit_run(gpukit_graph* graph, int milliseconds);
gpukit_status gpukit_cancel(gpukit_graph* graph); /* waits until the run has stopped, and drops its arrays */

/* Into the caller's array, of the result's shape and type and any strides. `stream` may still be using that. */
gpukit_status gpukit_store(gpukit_graph* graph, const gpukit_result* result, const DLTensor* array, void* stream);
gpukit_status gpukit_store_sparse(gpukit_graph* graph, const gpukit_result* result, const gpukit_sparse* matrix);

#ifdef __cplusplus
}
#endif

#endif
