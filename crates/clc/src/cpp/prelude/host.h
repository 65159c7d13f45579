// What is particular to the host.
// What clang warns of by default is the style of the translation.
#ifdef __clang__
#pragma clang diagnostic ignored "-Weverything"
#endif
#define CLC_INLINE static inline
#define CLC_FUNCTION static inline
#define CLC_COLD __attribute__((noinline, cold))
#define CLC_HELPER CLC_INLINE
#define CLC_CONSTANT static
#define CLC_EXPORT __attribute__((visibility("default")))
#define CLC_GROUP_MEMORY memory
#define CLC_LIBM(name) __builtin_##name
#define CLC_INFINITY __builtin_inff()
#define CLC_NAN __builtin_nanf("")

// An entry has the kernel inlined into its loop, where the compiler can vectorise it.
#define CLC_PARAMS const Grid* grid, const void* const* args, uchar* memory, ulong first, ulong count
#define CLC_ENTRY(name) extern "C" CLC_EXPORT __attribute__((flatten)) uint name(CLC_PARAMS)
#define CLC_CAPTURE =
#define CLC_RUN_GROUPS(...) return run_groups(*grid, memory, first, count, [CLC_CAPTURE](const Item& item) { __VA_ARGS__; })
#define CLC_RUN_STEPS(Counters, ...) \
    return run_steps<Counters>(*grid, memory, first, count, lines, [CLC_CAPTURE](uint from, Counters& counters, auto sweep) { switch (from) { __VA_ARGS__ } })
#define CLC_STEP(number, ...) case number: return sweep([&](const Item& item, ulong slot) { return __VA_ARGS__; });

extern "C" int printf(const char*, ...);
extern "C" int fflush(void*);

