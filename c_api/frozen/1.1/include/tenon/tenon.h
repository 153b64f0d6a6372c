/* The application API. Link with libtenon; tenon.hpp wraps it for C++.
 *
 * Unless a comment says otherwise:
 *  - The rules of base.h hold.
 *  - A call that returns a tn_status gives null on success. The caller releases any other, and the
 *    call's results are then untouched. Null or a handle of another type is TN_INVALID.
 *  - The caller releases each handle that it gets, in any order: a thing keeps alive what it was
 *    made from. Releasing null does nothing.
 *  - Arguments are copied or retained, and `options` may be null.
 *  - A `user` that comes with a `release` is in use until `release`, which may be null, is called:
 *    once, on any thread, when the last handle that needs it goes. A failed call never calls it.
 *  - A callback may call Tenon only to cancel an executor or to release a tensor.
 *  - Any number of threads may use a runtime or a program at once, or any handle through const
 *    pointers. Other use of a handle is for one thread at a time.
 *  - A forked child may go on using handles. What cannot work there fails: see docs/running.md.
 *  - Tenon never aborts, exits or prints.
 * The JSON reports are described in docs/reports.md. Their fields are only ever added to. */
#ifndef TENON_TENON_H_
#define TENON_TENON_H_

#include "tenon/base.h"

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32) && !defined(TN_BUILDING_LIBRARY)
#define TN_API __declspec(dllimport)
#else
#define TN_API TN_EXPORT
#endif

typedef struct tn_text tn_text;         /* Bytes that Tenon made. */
typedef struct tn_options tn_options;   /* Settings for a runtime, a load or a compile. */
typedef struct tn_runtime tn_runtime;   /* Plugins, their devices and ops. */
typedef struct tn_type tn_type;         /* The type of a value. Immutable. */
typedef struct tn_tensor tn_tensor;     /* A tensor, or a sequence or optional of them. */
typedef struct tn_graph tn_graph;       /* A model, built or loaded. */
typedef struct tn_program tn_program;   /* A graph compiled for devices. Immutable. */
typedef struct tn_executor tn_executor; /* Runs a program, with its own memory. */

/* "1.2.3", valid for good. */
TN_API const char* tn_version(void);
/* The plugin ABI that the library speaks: the major version << 16, plus the minor. */
TN_API uint32_t tn_abi_version(void);
/* Since 1.1, and only for Tenon's own headers: the C++ API uses it to have one variable for all
 * libraries. Gives the first `address` that was offered under `name`, and keeps the shared library
 * that holds `address` loaded for good. */
TN_API tn_status* tn_process_share(const char* name, const void* address, const void** first);

TN_API int32_t tn_status_code(const tn_status* status);
/* Valid until the status is released. */
TN_API const char* tn_status_message(const tn_status* status);
TN_API void tn_status_release(tn_status* status);

/* Followed by a NUL, and valid until the text is released. */
TN_API tn_string tn_text_view(const tn_text* text);
TN_API void tn_text_release(tn_text* text);

/* ---- Options -------------------------------------------------------------------------------- */

