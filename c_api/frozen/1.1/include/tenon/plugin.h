/* The plugin ABI: all that a vendor's shared library needs. It links no Tenon library.
 *
 * A plugin exports one function, tn_plugin_entry. The least that it can do is list one device that
 * works in host memory and claim one op with a `launch` callback. Three kinds of device fit:
 *   host      kernels on host memory that return when done:  tn_backend, tn_claim, tn_kernel
 *   device    its own memory and queues:                     also tn_memory_api, tn_queue_api
 *   compiler  whole subgraphs, compiled for fixed shapes:    also `rewrite` and a private tn_op
 * A plugin with ops and no device is an op library: tn_backend, tn_op.
 *
 * Unless a comment says otherwise:
 *  - The rules of base.h hold, a callback may be null, and a count may be zero.
 *  - What the host passes is the host's, and valid until the callback returns.
 *  - What a plugin passes to a host function is copied before that function returns. A tn_node,
 *    tn_value or tn_arg is known by its address: pass the host's own, never a copy.
 *  - The host shows no kind, dtype or type of attribute that is newer than the plugin's
 *    `abi_version`. A plugin that relies on a newer flag or member says so in `min_abi_version`.
 *  - The host fills a result struct with zeros and its `size` before the call.
 *  - A failed callback leaves nothing for the host to release.
 *  - The host runs one callback of a plugin at a time, from any thread, unless the plugin sets
 *    TN_PLUGIN_REENTRANT. The threads are also the application's: where a driver keeps state for
 *    each thread, such as a current context, set it in the callback and restore it.
 *  - The host releases a thing after everything that was made from it, and never unloads a plugin.
 *    The process may end with things unreleased.
 *
 * Ops have ONNX's names and meaning, in one form for each of Tenon's versions: the host upgrades
 * older opsets and fills in default attributes. Tensors are dense and row-major unless they carry a
 * layout. */
#ifndef TENON_PLUGIN_H_
#define TENON_PLUGIN_H_

#include "tenon/base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TN_MAKE_ABI_VERSION(major, minor) (65536U * (major) + (minor))
#define TN_ABI_MAJOR(version) ((version) / 65536U)
#define TN_ABI_MINOR(version) ((version) % 65536U)
/* The version of this header. A minor version only appends. */
#define TN_ABI_VERSION TN_MAKE_ABI_VERSION(1, 1)

typedef struct tn_host tn_host;

/* The first argument of every callback, and of every host function. Only the thread that runs the
 * callback may pass it to the host. */
typedef struct tn_context {
  uint32_t size;
  uint32_t threads; /* How many workers `parallel_for` may use; fixed for a program. At least 1. */
  const tn_host* host; /* Valid for the life of the process. */
  void* device;        /* What `open_device` gave, in callbacks that concern an open device. */
  uint32_t flags;      /* TN_CONTEXT_... */
  uint32_t reserved;
} tn_context;

enum {
  /* The application allows f32 to be computed in half or bf16 precision. */
  TN_CONTEXT_FAST_PRECISION = 1,
  /* Since 1.1. The device is one of `list_targets`, and so is not there. */
  TN_CONTEXT_TARGET = 2
};

/* ---- Graphs, as a plugin sees them ---------------------------------------------------------- */

typedef struct tn_node tn_node;
typedef struct tn_subgraph tn_subgraph;

enum {
  /* The same in every run: `read_value` gives its data in every callback. */
  TN_VALUE_CONSTANT = 1,
  /* Decides a shape, or follows from shapes: `read_value` gives its data in `prepare`, and other
   * data means another `prepare`. */
  TN_VALUE_PLAN_TIME = 2,
  /* Its data is needed outside the subgraph that lists it. */
  TN_VALUE_OUTPUT = 4
};

/* An edge of a graph. Within one subgraph, one value has one address. In `prepare` every rank and
 * dimension of a tensor is known, except those of outputs that depend on data. */
typedef struct tn_value {
  uint32_t size;
  uint32_t flags; /* TN_VALUE_... */
  const char* name;
  int32_t kind;   /* TN_KIND_... */
  int32_t dtype;  /* Of the tensor, or of the tensors within. */
  int32_t rank;   /* May be TN_UNKNOWN. */
  uint32_t index; /* Its place in its subgraph's `values`. */
  const int64_t* dims;
  const int64_t* max_dims; /* Null, or what `dims` are at the largest shapes that were stated. */
  uint64_t layout;         /* 0 for dense, or the plugin's own tag. See tn_fusion. */
  /* These stay within the subgraph, and are empty for a node that is shown alone. A node that
   * reads the value twice is listed twice. */
  const tn_node* producer;
  const tn_node* const* consumers;
  uint32_t num_consumers;
  uint32_t reserved;
} tn_value;

