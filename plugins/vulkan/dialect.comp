// The GLSL for what plugins/gpu/shaders leaves to a plugin: see elements.inc. A module is compiled
// with FLOATING and WIDE. The work-group's size, the dtypes and the modes are specialisation
// constants. Buffers are read as 32-bit words, so only WIDE modules need an optional feature.

#extension GL_EXT_control_flow_attributes : require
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

#define DEFINE_INPUT(slot)                                                                     \
  layout(binding = slot, std430) readonly buffer Words##slot { uint words##slot[]; };          \
  layout(binding = slot, std430) readonly buffer Quads##slot { vec4 quads##slot[]; };          \
  Bits Read##slot(int size, int i) {                                                           \
    if (size == 4) return Bits(words##slot[i], 0u);                                            \
    if (size == 8) return Bits(words##slot[2u * uint(i)], words##slot[2u * uint(i) + 1u]);     \
    uint first = uint(i) * uint(size);                                                         \
    return Bits(bitfieldExtract(words##slot[first >> 2], int(first & 3u) * 8, size * 8), 0u);  \
  }

DEFINE_INPUT(0)
DEFINE_INPUT(1)
DEFINE_INPUT(2)
DEFINE_INPUT(3)
DEFINE_INPUT(4)
layout(binding = 5, std430) buffer Output { uint output_words[]; };

// Threads share the words of narrow elements, so each reaches its own bits with integer atomics.
Bits READ_OUTPUT(int size, int i) {
  if (size == 4) return Bits(output_words[i], 0u);
  if (size == 8) return Bits(output_words[2u * uint(i)], output_words[2u * uint(i) + 1u]);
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
#define READ_FLOAT4(slot, i) quads##slot[(i) >> 2]
#define READ_ALIGNED_VECTOR READ_FLOAT4
#define WRITE_FLOAT(i, value) output_words[i] = floatBitsToUint(value)