TN_API tn_status* tn_options_create(tn_options** options);
/* Refuses an unknown key or a malformed value. Each call that takes options reads its own:
 *
 *   runtime  cache_dir         The compile cache; "" turns it off.
 *            cache_bytes       Its largest size.
 *            plugin_path       More folders of manifests, written as in PATH, to search last.
 *            isolate           "true" runs all plugins in a worker process: docs/isolation.md.
 *            isolate_timeout_ms  A worker that is silent this long has hung. Default 60000.
 *            remote            A command that starts `tenon serve`, whose plugins and devices are
 *                              then used in place of this machine's: docs/boards.md.
 *   load     external_dir      Where a model in memory has its external weights.
 *            map_files         "true" reads weights from the files themselves, not from a copy.
 *                              Nobody may then write to them while the graph or a program lives.
 *   compile  devices           "vulkan:1,cpu", in order of preference. Default "cpu". "auto" stands
 *                              for the real accelerators that are present, and then "cpu".
 *            threads           0, the default, uses the processors that the process may use.
 *            share_threads     "true" uses one pool for all such programs with that many threads.
 *            precision         "exact", the default, or "fast".
 *            shape:INPUT       "1x3x224x224" replaces what the model declares; "?" frees one.
 *            max_shape:INPUT   The largest shape. Smaller runs then allocate no tensor memory.
 *            replace:INPUT     "true" makes an input that has a default an ordinary one. It follows
 *                              the others, and must be bound.
 *            output:NAME       "0", "1", ... The program has only these outputs, in this order. A
 *                              name may also be that of an inner value.
 *            state:INPUT       "OUTPUT" makes that output this input of the next run, and the
 *                              executor's own: docs/state.md. A "*" in both stands for any text.
 *            state_axis:INPUT  The axis along which that state grows, as a decoder's cache does.
 *            state_capacity    The most steps that states may grow to.
 *            last_step:OUTPUT  An axis, along which only the last step is wanted.
 *            memory_budget     The most bytes that the program and its executors hold on a device.
 *            compile_timeout_ms  Then the compile ends with TN_CANCELLED. 0, the default, is never.
 *            run_timeout_ms    What tn_executor_set_timeout starts from. Default 0.
 *            fuse              "false" offers no rewrites to devices that have kernels.
 *            optimize          "false" gives devices every node: nothing is folded or removed.
 *            validate          "true" checks what plugins do, slowly. Default: TENON_VALIDATE.
 *            trace             "true" keeps a timeline, for tn_program_trace.
 *            allow_compiling   "false" fails where a device would compile, or pack a weight.
 *            shapes:INPUT      For tn_graph_save_compiled: "1x3x8x8,4x3x8x8" are its shapes in the
 *                              runs to compile for, in turn. A single shape holds for all.
 *            target            For tn_graph_save_compiled: a chip that need not be there.
 *            PLUGIN.KEY        Any option of a plugin. */
TN_API tn_status* tn_options_set(tn_options* options, const char* key, const char* value);
/* For a load: the contents of the external weights file that the model calls `location`. The
 * memory must stay valid and unchanged until `release`. */
TN_API tn_status* tn_options_add_external_data(tn_options* options, const char* location,
                                               const void* data, uint64_t bytes,
                                               void (*release)(void* user), void* user);
/* For a runtime: receives messages up to `level`, from any thread. Without a sink they are dropped,
 * unless TENON_LOG names a level, which sends them to standard error. */
TN_API tn_status* tn_options_set_log_sink(tn_options* options, int32_t level,
                                          void (*sink)(void* user, int32_t level,
                                                       const char* message),
                                          void (*release)(void* user), void* user);
/* For a compile: the application's own pool, in place of Tenon's threads. `run` calls `task` for
 * every index below `count`, with a worker below `threads`, and returns when all are done. Several
 * executors may call it at once. */
TN_API tn_status* tn_options_set_thread_pool(tn_options* options, uint32_t threads,
                                             void (*run)(void* user, uint64_t count, tn_task task,
                                                         void* task_user),
                                             void (*release)(void* user), void* user);
/* For a compile, and the planning that the program's runs do later: hears of long work, on the
 * thread that does it. A non-zero result cancels that compile or run. */
TN_API tn_status* tn_options_set_progress(tn_options* options,
                                          int32_t (*progress)(void* user, const char* what,
                                                              double fraction),
                                          void (*release)(void* user), void* user);
TN_API void tn_options_release(tn_options* options);

/* ---- Runtimes ------------------------------------------------------------------------------- */

/* Reads the manifests on the plugin path. A plugin is opened when it is first needed. */
TN_API tn_status* tn_runtime_create(const tn_options* options, tn_runtime** runtime);
/* Opens a library, a manifest, or every manifest and library in a folder, now. These take the place
 * of plugins of the same name that were only found on the path. A broken plugin in a folder is
 * skipped, and explained by tn_runtime_devices. `names`, which may be null, receives the plugins'
 * names, with commas between. */
