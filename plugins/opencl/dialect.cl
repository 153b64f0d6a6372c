// The OpenCL C for what plugins/gpu/shaders leaves to a plugin: see elements.inc. A program is
// built with FLOATING, WIDE, ROUNDS_DIVISION, GROUP_SIZE and VECTOR_WIDTH, and with SELECTORS, a
// list of the dtypes and modes, unless it is to read them from each dispatch.

#if FLOATING && WIDE
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double T;
#elif FLOATING
typedef float T;
#elif WIDE
typedef long T;
typedef ulong UT;
#else
typedef int T;
typedef uint UT;
#endif

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)

typedef uint2 Bits;
typedef uint4 Words4;
typedef float4 Float4;
typedef JOIN(float, VECTOR_WIDTH) Vector;
#define Long long
#define Ulong ulong

#define TN_GPU_CODE(name, value) enum { name = value };
#define TN_GPU_RECORD(name) \
  typedef struct name name; \
  struct name

#define TO(type, value) ((type)(value))
#define MakeBits(low, high) ((uint2)(low, high))
#define MakeFloat4(x, y, z, w) ((float4)(x, y, z, w))
#define MakeVector(x) ((Vector)(x))
#define LANE(vector, i) (((const float*)&(vector))[i])
#define AsFloat as_float
#define AsUint as_uint
// as_type between a scalar and a vector is left to each driver.
#define AsUlong(bits) ((ulong)(bits).y << 32 | (bits).x)
#define UlongBits(value) MakeBits((uint)(value), (uint)((value) >> 32))
#define AsDouble(bits) as_double(AsUlong(bits))
#define DoubleBits(value) UlongBits(as_ulong(value))
#define PRECISE
#define INTEGER_DOT 0
#define MATRICES 0
#define SUBGROUPS 0

#if FLOATING
#define Abs fabs
#define Ceil ceil
#define Cos cos
#define Divide(a, b) ((a) / (b))
#define Erf erf
#define Exp exp
#define Floor floor
#define Fmod fmod
#define IsNan(x) (isnan(x) != 0)
#define Log log
#define Pow pow
#define Rint rint
#define Sin sin
#define Sqrt sqrt
#define Tanh tanh
#endif

// The Header of device.cc, and then the shader's own record.
#define PARAMETERS(record)                  \
  typedef struct {                          \
    ulong offsets[kInputSlots + 1];         \
    int selectors[kInputSlots + 1 + kModes]; \
    record parameters;                      \
  } Arguments;
#define p (arguments->parameters)

#define UNROLL _Pragma("unroll")
#define ROLLED _Pragma("unroll 1")
#ifdef SELECTORS
#define PICK_NOW(i, s0, s1, s2, s3, s4, s5, s6, s7, s8, s9, s10, s11, s12, s13, s14, s15)     \
  (i == 0 ? s0 : i == 1 ? s1 : i == 2 ? s2 : i == 3 ? s3 : i == 4 ? s4 : i == 5 ? s5 :        \
   i == 6 ? s6 : i == 7 ? s7 : i == 8 ? s8 : i == 9 ? s9 : i == 10 ? s10 : i == 11 ? s11 :    \
   i == 12 ? s12 : i == 13 ? s13 : i == 14 ? s14 : s15)
#define PICK(i, list) PICK_NOW(i, list)
#define SELECTOR(i) PICK((i), SELECTORS)
#define UNROLL_IF_FIXED UNROLL
#else
#define SELECTOR(i) (arguments->selectors[i])
#define UNROLL_IF_FIXED ROLLED
#endif
#define TYPE(slot) SELECTOR(slot)
#define TYPE_OUT SELECTOR(kInputSlots)
#define MODE(i) SELECTOR(kInputSlots + 1 + (i))
#define STEP(s) MODE(2 + (s))

// A dispatch that was cut starts at an offset, which get_group_id leaves out.
#define GROUP_ID ((int)(get_global_offset(0) / GROUP_SIZE + get_group_id(0)))
#define LOCAL_ID ((int)get_local_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)

#define FN static inline
#define BUFFERS                                                                      \
  constant Arguments *arguments, global const uchar *in0, global const uchar *in1,  \
      global const uchar *in2, global const uchar *in3, global uchar *in4, global uchar *out
#define ARGS BUFFERS,
#define PASS arguments, in0, in1, in2, in3, in4, out,
#define AT_OFFSETS                                                                          \
  arguments, in0 + arguments->offsets[0], in1 + arguments->offsets[1],                      \
      in2 + arguments->offsets[2], in3 + arguments->offsets[3], in4 + arguments->offsets[4], \
      out + arguments->offsets[5]
#define ENTRY kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void Run(BUFFERS)
#define KERNEL                \
  FN void Body(BUFFERS);      \
  ENTRY { Body(AT_OFFSETS); } \
  FN void Body(BUFFERS)
#define KERNEL_WITH_SHARED(type, name, count) \
  FN void Body(ARGS local type* name);        \
  ENTRY {                                     \
    local type name[count];                   \
    Body(AT_OFFSETS, name);                   \
  }                                           \
  FN void Body(ARGS local type* name)

// Every version has these, with no extension, and they keep subnormal numbers.
#define NATIVE_HALF 1
FN float WidenHalf(uint bits) {
  ushort stored = (ushort)bits;
  return vload_half(0, (const half*)&stored);
}
FN uint NarrowToHalf(float value) {
  ushort stored;
  vstore_half_rte(value, 0, (half*)&stored);
  return stored;
}

FN Bits ReadBits(global const uchar* data, int size, int i) {
  if (size == 4) return MakeBits(((global const uint*)data)[i], 0u);
  if (size == 8) return ((global const uint2*)data)[i];
  return MakeBits(size == 2 ? (uint)((global const ushort*)data)[i] : (uint)data[i], 0u);
}

FN void WriteBits(global uchar* data, int size, int i, Bits bits) {
  if (size == 4) {
    ((global uint*)data)[i] = bits.x;
  } else if (size == 8) {
    ((global uint2*)data)[i] = bits;
  } else if (size == 2) {
    ((global ushort*)data)[i] = (ushort)bits.x;
  } else {
    data[i] = (uchar)bits.x;
  }
}

#define FLOATS(slot, i) ((global const float*)in##slot + (i))
#define READ(slot, size, i) ReadBits(in##slot, size, i)
#define READ_OUTPUT(size, i) ReadBits(out, size, i)
#define READ_FLOAT4(slot, i) (*(global const float4*)FLOATS(slot, i))
#define READ_WORDS4(slot, i) (*(global const uint4*)FLOATS(slot, i))
#define READ_ALIGNED_VECTOR(slot, i) (*(global const Vector*)FLOATS(slot, i))
#define WRITE(size, i, bits) WriteBits(out, size, i, bits)
#define WRITE_FLOAT(i, value) (((global float*)out)[i] = (value))

// The flag is a buffer of its own, and the only input slot that is written.
#define DECLARE_FLAG
#define RAISE_FLAG(number) atomic_cmpxchg((volatile global int*)in4, 0, number)

// Vectors can be read and written at any element.
#define VECTOR_STORES 1
#define READ_VECTOR(slot, i) JOIN(vload, VECTOR_WIDTH)(0, FLOATS(slot, i))
#define WRITE_VECTOR(i, value) JOIN(vstore, VECTOR_WIDTH)(value, 0, (global float*)out + (i))