/* Since 1.1. How a tensor of a quantised node stands for real numbers:
 *   real = (integer - zero_point) * scale
 * Its values are constants that no node or subgraph lists. `read_value` and `store_weight` take
 * them. docs/plugin-quantized.md has the whole contract. */
typedef struct tn_quantization {
  uint32_t size;
  /* The axis along which the scale varies, or -1 for one scale. Only weights have several. */
  int32_t axis;
  /* 0, or how many consecutive elements along `axis` share a scale. The last block may be short. */
  int64_t block_size;
  /* f32: one element, a vector as long as `axis`, or the tensor's shape with `axis` counted in
   * blocks. Each is finite. Each is positive, but for a block's. */
  const tn_value* scale;
  /* The tensor's dtype, and the scale's shape. Null if all are 0. */
  const tn_value* zero_point;
  /* A result is rounded to the nearest integer, and then kept within these. They are the dtype's
   * range, or less for an output that absorbed a Relu or Clip. */
  int32_t min;
  int32_t max;
} tn_quantization;

enum {
  /* It only renames its first input's bytes (Reshape, Flatten, Squeeze, Unsqueeze, Identity). The
   * host does that unless the node is fused. It needs no claim. */
  TN_NODE_ALIAS = 1,
  /* Since 1.1. Of a quantised product whose first input is floats: the model allows that input to
   * be rounded to 8 bits, with a scale for each block of a row. TN_CONTEXT_FAST_PRECISION allows
   * the same of every such product. */
  TN_NODE_MAY_ROUND_INPUT = 2
};

struct tn_node {
  uint32_t size;
  uint32_t flags; /* TN_NODE_... */
  const char* name;
  const char* op;   /* "Conv", or "domain.Name" outside ONNX's default domain. */
  uint32_t version; /* Tenon's version of the op, from 1: that of the claim that took it. */
  uint32_t index;   /* Its place in its subgraph's `nodes`. */
  /* An optional input or output that is left out is null, or past the count. */
  const tn_value* const* inputs;
  const tn_value* const* outputs;
  const tn_attribute* const* attributes;
  uint32_t num_inputs;
  uint32_t num_outputs;
  uint32_t num_attributes;
  uint32_t reserved;
  /* Of a fused node: the nodes it replaced. The body's inputs and outputs are the node's own, at
   * the same addresses. */
  const tn_subgraph* body;
  /* Since 1.1. Null except in a quantised node, whose op is "tenon.Quantized" and then a standard
   * op's name. It has that op's inputs, outputs and attributes, and computes it on the real numbers
   * that its integers stand for. These have an entry for each input and output, which is null where
   * that is not quantised. */
  const tn_quantization* const* input_quantization;
  const tn_quantization* const* output_quantization;
};

/* Nodes in an order in which they can run. Control flow and shape arithmetic are never among them:
 * the latter's results are TN_VALUE_PLAN_TIME inputs. */
struct tn_subgraph {
  uint32_t size;
  uint32_t reserved;
  const tn_node* const* nodes;
  const tn_value* const* values;
  const tn_value* const* inputs; /* Every value without a producer, constants too. */
  const tn_value* const* outputs;
  uint32_t num_nodes;
  uint32_t num_values;
  uint32_t num_inputs;
  uint32_t num_outputs;
};

/* ---- Kernels -------------------------------------------------------------------------------- */

/* A range of device memory. Never grows. On a device that works in host memory `handle` is null.
 * On any other, the allocation goes on to at least the next multiple of the device's alignment: a
 * kernel may read those bytes, whose contents are undefined, but not change them. */
typedef struct tn_buffer {
  void* handle; /* From `allocate`. Null when `bytes` is 0. */
  uint64_t offset;
  uint64_t bytes;
} tn_buffer;

/* A value with its memory. Its start is aligned as the device asks. An input may be empty. */
typedef struct tn_arg {
  uint32_t size;
  int32_t kind;
  int32_t dtype;
  int32_t rank;
  const int64_t* dims;
  void* data; /* The first byte, where the device works in host memory or the memory is mapped. */
  tn_buffer buffer;
} tn_arg;

