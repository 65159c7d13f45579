// What is particular to CUDA.
// Code that is unused or has no effect comes from the translation as often as from the user.
#pragma nv_diag_suppress 68, 111, 128, 174, 177, 186, 514, 550
#define CLC_INLINE static __device__ __forceinline__
#define CLC_FUNCTION static __device__ inline
#define CLC_COLD __device__ __noinline__
#define CLC_HELPER CLC_INLINE
#define CLC_CONSTANT static __device__
#define CLC_EXPORT __device__
#define CLC_GROUP_MEMORY clc_group_memory
#define CLC_LIBM(name) ::name
// Keywords of NVRTC's front end, which has no `__builtin_bit_cast` before 12.3.
#define CLC_INFINITY __INFINITY__
#define CLC_NAN __NAN__

extern __shared__ __align__(128) unsigned char clc_group_memory[];

namespace clc {

template <class T, int N, bool> struct alignas(sizeof(T) * (N == 3 ? 4 : N)) VectorOf { using Lanes = VectorOf; T e[N == 3 ? 4 : N]; };

struct Item { Grid grid; };

template <class V> CLC_INLINE uint along(V v, uint axis) { return axis == 0 ? v.x : axis == 1 ? v.y : v.z; }
CLC_INLINE ulong local_id(const Item&, uint axis) { return along(threadIdx, axis); }
CLC_INLINE ulong local_size(const Item&, uint axis) { return along(blockDim, axis); }
CLC_INLINE ulong group_id(const Item& item, uint axis) { return item.grid.first_group[axis] + along(blockIdx, axis); }
// An item's place in the grid is its global id less the grid's offset.
CLC_INLINE ulong place(const Item& item, uint axis) {
    return group_id(item, axis) * local_size(item, axis) + local_id(item, axis);
}
CLC_INLINE ulong global_id(const Item& item, uint axis) { return item.grid.global_offset[axis] + place(item, axis); }
// A required group size is a constant, as it is to a driver. A sub-group's size then is one too.
CLC_INLINE void assume_group(ulong x, ulong y, ulong z) {
    __builtin_assume(blockDim.x == x), __builtin_assume(blockDim.y == y), __builtin_assume(blockDim.z == z);
    __builtin_assume(threadIdx.x < x), __builtin_assume(threadIdx.y < y), __builtin_assume(threadIdx.z < z);
}
CLC_INLINE bool is_in_grid(const Item& item) {
    const ulong* size = item.grid.global_size;
    return (place(item, 0) < size[0]) & (place(item, 1) < size[1]) & (place(item, 2) < size[2]);
}

CLC_INLINE void fence(bool global) { global ? __threadfence() : __threadfence_block(); }

template <class To, class From> CLC_INLINE To as(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}
template <class T> CLC_INLINE T load_bytes(Pointer from) { return as<T>(*(Array<uchar, sizeof(T)>*)from); }
template <class T> CLC_INLINE void store_bytes(Pointer to, T value) { *(Array<uchar, sizeof(T)>*)to = as<Array<uchar, sizeof(T)>>(value); }

template <class V, class T, int N> CLC_INLINE V load_run(Pointer from) {
    V value{};
    for (int at = 0; at < N; at++) value.e[at] = ((T*)from)[at];
    return value;
}
template <class T, int N> CLC_INLINE void store_run(Pointer to, VectorOf<T, N, false> value) {
    for (int at = 0; at < N; at++) ((T*)to)[at] = value.e[at];
}

// A sub-group is a warp. `items` has a bit for each thread that takes part.
constexpr uint sub_group_width = 32;
template <class T> CLC_INLINE T shuffle(uint items, T value, uint from) { return __shfl_sync(items, value, from); }
CLC_INLINE uint ballot(uint items, bool vote) { return __ballot_sync(items, vote); }
CLC_INLINE uint active_items() { return __activemask(); }
CLC_INLINE void meet(uint items) { __syncwarp(items); }

// CUDA has most 64-bit atomics for unsigned numbers only.
#define CLC_ATOMIC(name, cuda, As)                                    \
    template <class T> CLC_INLINE T atomic_##name(T* at, T operand) { \
        return as<T>(cuda((As*)at, as<As>(operand)));                 \
    }
CLC_ATOMIC(add, atomicAdd, Unsigned<T>)
CLC_ATOMIC(xchg, atomicExch, Unsigned<T>)
CLC_ATOMIC(and, atomicAnd, Unsigned<T>)
CLC_ATOMIC(or, atomicOr, Unsigned<T>)
CLC_ATOMIC(xor, atomicXor, Unsigned<T>)
CLC_ATOMIC(min, atomicMin, T)
CLC_ATOMIC(max, atomicMax, T)
template <class T> CLC_INLINE T atomic_cmpxchg(T* at, T expected, T desired) {
    return atomicCAS((Unsigned<T>*)at, (Unsigned<T>)expected, (Unsigned<T>)desired);
}

// The compiler is told to fuse nothing by itself.
CLC_INLINE float mad(float a, float b, float c) { return ::fmaf(a, b, c); }
CLC_INLINE double mad(double a, double b, double c) { return ::fma(a, b, c); }
constexpr bool division_traps = false;
template <class T> CLC_INLINE constexpr T before_truncation(T x) { return x; }

CLC_INLINE int leading_zeros(uint x) { return __clz(x); }
CLC_INLINE int leading_zeros(ulong x) { return __clzll(x); }
CLC_INLINE int ones(uint x) { return __popc(x); }
CLC_INLINE int ones(ulong x) { return __popcll(x); }
CLC_INLINE slong high_product(slong a, slong b) { return __mul64hi(a, b); }
CLC_INLINE ulong high_product(ulong a, ulong b) { return __umul64hi(a, b); }

template <class T> CLC_INLINE T fmin(T a, T b) { return ::fmin(a, b); }
template <class T> CLC_INLINE T fmax(T a, T b) { return ::fmax(a, b); }
CLC_INLINE float rsqrt(float x) { return ::rsqrtf(x); }
CLC_INLINE double rsqrt(double x) { return ::rsqrt(x); }
CLC_INLINE float exp10(float x) { return ::exp10f(x); }
CLC_INLINE double exp10(double x) { return ::exp10(x); }
#define CLC_NATIVE(name, fast) fast

CLC_INLINE float from_half(half bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
CLC_INLINE half nearest_half(float x) {
    half bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
    return bits;
}

CLC_INLINE int printed(int result) { return result < 0 ? -1 : 0; }

}