TN_API tn_status* tn_runtime_load_plugin(tn_runtime* runtime, const char* path, tn_text** names);
/* JSON: each plugin with its devices, or the reason that it has none. Opens only `plugin`, or all
 * of them if that is null. With "" it opens none, and only lists them. */
TN_API tn_status* tn_runtime_devices(tn_runtime* runtime, const char* plugin, tn_text** json);
/* JSON: each op's definition and, unless `device` is null, how that device runs each dtype. */
TN_API tn_status* tn_runtime_ops(tn_runtime* runtime, const char* device, tn_text** json);
/* JSON: the definition of one op. If a plugin on the path defines it, that plugin is opened. */
TN_API tn_status* tn_runtime_op(tn_runtime* runtime, const char* name, tn_text** json);
/* Defines the composite op `name`, "domain.Name", for as long as the runtime lives. A node of it
 * means the first of `graphs` whose inputs fit; all have as many inputs, and as many outputs. It
 * runs wherever those graphs do, and whole on a device that claims its name. `doc` may be null. */
TN_API tn_status* tn_runtime_register_op(tn_runtime* runtime, const char* name, const char* doc,
                                         const tn_graph* const* graphs, uint32_t num_graphs);
TN_API void tn_runtime_release(tn_runtime* runtime);

/* ---- Types ---------------------------------------------------------------------------------- */

/* The kind of a type that is made of named fields. No graph or plugin sees one, only its parts. */
enum { TN_KIND_COMPOSITE = 3 };

/* From text as for tn_graph_add_input, or "Slices{values:f32[?,4],indices:i64[?]}". A name that is
 * not an identifier is in double quotes, with '\' before any '"' or '\' in it. */
TN_API tn_status* tn_type_parse(const char* text, tn_type** type);

typedef struct tn_type_info {
  uint32_t size; /* Set by the caller. */
  int32_t kind;
  int32_t dtype;                  /* 0 for a composite. */
  int32_t rank;                   /* TN_UNKNOWN unless it is a tensor of known rank. */
  const int64_t* dims;            /* TN_UNKNOWN where the size is not known. */
  const char* const* dim_names;   /* "" where a dimension has none. */
  const char* text;               /* What tn_type_parse reads back. */
  const char* name;               /* Of a composite, and otherwise "". */
  const char* const* field_names; /* A sequence or optional has one field, "": its element. */
  uint32_t num_fields;
  uint32_t reserved;
} tn_type_info;

/* The pointers are valid until the type is released. */
TN_API tn_status* tn_type_describe(const tn_type* type, tn_type_info* info);
TN_API tn_status* tn_type_field(const tn_type* type, uint32_t index, tn_type** field);
/* Whether some value has both types. 0 if either is null. */
TN_API int32_t tn_type_is_compatible(const tn_type* a, const tn_type* b);
/* The most specific type that holds every value of both. TN_INVALID if they differ in more than
 * their shapes. */
TN_API tn_status* tn_type_common(const tn_type* a, const tn_type* b, tn_type** common);
TN_API void tn_type_release(tn_type* type);

/* ---- Tensors -------------------------------------------------------------------------------- */

/* A dense, row-major tensor in host memory: a copy of `data`, or zeros if that is null. For
 * TN_STRING, `data` is an array of tn_string. */
TN_API tn_status* tn_tensor_create(int32_t dtype, int32_t rank, const int64_t* dims,
                                   const void* data, tn_tensor** tensor);
/* Uses the caller's memory, with no copy, until `release`. It is aligned to the size of an element,
 * or to 8 if that is less. A bool is true unless it is 0; runs copy any that are not 0 or 1. */
TN_API tn_status* tn_tensor_wrap(int32_t dtype, int32_t rank, const int64_t* dims, void* data,
                                 void (*release)(void* user), void* user, tn_tensor** tensor);
/* A sequence of tensors of `dtype`, or an optional that holds none or one item. */
TN_API tn_status* tn_tensor_create_container(int32_t kind, int32_t dtype,
                                             const tn_tensor* const* items, uint64_t count,
                                             tn_tensor** container);