/* What `prepare` says about one output. */
typedef struct tn_output_plan {
  uint32_t size;
  /* Bit i, below 32: the result is right even if the output starts at input i's first byte. */
  uint32_t may_overwrite;
  uint64_t bytes; /* Required of an output with a layout. Ignored otherwise. */
  /* Non-zero: the output equals the bytes of input `view_of - 1` from `view_offset` on. If the host
   * takes all of a node's outputs as views it does not launch the node. It may not take any. */
  uint32_t view_of;
  uint32_t reserved;
  uint64_t view_offset;
} tn_output_plan;

typedef struct tn_prepared {
  uint32_t size;
  uint32_t reserved;
  void* plan;             /* Immutable from now on: executors share it. */
  uint64_t scratch_bytes; /* For one launch, aligned to at least 64. Its contents are undefined. */
  tn_output_plan* const* outputs; /* The host's, one for each of the node's, for you to fill. */
} tn_prepared;

typedef struct tn_created {
  uint32_t size;
  uint32_t reserved;
  void* state; /* Immutable from now on: executors share it. */
  /* The host's zeros, one for each input. Set one to say that `launch` never reads that input, such
   * as a weight that was packed. The host may then pass its tn_arg with no memory. */
  uint8_t* unread_inputs;
} tn_created;

/* One node's arguments. Between a `bind` and its `unbind` this struct, and all that it points to,
 * stay valid and unchanged. */
typedef struct tn_call {
  uint32_t size;
  uint32_t reserved;
  void* queue;
  const void* state;            /* From `create`. Without one, the kernel's `user`. */
  const void* plan;             /* From `prepare`. */
  void* binding;                /* From `bind`. */
  const tn_arg* const* inputs;  /* Null where the node's is. Two may be the same memory. */
  const tn_arg* const* outputs; /* Their contents are undefined, and each byte must be written. */
  const tn_arg* scratch;        /* Never null. */
  uint32_t num_inputs;
  uint32_t num_outputs;
} tn_call;

enum {
  /* `prepare` compiles, so new shapes are slow. Placement reports it. */
  TN_KERNEL_EXPENSIVE_PREPARE = 1
};

/* How a node runs, in four phases. Only `launch` is required. The host never prepares or launches a
 * node whose outputs are all empty. */
typedef struct tn_kernel {
  uint32_t size;
  uint32_t flags; /* TN_KERNEL_... */
  const void* user;

  /* Once for each node of a program. Reads attributes and constants; shapes may be unknown. */
  tn_status* (*create)(tn_context* context, const void* user, const tn_node* node,
                       tn_created* result);
  /* Frees what `create` made. */
  void (*destroy)(tn_context* context, void* state);

  /* When the node's shapes or plan-time inputs are new. Picks the algorithm and compiles. Plans for
   * several shapes live at once. TN_UNSUPPORTED declines these shapes: the host then runs a fused
   * node's body unfused, and any other node on a later device. */
  tn_status* (*prepare)(tn_context* context, const void* state, const tn_node* node,
                        tn_prepared* result);
  /* Frees what `prepare` made, after the work that uses it is done. */
  void (*unprepare)(tn_context* context, void* plan);

  /* Before the first launch with these buffers. Makes descriptor sets or command lists. */
  tn_status* (*bind)(tn_context* context, const tn_call* call, void** binding);
  /* Frees what `bind` made, after the work that uses it is done. */
  void (*unbind)(tn_context* context, void* binding);

  /* Runs the kernel on `call->queue`, after all work enqueued there before. May return before the
   * work is done; the memory stays valid until then, but `call` does not. Writes only outputs and
   * scratch, and gives the same bits for the same inputs and thread count. It should allocate
   * nothing: only scratch and `charge_memory` count against the budget. An index in the data that
   * is out of range must not lead outside a buffer, nor may an integer division by zero trap. Both
   * are TN_INVALID, which a device that works in host memory must return (for division, since 1.1)
   * and any other should. Never called twice at once for one `binding`. */
  tn_status* (*launch)(tn_context* context, const tn_call* call);
} tn_kernel;