namespace clc {

// The compiler's own vector, which asks for no more alignment than one lane does.
template <class T, int N, bool in_register> struct VectorOf {
    typedef T Lanes __attribute__((vector_size(sizeof(T) * N), aligned(sizeof(T))));
    Lanes e;
};
template <class T, int N> struct VectorOf<T, N, false> { using Lanes = VectorOf; T e[N == 3 ? 4 : N]; };

struct Item {
    const Grid& grid;
    uchar* memory;
    ulong group_id[3], local_id[3], global_id[3];
};

CLC_INLINE ulong local_id(const Item& item, uint axis) { return item.local_id[axis]; }
CLC_INLINE ulong local_size(const Item& item, uint axis) { return item.grid.group_size[axis]; }
CLC_INLINE ulong group_id(const Item& item, uint axis) { return item.group_id[axis]; }
CLC_INLINE ulong global_id(const Item& item, uint axis) { return item.global_id[axis]; }

// A group runs on one thread, so only a fence on global memory has anything to order.
CLC_INLINE void fence(bool global) { if (global) __atomic_thread_fence(__ATOMIC_SEQ_CST); }

template <class T> CLC_INLINE T load_bytes(const void* from) {
    T value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
}
template <class T> CLC_INLINE void store_bytes(void* to, T value) { __builtin_memcpy(to, &value, sizeof value); }
template <class To, class From> CLC_INLINE To as(From from) { return load_bytes<To>(&from); }

template <class V, class T, int N> CLC_INLINE V load_run(Pointer from) {
    if constexpr (N == 3) return {{((T*)from)[0], ((T*)from)[1], ((T*)from)[2]}};
    else return *(V*)from;
}
template <class T, int N, bool R> CLC_INLINE void store_run(Pointer to, VectorOf<T, N, R> value) {
    if constexpr (N == 3) for (int at = 0; at < N; at++) ((T*)to)[at] = value.e[at];
    else *(VectorOf<T, N, R>*)to = value;
}

// Each work-item is a sub-group, so there is nobody to exchange anything with.
constexpr uint sub_group_width = 1;
template <class T> CLC_INLINE T shuffle(uint, T value, uint) { return value; }
CLC_INLINE uint ballot(uint, bool vote) { return vote; }
CLC_INLINE uint active_items() { return 1; }
CLC_INLINE void meet(uint) {}

// Calls `run` with each item of a group and its index there. `X` is the type that counts along x.
// A test such as `id < n` leaves the loop only if that counts the same id, which is `local` or global.
template <class X, bool local, class Run> CLC_INLINE void each_item(const Grid& grid, uchar* memory, const ulong* group, Run run) {
    auto start = [&](int axis) { return grid.global_offset[axis] + group[axis] * grid.group_size[axis]; };
    auto extent = [&](int axis) {
        ulong left = grid.global_size[axis] - group[axis] * grid.group_size[axis];
        return left < grid.group_size[axis] ? left : grid.group_size[axis];
    };
    const X x0 = start(0) & highest<X>, width = extent(0) & highest<X>, first = local ? 0 : x0;
    const ulong y0 = start(1), z0 = start(2), height = extent(1), depth = extent(2);
    for (ulong z = 0, row = 0; z < depth; z++)
        for (ulong y = 0; y < height; y++, row += width)
            for (X x = first; x < first + width; x++)
                run(Item{grid, memory, {group[0], group[1], group[2]}, {ulong(x - first), y, z}, {ulong(local ? x0 + x : x), y0 + y, z0 + z}}, row + (x - first));
}

// Calls `run` with the ids of `count` groups from `first`, until it gives something other than 0.
template <class Run> CLC_INLINE uint each_group(const Grid& grid, ulong first, ulong count, Run run) {
    const ulong across = grid.group_count[0], down = grid.group_count[1];
    ulong group[3] = {first % across, first / across % down, first / across / down};
    for (; count > 0; count--) {
        if (uint line = run(group)) return line;
        if (++group[0] < across) continue;
        group[0] = 0;
        if (++group[1] < down) continue;
        group[1] = 0;
        group[2]++;
    }
    return 0;
}

// Kernels keep their ids in `int`s. Only if the loop does so too can the compiler see that they do
// not wrap, and vectorise it. The rare grid that is too wide for that gets a copy that is not tuned.
template <class Run> static __attribute__((noinline, cold)) uint run_wide(Run run) { return run(slong()); }
template <class Run> CLC_INLINE uint with_x_type(const Grid& grid, Run run) {
#ifdef CLC_OBJECTS
    // Checks keep the loop from being vectorised anyway.
    return run(slong());
#else
    return grid.global_offset[0] + grid.global_size[0] <= highest<int> ? run(int()) : run_wide(run);
#endif
}

template <class Run> CLC_INLINE uint run_groups(const Grid& shared, uchar* memory, ulong first, ulong count, Run run) {
    return with_x_type(shared, [=, &shared](auto x) {
        const Grid grid = shared;
        return each_group(grid, first, count, [&](const ulong* group) {
            each_item<decltype(x), false>(grid, memory, group, [&](const Item& item, ulong) { run(item); });
            return 0u;
        });
    });
}

// A loop's counter or a barrier's number, kept once for a group. Items that disagree on it have diverged.
template <class T> struct Counter {
    T value, ones, zeros;
    void save(T own) { ones |= own, zeros |= ~own; }
    bool settle() {
        const bool agreed = (ones & zeros) == 0;
        *this = {ones, 0, 0};
        return agreed;
    }
};

// `step` is given the number of the last barrier, and a way to run one step for each item.
template <class Counters, class Step>
CLC_INLINE uint run_steps(const Grid& shared, uchar* memory, ulong first, ulong count, const uint* lines, Step step) {
    return with_x_type(shared, [=, &shared](auto x) {
        const Grid grid = shared;
        return each_group(grid, first, count, [&](const ulong* group) {
            Counters counters{};
            for (uint from = 0;;) {
                // Comparing the numbers' bits costs less in the loop than finding the least and the greatest.
                Counter<uint> next{};
                uint last_barrier = 0;
                step(from, counters, [&](auto run) {
                    each_item<decltype(x), true>(grid, memory, group, [&](const Item& item, ulong slot) {
                        const uint reached = run(item, slot);
                        next.save(reached);
                        if (reached != 0) last_barrier = reached;
                    });
                });
                if (!next.settle() || !counters.settle()) return lines[last_barrier];
                from = next.value;
                if (from == 0) return 0u;
            }
        });
    });
}

#define CLC_ATOMIC(name, host) \
    template <class T> CLC_INLINE T atomic_##name(T* at, T operand) { return host(at, operand, __ATOMIC_SEQ_CST); }
CLC_ATOMIC(add, __atomic_fetch_add)
CLC_ATOMIC(and, __atomic_fetch_and)
CLC_ATOMIC(or, __atomic_fetch_or)
CLC_ATOMIC(xor, __atomic_fetch_xor)
template <class T> CLC_INLINE T atomic_xchg(T* at, T operand) {
    return as<T>(__atomic_exchange_n((Unsigned<T>*)at, as<Unsigned<T>>(operand), __ATOMIC_SEQ_CST));
}
template <class T> CLC_INLINE T atomic_cmpxchg(T* at, T expected, T desired) {
    __atomic_compare_exchange_n(at, &expected, desired, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return expected;
}
template <bool lower, class T> CLC_INLINE T atomic_bound(T* at, T bound) {
    T old = __atomic_load_n(at, __ATOMIC_SEQ_CST);
    while ((lower ? bound < old : bound > old) &&
           !__atomic_compare_exchange_n(at, &old, bound, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)) {}
    return old;
}
template <class T> CLC_INLINE T atomic_min(T* at, T bound) { return atomic_bound<true>(at, bound); }
template <class T> CLC_INLINE T atomic_max(T* at, T bound) { return atomic_bound<false>(at, bound); }

// The compiler is told to fuse nothing by itself.
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
CLC_INLINE float mad(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
CLC_INLINE double mad(double a, double b, double c) { return __builtin_fma(a, b, c); }
#else
template <class T> CLC_INLINE T mad(T a, T b, T c) { return a * b + c; }
#endif
template <class V> CLC_INLINE V mad_lanes(V a, V b, V c) {
#ifdef __FMA__
    constexpr bool is_single = sizeof a[0] == 4;
    if constexpr (sizeof a == 16) return __builtin_ia32_vfmaddps(a, b, c);
    else if constexpr (sizeof a == 32 && is_single) return __builtin_ia32_vfmaddps256(a, b, c);
    else if constexpr (sizeof a == 32) return __builtin_ia32_vfmaddpd256(a, b, c);
#ifdef __AVX512F__
    else if constexpr (sizeof a == 64 && is_single) return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);
    else if constexpr (sizeof a == 64) return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4);
#endif
#endif
    for (uint at = 0; at < sizeof a / sizeof a[0]; at++) c[at] = mad(a[at], b[at], c[at]);
    return c;
}
constexpr bool division_traps = true;

// GCC 12 takes `(float)(int)x` for `trunc(x)`, which is -0 where the integer is 0.
template <class T> CLC_INLINE constexpr T before_truncation(T x) { return __builtin_fabs(x) < 1 ? 0 : x; }

CLC_INLINE int leading_zeros(uint x) { return x ? __builtin_clz(x) : 32; }
CLC_INLINE int leading_zeros(ulong x) { return x ? __builtin_clzll(x) : 64; }
CLC_INLINE int ones(uint x) { return __builtin_popcount(x); }
CLC_INLINE int ones(ulong x) { return __builtin_popcountll(x); }
CLC_INLINE slong high_product(slong a, slong b) { return (__int128)a * b >> 64; }
CLC_INLINE ulong high_product(ulong a, ulong b) { return (unsigned __int128)a * b >> 64; }

// The C library's are calls, which would keep a loop from being vectorised.
// Only `b` is tested for NaN, so a constant bound leaves one instruction.
template <class T> CLC_INLINE T fmin(T a, T b) { return ((a < b) | (b != b)) ? a : b; }
template <class T> CLC_INLINE T fmax(T a, T b) { return ((a > b) | (b != b)) ? a : b; }
CLC_INLINE float rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
CLC_INLINE double rsqrt(double x) { return 1 / __builtin_sqrt(x); }
template <class T> CLC_INLINE T exp10(T x) { return __builtin_pow(10, x); }
#define CLC_NATIVE(name, fast) name

// These have no branch, so that a loop with them can be vectorised.
CLC_INLINE float from_half(half bits) {
    const uint size = (bits & 0x7fff) << 13;
    const float value = size >= 0x0f800000 ? as<float>(size | 0x7f800000)
                      : size >= 0x00800000 ? as<float>(size + (112 << 23))
                                           : (bits & 0x3ff) * 0x1p-24f;
    return as<float>(as<uint>(value) | uint(bits & 0x8000) << 16);
}
CLC_INLINE half nearest_half(float x) {
    const uint size = as<uint>(x) & 0x7fffffff;
    // Beside 0.5, a float's last place is that of a subnormal half.
    const uint bits = size > 0x7f800000 ? 0x7e00
                    : size >= 0x47800000 ? 0x7c00
                    : size >= 0x38800000 ? (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13
                                         : as<uint>(as<float>(size) + 0.5f) - 0x3f000000;
    return bits | (as<uint>(x) >> 16 & 0x8000);
}

CLC_INLINE int printed(int result) { return fflush(nullptr) != 0 || result < 0 ? -1 : 0; }

}