/* Read and write ONNX's TensorProto, SequenceProto or OptionalProto, as `kind` says. */
TN_API tn_status* tn_tensor_from_onnx(int32_t kind, const void* data, uint64_t bytes,
                                      tn_tensor** tensor);
TN_API tn_status* tn_tensor_to_onnx(const tn_tensor* tensor, tn_text** bytes);

typedef struct tn_tensor_info {
  uint32_t size; /* Set by the caller. */
  int32_t kind;
  int32_t dtype;
  int32_t rank;
  const int64_t* dims;
  /* Null on a device with its own memory. An output's is the caller's to read, not to write. */
  void* data;
  uint64_t bytes;
  uint64_t count;     /* Of a tensor's elements, or a container's items. */
  const char* device; /* Null for host memory. */
} tn_tensor_info;

/* The pointers are valid until the tensor is released. */
TN_API tn_status* tn_tensor_describe(const tn_tensor* tensor, tn_tensor_info* info);
/* The element type of a container is the common type of its items. */
TN_API tn_status* tn_tensor_type(const tn_tensor* tensor, tn_type** type);
TN_API tn_status* tn_tensor_item(const tn_tensor* container, uint64_t index, tn_tensor** item);
/* The same value in host memory. Copies only from a device. */
TN_API tn_status* tn_tensor_to_host(const tn_tensor* tensor, tn_tensor** result);
TN_API void tn_tensor_release(tn_tensor* tensor);

/* ---- Graphs --------------------------------------------------------------------------------- */

/* A value is known by its number within its graph. This one stands for an input left out. */
enum { TN_NO_VALUE = -1 };

TN_API tn_status* tn_graph_create(tn_runtime* runtime, tn_graph** graph);
/* Values keep their numbers, and constants are shared. */
TN_API tn_status* tn_graph_copy(const tn_graph* graph, tn_graph** copy);
/* Imports an ONNX file, or a compiled file. What happens to it and its external data afterwards has
 * no effect on the graph. Ops of plugins need their plugin loaded, or on the path. */
TN_API tn_status* tn_graph_load(tn_runtime* runtime, const char* path, const tn_options* options,
                                tn_graph** graph);
TN_API tn_status* tn_graph_load_memory(tn_runtime* runtime, const void* data, uint64_t bytes,
                                       const tn_options* options, tn_graph** graph);
/* From graph text (docs/graph-text.md): "(f32[n,3] x) => (y) { y = Relu(x) }". */
TN_API tn_status* tn_graph_parse(tn_runtime* runtime, const char* text, tn_graph** graph);
/* Writes standard ONNX at the lowest opset that fits, atomically. Weights that would take the file
 * past 2 GiB go to PATH.data or, if that holds something else, to PATH.2.data and so on. */
TN_API tn_status* tn_graph_save(const tn_graph* graph, const char* path);
TN_API tn_status* tn_graph_save_memory(const tn_graph* graph, tn_text** bytes);
/* Since 1.1. Compiles the graph, and writes it with all that its devices made, atomically. A
 * program of the loaded file compiles nothing, and has these options unless it is given others. See
 * docs/compiled-files.md. */
TN_API tn_status* tn_graph_save_compiled(const tn_graph* graph, const tn_options* options,
                                         const char* path);

/* `type` is like "f32[batch,3,?]", "i64[]", "f32[*]", "sequence<f32[*]>" or "optional<u8[2]>". */
TN_API tn_status* tn_graph_add_input(tn_graph* graph, const char* name, const char* type,
                                     int32_t* value);
/* Copies the tensor. */
TN_API tn_status* tn_graph_add_constant(tn_graph* graph, const tn_tensor* tensor, int32_t* value);

typedef struct tn_node_spec {
  uint32_t size;
  uint32_t num_outputs; /* 0 means as few as the op allows. */
  const char* op;
  const char* name; /* May be null. */
  const int32_t* inputs;
  const tn_attribute* const* attributes;
  /* If: then and else. Loop, Scan and SequenceMap: the body. A body sees no outer value: pass those
   * as the node's last `num_captures` inputs, which become the last inputs of each body. */
  const tn_graph* const* bodies;
  uint32_t num_inputs;
  uint32_t num_attributes;
  uint32_t num_bodies;
  uint32_t num_captures;
} tn_node_spec;

