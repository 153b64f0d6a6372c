// The GLSL for what plugins/gpu/shaders leaves to a plugin: see elements.inc. A module is compiled
// with FLOATING, WIDE, EXTENDED, INTEGER_DOT and MATRICES. The work-group's size, the dtypes and the
// modes are specialisation constants. A plain module reaches buffers as 32-bit words, and needs no
// optional feature unless it is WIDE. An EXTENDED one needs what Adapter::has_extended stands for.

#extension GL_EXT_control_flow_attributes : require
#if EXTENDED
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif
#if INTEGER_DOT
#extension GL_EXT_spirv_intrinsics : require
#endif
#if MATRICES
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#endif
#if WIDE
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#define Long int64_t
#define Ulong uint64_t
#endif

#if FLOATING && WIDE
#define T double
#elif FLOATING
#define T float
#elif WIDE
#define T int64_t
#define UT uint64_t
#else
#define T int
#define UT uint
#endif

#define Bits uvec2
#define Words4 uvec4
#define Float4 vec4
#define Vector vec4
#define VECTOR_WIDTH 4
#define VECTOR_STORES 0
#define ROUNDS_DIVISION 0
#define PRECISE precise

#define TN_GPU_CODE(name, value) const int name = value;
#define TN_GPU_RECORD(name) struct name

#define TO(type, value) type(value)
#define MakeBits uvec2
#define MakeFloat4 vec4
#define MakeVector vec4
#define LANE(vector, i) (vector)[i]
#define AsFloat uintBitsToFloat
#define AsUint floatBitsToUint
#define AsDouble packDouble2x32
#define AsUlong pack64
#define DoubleBits unpackDouble2x32
#define UlongBits unpack32

layout(local_size_x_id = 16) in;
layout(constant_id = 17) const int GROUP_SIZE = 1;
layout(constant_id = 0) const int kType0 = 1;
layout(constant_id = 1) const int kType1 = 1;
layout(constant_id = 2) const int kType2 = 1;
layout(constant_id = 3) const int kType3 = 1;
layout(constant_id = 4) const int kType4 = 1;
layout(constant_id = 5) const int TYPE_OUT = 1;
layout(constant_id = 6) const int kMode0 = 1;
layout(constant_id = 7) const int kMode1 = 1;
layout(constant_id = 8) const int kMode2 = 1;
layout(constant_id = 9) const int kMode3 = 1;
layout(constant_id = 10) const int kMode4 = 1;
layout(constant_id = 11) const int kMode5 = 1;
layout(constant_id = 12) const int kMode6 = 1;
layout(constant_id = 13) const int kMode7 = 1;
layout(constant_id = 14) const int kMode8 = 1;
layout(constant_id = 15) const int kMode9 = 1;
layout(constant_id = 18) const int kConvertsHalves = 0;
#define TYPE(slot) kType##slot
#define MODE(i) kMode##i
#define STEP(s)                                                                          \
  (s == 0 ? kMode2 : s == 1 ? kMode3 : s == 2 ? kMode4 : s == 3 ? kMode5 : s == 4 ? kMode6 : \
   s == 5 ? kMode7 : s == 6 ? kMode8 : kMode9)

// A grid that passes the device's limit takes several dispatches.
layout(push_constant) uniform Grid { int first_group; };
#define GROUP_ID (first_group + int(gl_WorkGroupID.x))
#define LOCAL_ID int(gl_LocalInvocationID.x)
#define BARRIER() barrier()
#define UNROLL [[unroll]]
#define UNROLL_IF_FIXED [[unroll]]
#define ROLLED [[dont_unroll]]

#define FN
#define ARGS
#define PASS
#define PARAMETERS(record) layout(binding = 6, std140) uniform Parameters { record p; };
#define KERNEL void main()
#define KERNEL_WITH_SHARED(type, name, count) \
  shared type name[count];                    \
  void main()

#define NATIVE_HALF (EXTENDED != 0 && kConvertsHalves != 0)
#if EXTENDED
float WidenHalf(uint bits) { return float(unpackFloat2x16(bits).x); }
uint NarrowToHalf(float value) { return packFloat2x16(f16vec2(value, 0.0)) & 0xffffu; }
#define DEFINE_SHORTS(slot, block, name) \
  layout(binding = slot, std430) readonly buffer block { uint16_t name[]; };