enum {
  /* The kernel is a general one taken from elsewhere. Reports count it apart. The host does without
   * it where the op's decomposition, or f32 in place of f16 or bf16, needs no such kernel. */
  TN_CLAIM_BORROWED = 1,
  /* Since 1.1. A claim of a quantised op gets only nodes with one scale for each tensor, unless it
   * has these. Weights may have a scale for each output channel (Gather: along any axis): */
  TN_CLAIM_PER_CHANNEL = 2,
  /* Weights may have a scale for each block along the axis that is summed (Gather: any axis): */
  TN_CLAIM_PER_BLOCK = 4
};

/* "My devices run this op." A node goes to the first claim that covers and accepts it. */
typedef struct tn_claim {
  uint32_t size;
  uint32_t flags; /* TN_CLAIM_... */
  const char* op;
  /* 0 means 1. When the op has a later version, the claim still gets each node that this one can
   * express. A claim of a version that the host lacks is ignored. */
  uint32_t version;
  uint32_t reserved;
  /* TN_DTYPE_BITs, matched against the node's main dtype. That is its first input's, except for
   * the few ops for which `tenon ops` names another (Where: the second input's). For a quantised
   * op, every operand and result must have one of them, except weights and an i32 bias: so it is
   * offered floats only if these have TN_F32. */
  uint64_t dtypes;
  const void* user;
  /* Sees the node, whose shapes may be unknown, with the device open. Declines it with
   * TN_UNSUPPORTED and the reason. A device honours every dtype of a node or declines it. */
  tn_status* (*accepts)(tn_context* context, const void* user, const tn_node* node);
  /* Null where only `rewrite` serves the op; a node that it leaves is then handed back. */
  const tn_kernel* kernel;
  /* Since 1.1. For a quantised op, the dtypes of its weights: the second input of a convolution or
   * product, and the first of Gather. 0 means `dtypes`. Otherwise the device's `dtypes` do not
   * narrow these. The `version` of such a claim is that of the op on real numbers. */
  uint64_t weight_dtypes;
} tn_claim;

/* ---- Ops of the plugin's own ---------------------------------------------------------------- */

/* A test of a public op, as graph text (docs/graph-text.md). */
typedef struct tn_example {
  uint32_t size;
  uint32_t reserved;
  const char* graph; /* "(f32[2,8] x) => (y) { y = acme.Scale<by = 2.0>(x) }" */
  /* A graph of standard ops with the same inputs, which gives the right outputs. Null leaves that
   * to the op's decomposition. */
  const char* expected;
} tn_example;

enum {
  /* It only comes out of this plugin's `rewrite`. Only `name` and `kernel` matter. */
  TN_OP_PRIVATE = 1,
  /* The shape of an output depends on data: `infer` leaves it unknown, and the kernel calls
   * `allocate_output`. */
  TN_OP_DATA_DEPENDENT = 2
};

typedef struct tn_op {
  uint32_t size;
  uint32_t flags;   /* TN_OP_... */
  const char* name; /* "domain.Name". Required. */
  uint32_t version; /* 0 means 1. */
  uint32_t num_examples;
  const tn_kernel* kernel; /* Required of a private op. A public op is claimed like any other. */

  const char* doc;
  /* Graph text that names the inputs, outputs and attributes. With a body, which is then the
   * decomposition, the op runs on every device:
   *   "<float by = 1.0>(x) => (y) { s = Constant<value_float = @by>()  y = Mul(x, s) }"
   * Required of a public op. */
  const char* definition;
  const void* user;
  /* Calls `set_type` for each output; no device is open. Shapes may be unknown. Refuses wrong
   * inputs with TN_INVALID. Null infers through the decomposition. */
  tn_status* (*infer)(tn_context* context, const void* user, const tn_node* node);
  const tn_example* const* examples;

  /* Since 1.1. For a definition without a body: gives the decomposition of one node by calling
   * `expand` once. No device is open, shapes may be unknown, and the same node must give the same
   * text. That may call standard ops, but for the random ones, and the ops listed before this one.
   * TN_INVALID says that the node is wrong, and TN_UNSUPPORTED that it has no decomposition. */
  tn_status* (*decompose)(tn_context* context, const void* user, const tn_node* node);
} tn_op;