/* Checks the node and infers its types. Its outputs are `*first_output` and the numbers after. */
TN_API tn_status* tn_graph_add_node(tn_graph* graph, const tn_node_spec* node,
                                    int32_t* first_output);
/* Any value may be an output, of a loaded graph too. A null `name` keeps the value's own. */
TN_API tn_status* tn_graph_add_output(tn_graph* graph, int32_t value, const char* name);
/* The number that the next value will get. 0 for a null graph. */
TN_API int32_t tn_graph_value_count(const tn_graph* graph);
/* The type, as far as it is known before a run. */
TN_API tn_status* tn_graph_value_type(const tn_graph* graph, int32_t value, tn_type** type);
/* JSON: the inputs, outputs and metadata and, if `with_nodes`, every node and value. */
TN_API tn_status* tn_graph_describe(const tn_graph* graph, int32_t with_nodes, tn_text** json);
/* Since 1.1. The entry `key` of a loaded model's metadata_props, or TN_NOT_FOUND. */
TN_API tn_status* tn_graph_metadata(const tn_graph* graph, const char* key, tn_text** value);
/* The part that computes `outputs` from `inputs`, constants, and those of the graph's own inputs
 * that it needs, which come last. */
TN_API tn_status* tn_graph_extract(const tn_graph* graph, const int32_t* inputs,
                                   uint32_t num_inputs, const int32_t* outputs,
                                   uint32_t num_outputs, tn_graph** part);
TN_API void tn_graph_release(tn_graph* graph);

/* ---- Programs ------------------------------------------------------------------------------- */

/* Uses only the listed devices. If nodes fit none, TN_UNSUPPORTED lists them with the reasons. */
TN_API tn_status* tn_program_compile(const tn_graph* graph, const tn_options* options,
                                     tn_program** program);

typedef struct tn_node_support {
  uint32_t size;
  uint32_t index; /* The node's place among those that tn_graph_describe lists. */
  const char* name;
  /* The device that runs it, or its first part. Null if none can, or if it needs none: it is
   * folded, merged with an equal node, unused, or the host's own work. */
  const char* device;
  /* Null if the list takes the node. Otherwise why not, from each device. */
  const char* reason;
  /* Non-zero if the node, or a part of it, runs on a kernel that its device borrowed. Such a kernel
   * is right but slow. */
  int32_t borrowed;
  uint32_t reserved;
} tn_node_support;

/* Since 1.1. Tells which nodes the listed devices take. It compiles as far as it can, but a node
 * that fits no device is an answer here, not an error. `visit` hears of every node of the graph in
 * order, and what it is given lasts until it returns. A body counts towards the node that holds it.
 * The options for state and `last_step`, which would replace nodes, are ignored. */
TN_API tn_status* tn_program_query(const tn_graph* graph, const tn_options* options,
                                   void (*visit)(void* user, const tn_node_support* node),
                                   void* user);
/* JSON: inputs, outputs, where each node runs and why, copies, and the memory that a run needs if
 * the inputs' shapes are known or bounded. */
TN_API tn_status* tn_program_report(const tn_program* program, tn_text** json);
/* The graph that devices were given, after folding and decomposition. The report's numbers for
 * nodes and values are this graph's. */
TN_API tn_status* tn_program_graph(const tn_program* program, tn_graph** graph);
/* JSON: counters and memory in use, over the program and all its executors. */
TN_API tn_status* tn_program_statistics(const tn_program* program, tn_text** json);
/* Takes the timeline so far, in the Trace Event format that Perfetto reads. */
TN_API tn_status* tn_program_trace(tn_program* program, tn_text** json);
/* These give 0 or null for a null program or an index past the end. Names last as the program.
 * Inputs that have a default are not counted. Their indices lie apart, and are found by name. */