#define READ_IF_SHORT(name) if (size == 2) return Bits(uint(name[i]), 0u);
#else
#define WidenHalf(bits) 0.0
#define NarrowToHalf(value) 0u
#define DEFINE_SHORTS(slot, block, name)
#define READ_IF_SHORT(name)
#endif

#define SUBGROUPS (EXTENDED && FLOATING)
#if SUBGROUPS
shared T subtotals[GROUP_SIZE];

// It does not matter which threads the driver puts in a subgroup.
T CombineGroup(T value, bool sums) {
  value = sums ? subgroupAdd(value) : subgroupMax(value);
  if (subgroupElect()) subtotals[gl_SubgroupID] = value;
  barrier();
  value = subtotals[0];
  for (uint i = 1u; i < gl_NumSubgroups; ++i) {
    value = sums ? value + subtotals[i] : max(value, subtotals[i]);
  }
  barrier();
  return value;
}
#endif

#if INTEGER_DOT
// OpSDot, for which Debian 12's glslang has no name.
spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6018, 6019], id = 4450)
int SignedDot(uint a, uint b, spirv_literal int format);
#define DotBytes(a, b) SignedDot(a, b, 0)
#endif

#define DEFINE_INPUT(slot)                                                                     \
  layout(binding = slot, std430) readonly buffer Single##slot { uint words##slot[]; };         \
  layout(binding = slot, std430) readonly buffer Pairs##slot { uvec2 pairs##slot[]; };         \
  layout(binding = slot, std430) readonly buffer Fours##slot { uvec4 fours##slot[]; };         \
  DEFINE_SHORTS(slot, Shorts##slot, shorts##slot)                                              \
  Bits Read##slot(int size, int i) {                                                           \
    if (size == 4) return Bits(words##slot[i], 0u);                                            \
    if (size == 8) return pairs##slot[i];                                                      \
    READ_IF_SHORT(shorts##slot)                                                                \
    uint first = uint(i) * uint(size);                                                         \
    return Bits(bitfieldExtract(words##slot[first >> 2], int(first & 3u) * 8, size * 8), 0u);  \
  }

DEFINE_INPUT(0)
DEFINE_INPUT(1)
DEFINE_INPUT(2)
DEFINE_INPUT(3)
DEFINE_INPUT(4)
layout(binding = 5, std430) buffer Output { uint output_words[]; };
#if EXTENDED
layout(binding = 5, std430) buffer OutputShorts { uint16_t output_shorts[]; };
#endif

// Threads share the words of narrow elements, so each reaches its own bits with integer atomics.
Bits READ_OUTPUT(int size, int i) {
  if (size == 4) return Bits(output_words[i], 0u);
  if (size == 8) return Bits(output_words[2u * uint(i)], output_words[2u * uint(i) + 1u]);
#if EXTENDED
  if (size == 2) return Bits(uint(output_shorts[i]), 0u);
#endif
  uint first = uint(i) * uint(size);
  uint word = atomicOr(output_words[first >> 2], 0u);
  return Bits(bitfieldExtract(word, int(first & 3u) * 8, size * 8), 0u);
}

void WRITE(int size, int i, Bits bits) {
  if (size == 4) {
    output_words[i] = bits.x;
  } else if (size == 8) {
    output_words[2u * uint(i)] = bits.x;
    output_words[2u * uint(i) + 1u] = bits.y;
#if EXTENDED
  } else if (size == 2) {
    output_shorts[i] = uint16_t(bits.x);
#endif
  } else {
    uint first = uint(i) * uint(size);
    uint shift = (first & 3u) * 8u, mask = size == 1 ? 0xffu : 0xffffu;
    atomicAnd(output_words[first >> 2], ~(mask << shift));
    atomicOr(output_words[first >> 2], (bits.x & mask) << shift);
  }
}

// Only a shader that raises the flag declares it, so that the others are seen to only read slot 4.
#define DECLARE_FLAG layout(binding = 4, std430) buffer Flag { int flag; };
#define RAISE_FLAG(number) atomicCompSwap(flag, 0, number)

#define READ(slot, size, i) Read##slot(size, i)
#define READ_WORDS4(slot, i) fours##slot[(i) >> 2]
#define READ_FLOAT4(slot, i) uintBitsToFloat(READ_WORDS4(slot, i))
#define READ_ALIGNED_VECTOR READ_FLOAT4
#define WRITE_FLOAT(i, value) output_words[i] = floatBitsToUint(value)