/* A group of offered nodes that becomes one node of a private op. */
typedef struct tn_fusion {
  uint32_t size;
  uint32_t reserved;
  const char* op;
  const tn_node* const* nodes; /* One or more, in any order. */
  /* The new node's first inputs; null leaves a gap. The host appends whatever else the group reads
   * from outside, in order of first use. */
  const tn_value* const* inputs;
  /* Its first outputs. The host appends every other value of the group that is needed outside. */
  const tn_value* const* outputs;
  const tn_attribute* const* attributes;
  /* Null, or a tag for each of `inputs` and `outputs`: 0 for dense, any other number for a layout
   * of the plugin's own. The host calls `convert_layout` wherever a reader wants another tag than
   * the writer gave, and values are dense wherever they leave the device. */
  const uint64_t* input_layouts;
  const uint64_t* output_layouts;
  uint32_t num_nodes;
  uint32_t num_inputs;
  uint32_t num_outputs;
  uint32_t num_attributes;
} tn_fusion;

/* Data that a kernel derives from constants, stored once for the whole program. */
typedef struct tn_weight {
  uint32_t size;
  uint32_t num_sources;
  /* The key: the constants that it is made from (null entries allowed), and a text that names all
   * else on which the bytes depend. A compiled file may bring the bytes to another process, which
   * has other addresses and may have another number of threads. */
  const tn_value* const* sources;
  const char* tag;
  uint64_t bytes;
  /* Writes all `bytes` to host memory, which is aligned to 64. Called at most once, before
   * `store_weight` returns, and only if the key is new. Required. */
  tn_status* (*fill)(tn_context* context, void* user, void* destination);
  void* user;
} tn_weight;

/* ---- Devices -------------------------------------------------------------------------------- */

enum { TN_DEVICE_CPU = 0, TN_DEVICE_GPU = 1, TN_DEVICE_NPU = 2, TN_DEVICE_OTHER = 3 };

enum {
  /* A simulator, or a driver that runs on the host's processor. */
  TN_DEVICE_SOFTWARE = 1,
  /* It computes f32 in half precision. Listing such a device is the application's consent. */
  TN_DEVICE_HALF_PRECISION = 2
};

typedef struct tn_device_info {
  uint32_t size;
  uint32_t flags;   /* TN_DEVICE_SOFTWARE, ... */
  const char* name; /* Required. */
  /* With `name`, it keys the compile cache: devices that agree in both share their entries. */
  const char* driver_version;
  int32_t kind; /* TN_DEVICE_CPU, ... */
  /* Of every buffer's offset and address: a power of two, at most 4096. 0 means that of the
   * element, which lets a device in host memory use the caller's memory where it lies. */
  uint32_t alignment;
  uint64_t max_buffer_bytes; /* The most that one `allocate` can give. 0 means no limit. */
  uint64_t memory_bytes;     /* The default budget. 0 means unknown, or the host's. */
  uint64_t dtypes;           /* Narrows every claim on this device. 0 means no narrowing. */
  /* Since 1.1. The target that this chip is, as `tenon compile --target` names it. May be null,
   * except in `list_targets`. */
  const char* target;
} tn_device_info;

/* Since 1.1. What made the entries that a compiled file holds for a device: all that it put in the
 * compile cache and the weight store. No text is null. */
typedef struct tn_origin {
  uint32_t size;
  uint32_t reserved;
  const char* version;     /* The plugin's. */
  const char* build_id;    /* The plugin's or, if it had none, a checksum of its library. */
  const char* device_name; /* These two are empty if the device was only a target. */
  const char* driver_version;
  const char* target;
} tn_origin;

/* Memory of the device's own. All four callbacks are required. */
typedef struct tn_memory_api {
  uint32_t size;
  uint32_t reserved;
  /* `bytes` is a multiple of the alignment, and not 0. The contents are undefined. Sets `*mapped`
   * only if the host can read and write the memory there, with no flush, while no work uses
   * those bytes. Exhaustion is TN_OUT_OF_MEMORY, here or from the first work that uses them. */
  tn_status* (*allocate)(tn_context* context, uint64_t bytes, void** handle, void** mapped);
  /* The host first waits for the work that uses the memory, or for its queue to fail. */
  void (*release)(tn_context* context, void* handle);
  /* Copy `bytes` of the buffer, which is not 0, at any offset, in the queue's order. They may
   * return first: the host leaves its memory alone until it has waited for the queue, or for an
   * event recorded later. `from` is never the target of an unfinished `read`. */
  tn_status* (*write)(tn_context* context, void* queue, const tn_buffer* to, const void* from);
  tn_status* (*read)(tn_context* context, void* queue, void* to, const tn_buffer* from);
} tn_memory_api;

