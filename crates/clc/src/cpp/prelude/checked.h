// The checked build, which checked.rs describes.
#ifndef __CUDACC__
#include <setjmp.h>
#endif

namespace clc {

struct Checks {
    Fault* fault;
    void* way_out;
    struct { ulong start, bytes; } objects[CLC_OBJECTS];
};

#ifdef __CUDACC__
#define CLC_CHECKS(fault) Checks checks{(Fault*)fault}
CLC_INLINE void stop(Checks&) { asm volatile("exit;"); }
#else
#undef CLC_CAPTURE
#define CLC_CAPTURE =, &checks
#define CLC_CHECKS(fault) Checks checks{(Fault*)fault, way_out}
#define CLC_CHECKED_ENTRY(name)                                                                     \
    static __attribute__((noinline)) uint name##_checked(CLC_PARAMS, void* way_out);                \
    extern "C" CLC_EXPORT uint name(CLC_PARAMS) {                                                   \
        jmp_buf way_out;                                                                            \
        if (setjmp(way_out)) return 1;                                                              \
        return name##_checked(grid, args, memory, first, count, &way_out);                          \
    }                                                                                               \
    static uint name##_checked(CLC_PARAMS, void* way_out)
static __attribute__((noreturn, noinline, cold)) void leave(void* way_out) { longjmp(*(jmp_buf*)way_out, 1); }
CLC_INLINE void stop(Checks& checks) { leave(checks.way_out); }
#endif

// An address may stray far to either side before it changes its tag.
constexpr int tag_shift = 52;
CLC_INLINE ulong tag_of(Pointer pointer) { return (ulong(pointer) + (1ull << (tag_shift - 1))) >> tag_shift; }
CLC_INLINE Pointer tagged(Pointer address, ulong tag) { return Pointer(ulong(address) + (tag << tag_shift)); }
CLC_INLINE Pointer untagged(Pointer pointer) { return tagged(pointer, 0 - tag_of(pointer)); }
CLC_INLINE void track(Checks& checks, uint tag, Pointer start, ulong bytes) { checks.objects[tag] = {ulong(start), bytes}; }

// A pointer in a constant has no tag. It gets that of the object, from `first` up to `end`, that it leads into.
CLC_INLINE Pointer adopted(Checks& checks, uint first, uint end, Pointer pointer) {
    for (uint tag = first; tag < end; tag++)
        if (ulong(pointer) - checks.objects[tag].start <= checks.objects[tag].bytes) return tagged(pointer, tag);
    return pointer;
}

// Only the first fault of a launch is kept.
static CLC_COLD void report(Fault* to, uint line, uint column, uint file, uint tag, slong offset, ulong bytes, ulong x, ulong y, ulong z) {
    if (atomic_cmpxchg<uint>(&to->line, 0, line) == 0) *to = {line, column, file, tag, offset, bytes, {x, y, z}};
}

CLC_INLINE Pointer checked(const Item& item, Checks& checks, Pointer pointer, ulong size, uint file, uint line, uint column) {
    const uint tag = tag_of(pointer) < CLC_OBJECTS ? tag_of(pointer) : 0;
    const ulong offset = ulong(untagged(pointer)) - checks.objects[tag].start, bytes = checks.objects[tag].bytes;
    if (__builtin_expect(offset > bytes || size > bytes - offset, 0)) {
        report(checks.fault, line, column, file, tag, offset, bytes, global_id(item, 0), global_id(item, 1), global_id(item, 2));
        stop(checks);
    }
    return untagged(pointer);
}

}
