// The part of Level Zero's graph extension, version 1.8, that Tenon needs. Distributions package no
// header for it. simulator/openvino_client_test.py checks these layouts against Intel's own client.
#ifndef TENON_PLUGINS_LEVEL_ZERO_GRAPH_EXTENSION_H_
#define TENON_PLUGINS_LEVEL_ZERO_GRAPH_EXTENSION_H_

#include <level_zero/ze_api.h>

#include <cstddef>
#include <cstdint>

namespace tenon::zegraph {

inline constexpr char kExtensionName[] = "ZE_extension_graph";
inline constexpr uint32_t kExtensionVersion = ZE_MAKE_VERSION(1, 8);
inline constexpr size_t kMaxRank = 5;  // Of an argument.
inline constexpr size_t kMaxName = 256;
inline constexpr size_t kMaxTensorNames = 32;

using GraphHandle = struct OpaqueGraph*;
using QueryHandle = struct OpaqueQuery*;

enum Format : uint32_t {
  kNativeBinary = 1,
  // Packed, with no padding: CompilerVersion, u32 2, then OpenVINO IR's XML and its weights, each
  // after its size as a u64.
  kOpenVinoIr = 2,
};

enum class Precision : uint32_t {
  kF32 = 1,
  kF16 = 2,
  kU8 = 4,
  kI32 = 5,
  kI8 = 7,
  kI64 = 0x11,
};

enum class Direction : uint32_t { kInput = 0, kOutput = 1 };

// Those whose elements are not in row-major order: NHWC, NDHWC and CN.
inline constexpr bool IsPermuted(uint32_t layout) {
  return layout == 2 || layout == 4 || layout == 0xC2;
}

struct CompilerVersion {
  uint16_t major_number = 0;
  uint16_t minor_number = 0;
};

struct DeviceProperties {
  uint32_t stype = 0x1;
  void* next = nullptr;
  uint32_t extension_version = 0;
  CompilerVersion compiler;
  uint32_t formats = 0;  // Without kOpenVinoIr where the driver has no compiler.
  uint32_t newest_opset = 0;
};
static_assert(sizeof(DeviceProperties) == 32 && offsetof(DeviceProperties, compiler) == 20);

inline constexpr uint32_t kBypassDriverCache = 1;

struct Descriptor {
  uint32_t stype = 0xE;
  void* next = nullptr;
  uint32_t format = 0;
  size_t size = 0;
  const void* data = nullptr;
  const char* build_flags = nullptr;
  uint32_t flags = 0;
};
static_assert(sizeof(Descriptor) == 56 && offsetof(Descriptor, build_flags) == 40);

struct Properties1 {
  uint32_t stype = 0x3;
  void* next = nullptr;
  uint32_t num_arguments = 0;
};

// What a graph needs before it can run.
enum Stage : uint32_t { kAppendInitialize = 1, kInitialize = 2 };

struct Properties {
  uint32_t stype = 0x10;
  void* next = nullptr;
  uint32_t num_arguments = 0;  // Inputs come first.
  uint32_t stages = 0;
};
static_assert(sizeof(Properties) == 24 && offsetof(Properties, stages) == 20);

struct ArgumentProperties {
  uint32_t stype = 0xD;
  void* next = nullptr;
  char name[kMaxName] = {};
  Direction direction = {};
  uint32_t dims[kMaxRank] = {};  // 1 from `rank` on.
  Precision network_precision = {};
  uint32_t network_layout = 0;
  Precision device_precision = {};
  uint32_t device_layout = 0;
  float inverse_scale = 0;
  uint8_t zero_point = 0;
  uint32_t rank = 0;
  char layer_name[kMaxName] = {};
  char tensor_names[kMaxTensorNames][kMaxName] = {};
  uint32_t num_tensor_names = 0;
};
static_assert(sizeof(ArgumentProperties) == 8776 && offsetof(ArgumentProperties, rank) == 320);

struct ArgumentMetadata {
  uint32_t stype = 0x6;
  void* next = nullptr;
  Direction direction = {};
  char layer_name[kMaxName] = {};
  uint32_t element_type = 0;
  uint64_t dims[8] = {};
  uint32_t rank = 0;
  char tensor_names[kMaxTensorNames][kMaxName] = {};
  uint32_t num_tensor_names = 0;
  char source_name[kMaxName] = {};
};
static_assert(sizeof(ArgumentMetadata) == 8800 && offsetof(ArgumentMetadata, rank) == 344);

// A slot that Tenon does not call, mostly an earlier form of another.
using UnusedCall = ze_result_t (*)();

// What zeDriverGetExtensionFunctionAddress points to. Later versions append. These calls bypass the
// loader, and take its handles as they are: the driver unwraps them.
struct Table {
  UnusedCall create_1;
  ze_result_t (*destroy)(GraphHandle);
  ze_result_t (*get_properties_1)(GraphHandle, Properties1*);
  UnusedCall get_argument_properties_1;
  // The memory must be the driver's. `append_execute` captures the pointers that are set then.
  ze_result_t (*set_argument)(GraphHandle, uint32_t index, const void* memory);
  ze_result_t (*append_initialize)(ze_command_list_handle_t, GraphHandle, ze_event_handle_t signal,
                                   uint32_t num_waits, ze_event_handle_t* waits);
  ze_result_t (*append_execute)(ze_command_list_handle_t, GraphHandle, void* profiling_query,
                                ze_event_handle_t signal, uint32_t num_waits,
                                ze_event_handle_t* waits);
  UnusedCall get_native_binary_1;
  ze_result_t (*get_device_properties)(ze_device_handle_t, DeviceProperties*);
  ze_result_t (*get_argument_metadata)(GraphHandle, uint32_t index, ArgumentMetadata*);
  UnusedCall get_argument_properties_2;
  ze_result_t (*get_argument_properties)(GraphHandle, uint32_t index, ArgumentProperties*);
  UnusedCall create_query_1;
  ze_result_t (*destroy_query)(QueryHandle);
  // The names of the layers that the compiler takes, as "<a><b>". Null `names` asks for the size.
  ze_result_t (*get_supported_layers)(QueryHandle, size_t* size, char* names);
  // With a null graph, the log of this thread's last failed `create`.
  ze_result_t (*get_build_log)(GraphHandle, uint32_t* size, char* log);
  ze_result_t (*create)(ze_context_handle_t, ze_device_handle_t, const Descriptor*, GraphHandle*);
  ze_result_t (*create_query)(ze_context_handle_t, ze_device_handle_t, const Descriptor*,
                              QueryHandle*);
  UnusedCall query_context_memory;
  UnusedCall get_device_properties_2;
  // The bytes are the graph's.
  ze_result_t (*get_native_binary)(GraphHandle, size_t* size, const uint8_t** binary);
  ze_result_t (*get_properties)(GraphHandle, Properties*);
  ze_result_t (*initialize)(GraphHandle);
};
static_assert(sizeof(Table) == 23 * sizeof(UnusedCall));

}  // namespace tenon::zegraph

#endif  // TENON_PLUGINS_LEVEL_ZERO_GRAPH_EXTENSION_H_