/* For a device whose work outlasts the call. Each executor has its own queue, which one thread
 * uses at a time. A queue runs its work in order, and each piece sees what the earlier ones wrote.
 * A failure is sticky: every wait for that queue, or for an event recorded on it afterwards,
 * returns the failure, which may first show there. Work that is enqueued once it has shown is
 * dropped, and the host replaces the queue. A fault that reaches beyond its queue is
 * TN_DEVICE_LOST. Only that ends the device, which the host releases and tries to open again; where
 * the driver cannot recover, that fails. */
typedef struct tn_queue_api {
  uint32_t size;
  uint32_t reserved;
  /* These three are required. `destroy_queue` follows a `finish`, even one that failed. */
  tn_status* (*create_queue)(tn_context* context, void** queue);
  void (*destroy_queue)(tn_context* context, void* queue);
  /* Returns when no work of the queue is running or will run. */
  tn_status* (*finish)(tn_context* context, void* queue);

  /* Events: all four or none. They let the host work while the device does. */
  tn_status* (*create_event)(tn_context* context, void** event);
  /* Follows a `finish` of every queue that the event was given to. */
  void (*destroy_event)(tn_context* context, void* event);
  /* Makes the event stand for all that was enqueued so far, and sees that this work starts. An
   * event is recorded again only after it has completed. */
  tn_status* (*record_event)(tn_context* context, void* queue, void* event);
  /* Holds back later work on `queue` until the recorded event completes. With a null queue, holds
   * back the caller. */
  tn_status* (*wait_event)(tn_context* context, void* queue, void* event);
} tn_queue_api;

/* All that a plugin registers. It, and all that it points to, must stay valid and unchanged for
 * the life of the process. If any part is wrong the host takes none. */
typedef struct tn_backend {
  uint32_t size;
  uint32_t reserved;

  /* Calls `add_device` for each device, best first, in an order that holds for the process. Cheap:
   * it opens nothing. Having none is normal: return TN_NOT_FOUND with what to install. Required,
   * except (since 1.1) of an op library, which has public ops and no claims. */
  tn_status* (*list_devices)(tn_context* context);
  /* `index` counts `add_device` calls from 0. A device may be open several times at once, each with
   * its own options. */
  tn_status* (*open_device)(tn_context* context, uint32_t index, void** device);
  void (*close_device)(tn_context* context);

  /* Null where devices work in host memory: kernels then use each tn_arg's `data`. Only such
   * devices, and only if they have no queues, are offered strings, sequences and optionals. */
  const tn_memory_api* memory;
  /* Null where every call has done its work when it returns. Queues are then null. */
  const tn_queue_api* queues;

  const tn_claim* const* claims;
  const tn_op* const* ops;
  uint32_t num_claims;
  uint32_t num_ops;

  /* Sees the nodes that the device accepted, with the aliases between them, and edits them with
   * `fuse`, `expand` and `hand_back`; `offered` itself does not change. A node takes one edit. One
   * graph may be offered in several parts. Nodes come in an order that keeps together those that
   * nothing of another device's lies between. A node whose output shape depends on data is never
   * offered. */
  tn_status* (*rewrite)(tn_context* context, const tn_subgraph* offered);
  /* Required if any fusion names a layout. Its node has one input and one output, of the same type
   * and different `layout`. */
  const tn_kernel* convert_layout;

  /* The table that extension `name` has at `version`, or null. Valid while the device is open. */
  const void* (*get_extension)(tn_context* context, const char* name, uint32_t version);

  /* Since 1.1. Calls `add_device` for each chip that the plugin can compile for when none is there.
   * It loads no driver. With TN_CONTEXT_TARGET, the index of `open_device` counts these. A target
   * gets no callback of memory, queues or extensions, nor `bind` or `launch`. It must accept, fuse,
   * store and cache just what its chip would, under the same keys. */
  tn_status* (*list_targets)(tn_context* context);
  /* Since 1.1. Whether the open device can use a compiled file's entries that come from another
   * build, device or driver. TN_UNSUPPORTED says why not. Null means that it never can. Entries
   * that this build made for the device's target need no asking. It is called just after
   * `open_device`, for each origin until one is accepted. */
  tn_status* (*accepts_origin)(tn_context* context, const tn_origin* origin);
} tn_backend;

