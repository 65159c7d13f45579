// Sub-groups, and the rest of what involves other work-items.
namespace clc {

CLC_INLINE uint group_items(const Item& item) { return local_size(item, 0) * local_size(item, 1) * local_size(item, 2); }
CLC_INLINE uint place_in_group(const Item& item) {
    return (local_id(item, 2) * local_size(item, 1) + local_id(item, 1)) * local_size(item, 0) + local_id(item, 0);
}
CLC_INLINE uint at_most_a_sub_group(uint items) { return items < sub_group_width ? items : sub_group_width; }

CLC_INLINE uint sub_group_id(const Item& item) { return place_in_group(item) / sub_group_width; }
CLC_INLINE uint sub_group_local_id(const Item& item) { return place_in_group(item) % sub_group_width; }
CLC_INLINE uint sub_group_count(const Item& item) { return (group_items(item) + sub_group_width - 1) / sub_group_width; }
CLC_INLINE uint max_sub_group_size(const Item& item) { return at_most_a_sub_group(group_items(item)); }
CLC_INLINE uint sub_group_size(const Item& item) {
    return group_items(item) % sub_group_width == 0 ? sub_group_width : at_most_a_sub_group(group_items(item) - sub_group_id(item) * sub_group_width);
}
CLC_INLINE uint members(const Item& item) { return ~0u >> (32 - sub_group_size(item)); }

// All of a sub-group must call these.
CLC_INLINE void sub_group_barrier(const Item& item) { meet(members(item)); }
CLC_INLINE bool sub_group_any(const Item& item, bool vote) { return ballot(members(item), vote) != 0; }
CLC_INLINE bool sub_group_all(const Item& item, bool vote) { return !sub_group_any(item, !vote); }
template <class T> CLC_INLINE T sub_group_broadcast(const Item& item, T value, uint from) { return shuffle(members(item), value, from); }

enum Combine { Sum, Least, Most };
template <Combine how, class T> CLC_INLINE T combined(T a, T b) {
    if constexpr (is_float<T>) return how == Sum ? a + b : how == Least ? fmin(a, b) : fmax(a, b);
    else return how == Sum ? T(Unsigned<T>(a) + Unsigned<T>(b)) : (how == Least) == (a < b) ? a : b;
}
template <Combine how, class T> CLC_INLINE T identity() {
    if constexpr (is_float<T>) return how == Sum ? 0 : how == Least ? CLC_INFINITY : -CLC_INFINITY;
    else return how == Sum ? 0 : how == Least ? highest<T> : lowest<T>;
}
template <Combine how, class T> CLC_INLINE T sub_group_inclusive_scan(const Item& item, T value) {
    const uint own = sub_group_local_id(item);
    for (uint back = 1; back < sub_group_width; back *= 2) {
        const T earlier = shuffle(members(item), value, own - back);
        if (own >= back) value = combined<how>(earlier, value);
    }
    return value;
}
template <Combine how, class T> CLC_INLINE T sub_group_exclusive_scan(const Item& item, T value) {
    const uint own = sub_group_local_id(item);
    const T earlier = shuffle(members(item), sub_group_inclusive_scan<how>(item, value), own - 1);
    return own == 0 ? identity<how, T>() : earlier;
}
template <Combine how, class T> CLC_INLINE T sub_group_reduce(const Item& item, T value) {
    return shuffle(members(item), sub_group_inclusive_scan<how>(item, value), sub_group_size(item) - 1);
}

// These may be called under a condition.
CLC_INLINE uint sub_group_ballot(const Item&, bool vote) { return ballot(active_items(), vote); }
template <class T> CLC_INLINE T sub_group_shuffle(const Item&, T value, uint from) { return shuffle(active_items(), value, from); }
template <class T> CLC_INLINE T sub_group_broadcast_first(const Item&, T value) {
    const uint items = active_items();
    return shuffle(items, value, 31 - leading_zeros(items & (0 - items)));
}
#define CLC_SHUFFLE(name, operator)                                                        \
    template <class T> CLC_INLINE T sub_group_##name(const Item& item, T value, uint by) { \
        return sub_group_shuffle(item, value, sub_group_local_id(item) operator by);       \
    }
CLC_SHUFFLE(shuffle_xor, ^) CLC_SHUFFLE(shuffle_up, -) CLC_SHUFFLE(shuffle_down, +)

template <class T> CLC_INLINE T atomic_sub(T* at, T operand) { return atomic_add<T>(at, 0 - Unsigned<T>(operand)); }

// A huge step stops short, so that it leaves the top bits of a checked build's pointer alone.
CLC_INLINE Pointer advance(Pointer from, slong steps, slong size) {
    const slong most = (1ll << 48) / (size ? size : 1);
    return Pointer(ulong(from) + (steps > most ? most : steps < -most ? -most : steps) * size);
}

}
