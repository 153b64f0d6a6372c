/* What the application API (tenon.h) and the plugin ABI (plugin.h) share.
 *
 * Both are C99 and keep these rules for a whole major version:
 *  - Every struct that may grow starts with `size`, which whoever fills it sets to its sizeof.
 *    Structs only grow at the end and zero means default. Neither side reads or writes past the
 *    other's `size`; TN_HAS tells whether a member is there.
 *  - Arrays of such structs are arrays of pointers.
 *  - Write 0 to `reserved`, and do not read it. Ignore flags that you do not know.
 *  - Functions and callbacks have the platform's C calling convention, and data its byte order.
 *  - Text is UTF-8, and ends in NUL unless it is a tn_string.
 *  - Each side frees what it allocated, and no C++ exception or longjmp crosses. */
#ifndef TENON_BASE_H_
#define TENON_BASE_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(_WIN32)
#define TN_EXPORT __declspec(dllexport)
#elif defined(__GNUC__)
#define TN_EXPORT __attribute__((visibility("default")))
#else
#define TN_EXPORT
#endif

/* Whether the struct of `type` at `pointer` is long enough to hold `member`. */
#define TN_HAS(type, pointer, member) \
  ((pointer)->size >= offsetof(type, member) + sizeof(((type*)0)->member))

/* The outcome of a call that can fail. Null is success; only Tenon makes the others. */
typedef struct tn_status tn_status;

/* What a status says. Treat a code that you do not know as TN_INTERNAL. */
enum {
  TN_OK = 0,
  TN_INVALID = 1,       /* An argument, file or tensor is wrong. */
  TN_UNSUPPORTED = 2,   /* It is valid, but cannot be done here. */
  TN_OUT_OF_MEMORY = 3, /* The device or the budget is exhausted. */
  TN_DEVICE_LOST = 4,   /* The device is unusable until it is opened again. */
  TN_CANCELLED = 5,     /* The application cancelled, or a deadline passed. */
  TN_NOT_FOUND = 6,     /* No such file, plugin, device or name. */
  TN_INTERNAL = 7       /* A fault in Tenon, a plugin or a driver. */
};

/* Element types, with ONNX's numbers. A bool is one byte, 0 or 1. Elements of 6, 4 and 2 bits are
 * packed across the whole tensor, first element in the lowest bits. A string element is a
 * tn_string. The two of 6 bits came in 1.1. */
enum {
  TN_F32 = 1,
  TN_U8 = 2,
  TN_I8 = 3,
  TN_U16 = 4,
  TN_I16 = 5,
  TN_I32 = 6,
  TN_I64 = 7,
  TN_STRING = 8,
  TN_BOOL = 9,
  TN_F16 = 10,
  TN_F64 = 11,
  TN_U32 = 12,
  TN_U64 = 13,
  TN_C64 = 14,
  TN_C128 = 15,
  TN_BF16 = 16,
  TN_F8E4M3FN = 17,
  TN_F8E4M3FNUZ = 18,
  TN_F8E5M2 = 19,
  TN_F8E5M2FNUZ = 20,
  TN_U4 = 21,
  TN_I4 = 22,
  TN_F4E2M1 = 23,
  TN_F8E8M0 = 24,
  TN_U2 = 25,
  TN_I2 = 26,
  TN_F6E2M3 = 27,
  TN_F6E3M2 = 28
};

/* A set of dtypes is a uint64_t of these bits: every dtype is below 64. */
#define TN_DTYPE_BIT(dtype) ((uint64_t)1 << (dtype))

/* Kinds of value. */
enum { TN_KIND_TENSOR = 0, TN_KIND_SEQUENCE = 1, TN_KIND_OPTIONAL = 2 };

/* A dimension or rank that is not known yet. Any negative dimension is unknown; two below
 * TN_UNKNOWN that are equal will be equal in every run. */
enum { TN_UNKNOWN = -1 };

enum { TN_LOG_ERROR = 1, TN_LOG_WARNING = 2, TN_LOG_INFO = 3, TN_LOG_DEBUG = 4 };

/* Bytes owned by someone else. `data` may be null when `length` is 0. Never grows. */
typedef struct tn_string {
  const char* data;
  uint64_t length;
} tn_string;

enum {
  TN_ATTRIBUTE_FLOAT = 1,
  TN_ATTRIBUTE_INT = 2,
  TN_ATTRIBUTE_STRING = 3,
  TN_ATTRIBUTE_TENSOR = 4,
  TN_ATTRIBUTE_FLOATS = 6,
  TN_ATTRIBUTE_INTS = 7,
  TN_ATTRIBUTE_STRINGS = 8
};

/* A named constant of a node. */
typedef struct tn_attribute {
  uint32_t size;
  int32_t type; /* TN_ATTRIBUTE_... */
  const char* name;
  /* `count` elements (one for a scalar): float, int64_t, tn_string, or a tensor's. */
  const void* data;
  uint64_t count;
  int32_t dtype; /* This and what follows describe a tensor. */
  int32_t rank;
  const int64_t* dims;
} tn_attribute;

/* One piece of a parallel loop. `worker` is below the thread count, and no two pieces of one loop
 * that run at once have the same. */
typedef void (*tn_task)(void* user, uint64_t index, uint32_t worker);

#ifdef __cplusplus
}
#endif

#endif /* TENON_BASE_H_ */