enum {
  /* Callbacks may run at once on several threads, except two on one queue, event or binding. */
  TN_PLUGIN_REENTRANT = 1
};

typedef struct tn_plugin {
  uint32_t size;
  /* These two keep their place in every major version. */
  uint32_t abi_version;     /* TN_ABI_VERSION. */
  uint32_t min_abi_version; /* The oldest host that it works with. 0 means minor version 0. */
  uint32_t flags;           /* TN_PLUGIN_... */
  const char* name;         /* Lower-case letters, digits and '_', at most 64. Required. */
  const char* vendor;
  const char* version;
  /* Keys the compile cache, so it must change whenever compiled code would. Null makes the host
   * derive one from the library's file. */
  const char* build_id;
  /* Called after the versions were checked, and before any other callback. May be called again in
   * one process, and then gives the same backend. It loads no driver. Required. */
  tn_status* (*init)(tn_context* context, const tn_backend** backend);
} tn_plugin;

/* The one export. It has no side effects, and returns the same static description each time. */
TN_EXPORT const tn_plugin* tn_plugin_entry(void);

/* ---- What the host offers ------------------------------------------------------------------- */

/* A function that names callbacks gives TN_INTERNAL, or null, in any other. A status that a host
 * function returns is the plugin's: return it from the callback, or pass it to `status_release`. */
struct tn_host {
  uint32_t size;
  uint32_t abi_version;

  /* These four need no context, and work on any thread. `error` never returns null. */
  tn_status* (*error)(int32_t code, const char* message);
  int32_t (*status_code)(const tn_status* status);
  const char* (*status_message)(const tn_status* status); /* Valid as long as the status. */
  void (*status_release)(tn_status* status);

  void (*log)(tn_context* context, int32_t level, const char* message);
  /* The value that the application gave to "<plugin name>.<key>", or null. */
  const char* (*option)(tn_context* context, const char* key);
  /* Runs `task` for each index below `count`, and returns when all are done. A task may call only
   * this function (which then runs inline, as the same worker) and those that need no context. */
  void (*parallel_for)(tn_context* context, uint64_t count, tn_task task, void* user);
  /* Reports on long work; `what` may be null. Returns TN_CANCELLED if the work should stop. */
  tn_status* (*progress)(tn_context* context, const char* what, double fraction);
  /* Nested spans on the application's timeline. Nearly free when it keeps none. */
  void (*begin_span)(tn_context* context, const char* name);
  void (*end_span)(tn_context* context);
  /* The compile cache, with a device open. The host adds the plugin's name, build id and options,
   * the device and its driver to the key; put in all else that shaped the entry, weights too. Keys
   * of any length are fine. `cache_get` gives 0 for a miss or a damaged entry. */
  int32_t (*cache_get)(tn_context* context, const void* key, uint64_t key_bytes, tn_string* entry);
  void (*cache_put)(tn_context* context, const void* key, uint64_t key_bytes, const void* entry,
                    uint64_t entry_bytes);
  /* The host's table for extension `name` at `version`, or null. */
  const void* (*get_extension)(tn_context* context, const char* name, uint32_t version);

  /* In `list_devices` and `list_targets`. */
  tn_status* (*add_device)(tn_context* context, const tn_device_info* info);

  /* Wherever there is a tn_value: its dense data in host memory, aligned for its dtype and valid
   * until the callback returns, or null if it is not known yet. A weight may be read back from its
   * file for this, so ask only for what you need. */
  const void* (*read_value)(tn_context* context, const tn_value* value);

  /* In `infer`: the type of output `index`. */
  tn_status* (*set_type)(tn_context* context, uint32_t index, int32_t dtype, int32_t rank,
                         const int64_t* dims);