TN_API uint32_t tn_program_input_count(const tn_program* program);
TN_API uint32_t tn_program_output_count(const tn_program* program);
TN_API const char* tn_program_input_name(const tn_program* program, uint32_t index);
TN_API const char* tn_program_output_name(const tn_program* program, uint32_t index);
/* The index of a name, or TN_NOT_FOUND with the names that there are. */
TN_API tn_status* tn_program_find_input(const tn_program* program, const char* name,
                                        uint32_t* index);
TN_API tn_status* tn_program_find_output(const tn_program* program, const char* name,
                                         uint32_t* index);
TN_API void tn_program_release(tn_program* program);

/* ---- Executors ------------------------------------------------------------------------------ */

TN_API tn_status* tn_executor_create(const tn_program* program, tn_executor** executor);
/* The tensor stays bound until it is replaced, and each run reads its contents afresh. It may be
 * an earlier output, on any device. Since 1.1, null restores an input's default. */
TN_API tn_status* tn_executor_bind_input(tn_executor* executor, uint32_t index,
                                         const tn_tensor* tensor);
/* Runs write the output into this host tensor, whose type must match. Null undoes it. */
TN_API tn_status* tn_executor_bind_output(tn_executor* executor, uint32_t index, tn_tensor* tensor);
/* Whether runs leave the output on the device that made it. By default it comes to the host. */
TN_API tn_status* tn_executor_keep_on_device(tn_executor* executor, uint32_t index, int32_t keep);
/* The type that the output will have with the inputs bound now. A dimension or rank that depends
 * on data is unknown. */
TN_API tn_status* tn_executor_output_type(tn_executor* executor, uint32_t index, tn_type** type);
/* Restarts the stream of ONNX's random ops, which each run advances. A new executor has seed 0. */
TN_API tn_status* tn_executor_set_seed(tn_executor* executor, uint64_t seed);
/* Each later run ends with TN_CANCELLED once it has lasted this long. 0 is never. */
TN_API tn_status* tn_executor_set_timeout(tn_executor* executor, uint64_t milliseconds);
/* Returns when the outputs are ready. After a failure the executor can run again. */
TN_API tn_status* tn_executor_run(tn_executor* executor);
/* Starts a run and returns. Until tn_executor_wait gives the run's status, only cancelling and
 * releasing are allowed, and bound tensors must be left alone. */
TN_API tn_status* tn_executor_start(tn_executor* executor);
TN_API tn_status* tn_executor_wait(tn_executor* executor);
/* Ends the run in progress with TN_CANCELLED. Safe on any thread, and in a signal handler. */
TN_API void tn_executor_cancel(tn_executor* executor);
/* An output of the last run. No later run writes to it while it is held, or bound as an input. */
TN_API tn_status* tn_executor_output(tn_executor* executor, uint32_t index, tn_tensor** tensor);
/* Since 1.1. These five are for a program with state, which is known by its input's name. A run
 * that fails leaves the state as it was. This gives the steps that the growing states hold. */
TN_API tn_status* tn_executor_state_length(tn_executor* executor, uint64_t* length);
/* Makes the state a new executor's: empty where it grows, zeros elsewhere, and of any batch size.
 */
TN_API tn_status* tn_executor_reset_state(tn_executor* executor);
/* Keeps the first `length` steps. TN_INVALID if some state does not grow, and so has no past. */
TN_API tn_status* tn_executor_truncate_state(tn_executor* executor, uint64_t length);
/* A copy in host memory, with the steps that it holds. */
TN_API tn_status* tn_executor_state(tn_executor* executor, const char* name, tn_tensor** tensor);
/* Copies the tensor. By the next run, all states that grow must be equally long. */
TN_API tn_status* tn_executor_set_state(tn_executor* executor, const char* name,
                                        const tn_tensor* tensor);
/* Gives back the memory that the next run can make again. */
TN_API tn_status* tn_executor_trim(tn_executor* executor);
TN_API void tn_executor_release(tn_executor* executor);

#ifdef __cplusplus
}
#endif

#endif /* TENON_TENON_H_ */
