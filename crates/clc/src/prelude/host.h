// What is particular to the host.
#define CLC_MEMBER
#define CLC_INLINE static inline
#define CLC_FUNCTION static inline
#define CLC_HELPER template <int = 0> CLC_INLINE constexpr
#define CLC_CONSTANT static constexpr
#define CLC_EXPORT __attribute__((visibility("default")))
#define CLC_LOCAL(name, align, offset, ...) auto& name = *(__VA_ARGS__*)(item.memory + offset)
#define CLC_GROUP_MEMORY memory
#define CLC_LIBM(name) __builtin_##name
#define CLC_INFINITY __builtin_inff()
#define CLC_NAN __builtin_nanf("")

// An entry has the kernel inlined into its loop, where the compiler can vectorise it.
#define CLC_ENTRY(result, name, ...) \
    extern "C" CLC_EXPORT __attribute__((flatten)) result name(const Grid* grid, const void* const* args, uchar* memory, __VA_ARGS__)
#define CLC_GROUPS_ENTRY(name) CLC_ENTRY(uint, name, ulong first, ulong count)
#define CLC_ITEM_ENTRY(name) CLC_ENTRY(void, name, const Fiber* fiber)
#define CLC_RUN_GROUPS(...) return run_groups(*grid, memory, first, count, [=](const Item& item) { __VA_ARGS__; })
#define CLC_RUN_STEPS(Steps, ...) return run_steps<Steps>(*grid, memory, first, count, ##__VA_ARGS__)
#define CLC_RUN_ITEM(...) const Item item = item_on(*grid, memory, fiber); __VA_ARGS__

extern "C" int printf(const char*, ...);
extern "C" int fflush(void*);

namespace clc {

struct Fiber {
    ulong group_id[3], local_id[3];
    void (*wait)(const void* context, uint line);
    const void* context;
};

struct Item {
    const Grid& grid;
    uchar* memory;
    const Fiber* fiber;
    ulong group_id[3], local_id[3], global_id[3];
};

CLC_INLINE ulong local_id(const Item& item, uint axis) { return item.local_id[axis]; }
CLC_INLINE ulong local_size(const Item& item, uint axis) { return item.grid.group_size[axis]; }
CLC_INLINE ulong group_id(const Item& item, uint axis) { return item.group_id[axis]; }
CLC_INLINE ulong global_id(const Item& item, uint axis) { return item.global_id[axis]; }
CLC_INLINE ulong place(const Item& item, uint axis) { return item.global_id[axis] - item.grid.global_offset[axis]; }

CLC_INLINE void barrier(const Item& item, uint line) { item.fiber->wait(item.fiber->context, line); }
// A group runs on one thread, so only a fence on global memory has anything to order.
CLC_INLINE void mem_fence(const Item&, uint flags) { if (flags & 2) __atomic_thread_fence(__ATOMIC_SEQ_CST); }

template <class T> CLC_INLINE T argument(const void* bytes) {
    T value;
    __builtin_memcpy(&value, bytes, sizeof value);
    return value;
}
template <class To, class From> CLC_INLINE To as(From from) { return argument<To>(&from); }

CLC_INLINE Item item_on(const Grid& grid, uchar* memory, const Fiber* fiber) {
    const ulong *group = fiber->group_id, *local = fiber->local_id;
    auto global = [&](int axis) { return grid.global_offset[axis] + group[axis] * grid.group_size[axis] + local[axis]; };
    return {grid, memory, fiber, {group[0], group[1], group[2]}, {local[0], local[1], local[2]}, {global(0), global(1), global(2)}};
}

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
                run(Item{grid, memory, nullptr, {group[0], group[1], group[2]}, {ulong(x - first), y, z}, {ulong(local ? x0 + x : x), y0 + y, z0 + z}}, row + (x - first));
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
    return grid.global_offset[0] + grid.global_size[0] <= highest<int> ? run(int()) : run_wide(run);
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

// A loop's counter, kept once for a group. Items that disagree on it are in different rounds.
template <class T> struct Counter {
    T value, ones, zeros;
    void save(T own) { ones |= own, zeros |= ~own; }
    bool settle() {
        const bool agreed = (ones & zeros) == 0;
        *this = {ones, 0, 0};
        return agreed;
    }
};

// Takes each item from barrier `from` to its next one. Gives a bit for each that any item reached.
template <class Steps, class X, uint candidate = 0, class... Args>
CLC_INLINE uint sweep(uint from, const Grid& grid, uchar* memory, const ulong* group, typename Steps::Counters& counters, Args... args) {
    if constexpr (candidate < Steps::pauses)
        if (from != candidate) return sweep<Steps, X, candidate + 1>(from, grid, memory, group, counters, args...);
    uint all = 0;
    each_item<X, true>(grid, memory, group, [&](const Item& item, ulong slot) {
        uint reached = 1;
        Steps::template step<candidate>(item, (typename Steps::Kept*)(memory + Steps::offset), slot, counters, reached, args...);
        all |= reached;
    });
    return all;
}

template <class Steps, class... Args>
CLC_INLINE uint run_steps(const Grid& shared, uchar* memory, ulong first, ulong count, Args... args) {
    return with_x_type(shared, [=, &shared](auto x) {
        const Grid grid = shared;
        return each_group(grid, first, count, [&](const ulong* group) {
            typename Steps::Counters counters{};
            uint from = 0;
            do {
                uint reached = sweep<Steps, decltype(x)>(from, grid, memory, group, counters, args...);
                from = 31 - __builtin_clz(reached);
                if (reached & (reached - 1) || !counters.settle()) return Steps::lines[from];
            } while (from != 0);
            return 0u;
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

template <class T> CLC_INLINE T unfused_product(T a, T b) {
    volatile T product = a * b;
    return product;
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
template <class T> CLC_INLINE T fmin(T a, T b) { return (a < b) | (b != b) ? a : b; }
template <class T> CLC_INLINE T fmax(T a, T b) { return (a > b) | (b != b) ? a : b; }
CLC_INLINE float rsqrt(float x) { return 1 / __builtin_sqrtf(x); }
CLC_INLINE double rsqrt(double x) { return 1 / __builtin_sqrt(x); }
template <class T> CLC_INLINE T exp10(T x) { return __builtin_pow(10, x); }
#define CLC_NATIVE(name, fast) name

CLC_INLINE int printed(int result) { return fflush(nullptr) != 0 || result < 0 ? -1 : 0; }

}