  /* In `rewrite`. Refuses with TN_UNSUPPORTED, and changes nothing, if the group would make a
   * cycle. */
  tn_status* (*fuse)(tn_context* context, const tn_fusion* fusion);
  /* In `rewrite`. Non-zero if `fuse` would take these nodes as a group now. */
  int32_t (*can_fuse)(tn_context* context, const tn_node* const* nodes, uint32_t count);
  /* In `rewrite`. Replaces a node with graph text that has its inputs and outputs, and may hold
   * constants and any public op that the device accepts. The host then drops this call's other
   * edits and calls `rewrite` again; the new nodes cannot be expanded in turn.
   * Since 1.1, also in `decompose`, where the text is the node's decomposition. */
  tn_status* (*expand)(tn_context* context, const tn_node* node, const char* text);
  /* In `rewrite`. Leaves a node to the next device. Since 1.1, also in the `prepare` of a fused
   * node, for nodes of its body. That counts only if `prepare` then returns TN_UNSUPPORTED, whose
   * message is the reason. The body's other nodes are then offered to `rewrite` again. */
  tn_status* (*hand_back)(tn_context* context, const tn_node* node, const char* reason);

  /* In `create` and `prepare`. `*stored` is device memory that counts against the budget. It stays
   * valid until the state or plan that this callback makes has been freed. */
  tn_status* (*store_weight)(tn_context* context, const tn_weight* weight, const tn_arg** stored);

  /* In `launch`. An output whose shape depends on data (those of NonZero, say, or a tensor taken
   * from a sequence) has no memory until this is called, once; it then updates the call's tn_arg.
   * For an output that has its memory, it only checks the shape. */
  tn_status* (*allocate_output)(tn_context* context, uint32_t index, int32_t rank,
                                const int64_t* dims);
  /* In `launch`. A copy of the bytes that lasts as long as string tensors need it. A kernel may
   * also copy an input's tn_string, or a part of one, to an output. */
  tn_status* (*make_string)(tn_context* context, const char* data, uint64_t length,
                            tn_string* result);
  /* In `launch`. A sequence has any number of items, and an optional none or one. */
  uint64_t (*count_items)(tn_context* context, const tn_arg* container);
  /* Null past the end. */
  const tn_arg* (*get_item)(tn_context* context, const tn_arg* container, uint64_t index);
  /* Appends an input, or an item of one, to output `index`, which starts empty. Since 1.1, a
   * sequence that is appended to a sequence stands for all its items. */
  tn_status* (*append_item)(tn_context* context, uint32_t index, const tn_arg* item);
  /* Appends a new tensor to output `index`, for the kernel to fill. */
  tn_status* (*append_tensor)(tn_context* context, uint32_t index, int32_t rank,
                              const int64_t* dims, const tn_arg** tensor);

  /* Since 1.1, in `create`, `prepare` and `launch`. Counts against the device's budget memory that
   * the plugin or its driver takes by itself, or fails with TN_OUT_OF_MEMORY. It counts until the
   * state or plan that this callback makes has been freed, or until the launch returns. */
  tn_status* (*charge_memory)(tn_context* context, uint64_t bytes);
};

/* ---- Extensions that a plugin may offer. Every callback in one is required. ------------------ */

/* Version 1. When a plan recurs, the host records consecutive launches once and replays them. */
#define TN_REPLAY_EXTENSION "tenon.replay"
typedef struct tn_replay_api {
  uint32_t size;
  uint32_t reserved;
  /* Until `end`, launches on the queue are recorded and not run. The thread makes no other callback
   * meanwhile, but other threads may, with other queues. No node whose output shape depends on data
   * is among them. `end` follows even if one failed. */
  tn_status* (*begin)(tn_context* context, void* queue);
  tn_status* (*end)(tn_context* context, void* queue, void** recording);
  /* Enqueues the launches on the queue that recorded them, perhaps before the last replay is done.
   * Their plans and bindings outlive the recording. */
  tn_status* (*replay)(tn_context* context, void* queue, void* recording);
  /* After the work that uses it is done. */
  void (*destroy)(tn_context* context, void* recording);
} tn_replay_api;

/* Version 1. The device's own clock, for profiles. Never used while recording. */
#define TN_TIMESTAMP_EXTENSION "tenon.timestamp"
typedef struct tn_timestamp_api {
  uint32_t size;
  uint32_t reserved;
  /* Enqueues a note of the time at which all earlier work on the queue is done. */
  tn_status* (*stamp)(tn_context* context, void* queue);
  /* After `finish`: gives the `count` notes taken since the last call, in order, in nanoseconds
   * from an origin that stays the same for the queue, and forgets them. */
  tn_status* (*collect)(tn_context* context, void* queue, uint64_t* nanoseconds, uint64_t count);
} tn_timestamp_api;

#ifdef __cplusplus
}
#endif

#endif /* TENON_PLUGIN_H_ */
