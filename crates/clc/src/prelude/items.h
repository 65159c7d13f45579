// The work-item functions, and the rest of what involves other work-items.
namespace clc {

// Constant indexes keep the arrays in registers.
#define CLC_AXES(name, beyond, value)                                                  \
    CLC_INLINE ulong name##_along(const Item& item, uint axis) { return value; }       \
    CLC_INLINE ulong name(const Item& item, uint axis) {                               \
        return axis == 0 ? name##_along(item, 0) : axis == 1 ? name##_along(item, 1)   \
             : axis == 2 ? name##_along(item, 2) : beyond;                             \
    }
CLC_AXES(get_global_id, 0, global_id(item, axis))
CLC_AXES(get_local_id, 0, local_id(item, axis))
CLC_AXES(get_group_id, 0, group_id(item, axis))
CLC_AXES(get_global_offset, 0, item.grid.global_offset[axis])
CLC_AXES(get_global_size, 1, item.grid.global_size[axis])
CLC_AXES(get_local_size, 1, local_size(item, axis))
CLC_AXES(get_num_groups, 1, item.grid.group_count[axis])
CLC_INLINE ulong get_enqueued_local_size(const Item& item, uint axis) { return get_local_size(item, axis); }
CLC_INLINE uint get_work_dim(const Item& item) { return item.grid.work_dim; }
CLC_INLINE ulong get_global_linear_id(const Item& item) {
    return (place(item, 2) * item.grid.global_size[1] + place(item, 1)) * item.grid.global_size[0] + place(item, 0);
}
CLC_INLINE ulong get_local_linear_id(const Item& item) {
    return (local_id(item, 2) * local_size(item, 1) + local_id(item, 1)) * local_size(item, 0) + local_id(item, 0);
}

CLC_INLINE void read_mem_fence(const Item& item, uint flags) { mem_fence(item, flags); }
CLC_INLINE void write_mem_fence(const Item& item, uint flags) { mem_fence(item, flags); }
CLC_INLINE void prefetch(const Item&, void*, ulong) {}

// Each item copies its share at once, so waiting for the copy is a barrier.
template <class T>
CLC_INLINE uint async_work_group_strided_copy(const Item& item, T* to, T* from, ulong count, ulong stride, uint event, bool to_local) {
    const ulong items = local_size(item, 0) * local_size(item, 1) * local_size(item, 2);
    for (ulong at = get_local_linear_id(item); at < count; at += items)
        to[to_local ? at : at * stride] = from[to_local ? at * stride : at];
    return event;
}
template <class T> CLC_INLINE uint async_work_group_copy(const Item& item, T* to, T* from, ulong count, uint event, bool to_local) {
    return async_work_group_strided_copy(item, to, from, count, 1, event, to_local);
}

template <class T> CLC_INLINE T atomic_sub(T* at, T operand) { return atomic_add<T>(at, 0 - Unsigned<T>(operand)); }
template <class T> CLC_INLINE T atomic_inc(T* at) { return atomic_add<T>(at, 1); }
template <class T> CLC_INLINE T atomic_dec(T* at) { return atomic_sub<T>(at, 1); }

}
