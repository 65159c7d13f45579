// Work-items together. These run on a grid of 8 x 6 x 4, in groups of 4 x 3 x 2.
#define ITEMS 24
#define SCRATCH local int *scratch, local long *wide, global int *shared

int me(void) { return (get_local_id(2) * 3 + get_local_id(1)) * 4 + get_local_id(0); }
int group(void) { return (get_group_id(2) * 2 + get_group_id(1)) * 2 + get_group_id(0); }

kernel void ids(REPORT, SCRATCH) {
    const size_t global_size[] = { 8, 6, 4 }, local_size[] = { 4, 3, 2 };
    CHECK(get_work_dim() == 3);
    for (uint axis = zero; axis < 3; axis++) {
        CHECK(get_global_size(axis) == global_size[axis] && get_local_size(axis) == local_size[axis]);
        CHECK(get_num_groups(axis) == 2 && get_global_offset(axis) == 0 && get_local_id(axis) < local_size[axis]);
        CHECK(get_global_id(axis) == get_group_id(axis) * local_size[axis] + get_local_id(axis));
    }
    CHECK(atomic_inc(shared + group() * ITEMS + me()) == 0);
}

kernel void three_uses_of_local(REPORT, SCRATCH) {
    local int own[ITEMS], single;
    local float4 vectors[2][ITEMS];
    local int *mine = own + me();
    *mine = me() + group();
    scratch[me()] = -me();
    wide[me()] = (long)me() << 40;
    vectors[1][me()] = me();
    if (me() == 5) single = group();
    barrier(CLK_LOCAL_MEM_FENCE);
    int other = ITEMS - 1 - me();
    CHECK(*mine == me() + group() && own[other] == other + group() && single == group());
    CHECK(scratch[other] == -other && wide[other] >> 40 == other && vectors[1][other].z == other);
}

kernel void private_variables_outlive_barriers(REPORT, SCRATCH) {
    int history[3], counter = me(), *at = &counter;
    struct { float2 pair; } held = { (float2)(me(), 1) };
    shared += me();
    for (int round = 0; round < I(3); round++) {
        scratch[me()] = counter;
        barrier(CLK_LOCAL_MEM_FENCE);
        history[round] = *at = scratch[(me() + 1) % ITEMS];
        if (group() % 2) {
            float2 doubled = held.pair * 2;
            barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
            held.pair = doubled;
        } else
            barrier(CLK_LOCAL_MEM_FENCE);
    }
    CHECK(history[0] == (me() + 1) % ITEMS && history[2] == (me() + 3) % ITEMS && counter == history[2]);
    CHECK(held.pair.x == me() * (group() % 2 ? 8 : 1) && atomic_inc(shared + group() * ITEMS) == 0);
}

kernel void a_saved_pointer_still_reaches_its_variable(REPORT, SCRATCH) {
    int number = me(), *at = &number;
    barrier(CLK_LOCAL_MEM_FENCE);
    number = 1;
    *at = 2;
    scratch[me()] = number;
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(scratch[me()] == 2);
}

int after_a_barrier(int same, int changed) {
    changed += 100;
    barrier(CLK_LOCAL_MEM_FENCE);
    return same + changed;
}

// The CPU keeps some variables once for a group, and works others out again after each barrier.
kernel void indexes_and_counters_outlive_barriers(REPORT, SCRATCH) {
    int x = get_local_id(0), moving = x, copy = moving, first = zero, sum = 0;
    local int *mine = scratch + x;
    moving += 7;
    zero++;
    for (int round = 2, start = round, own = x, leap = 1; round < 5; round++, own += 2, leap += x) {
        int place = 10 * round + x;
        for (int gap = round; gap > 0; gap >>= 1) sum += after_a_barrier(gap + x, place) - place;
        CHECK(start == 2 && own == x + 2 * (round - 2) && leap == 1 + x * (round - 2));
        CHECK(place == 10 * round + x && mine == scratch + x);
    }
    CHECK(copy == x && moving == x + 7 && first == 0 && zero == 1 && sum == 714 + 7 * x);
}

int group_sum(local int *scratch, int value) {
    barrier(CLK_LOCAL_MEM_FENCE);
    scratch[me()] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    int sum = 0;
    for (int at = 0; at < ITEMS; at++) sum += scratch[at];
    return sum;
}

int group_mean(local int *scratch, int value) { return group_sum(scratch, value) / ITEMS; }

kernel void barriers_in_helpers(REPORT, SCRATCH) {
    local int base;
    int large[3000];
    for (int at = 0; at < 3000; at++) large[at] = me() + at;
    if (me() == 0) base = group();
    CHECK(me() + group_sum(scratch, me()) == 276 + me());
    CHECK(group_mean(scratch, 2 * base) == 2 * group() && large[I(2999)] == me() + 2999);
}

int rotated(local int *scratch, int value, int times) {
    int seen[2] = { value, 0 };
    for (;; times--) {
        if (times == 0) return seen[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        scratch[me()] = seen[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        seen[times < 0] = scratch[(me() + 1) % ITEMS];
    }
}

void count_group(local int *scratch, int *count) {
    if (*count < 0) return;
    *count += group_sum(scratch, 1);
}

kernel void helpers_with_barriers_as_statements(REPORT, SCRATCH) {
    int before = me(), count = 1, mean = group_mean(scratch, 2 * before++), after = before;
    int pair = 100 * rotated(scratch, me(), I(2)) + rotated(scratch, rotated(scratch, me(), 1), group());
    for (int round = 0; round < I(2); round++) count_group(scratch, &count);
    CHECK(mean == 23 && after == me() + 1 && count == 2 * ITEMS + 1);
    CHECK(pair == 100 * ((me() + 2) % ITEMS) + (me() + 1 + group()) % ITEMS);
}

int defined_later(local int *scratch, int *calls);

kernel void barriers_in_conditional_operands(REPORT, SCRATCH) {
    int odd = group() % 2, calls = 0, order = 0;
    int chosen = odd ? defined_later(scratch, &calls) : -1;
    CHECK(chosen == (odd ? ITEMS : -1) && calls == odd);
    CHECK((odd && defined_later(scratch, &calls)) == odd && calls == 2 * odd);
    CHECK((odd || !defined_later(scratch, &calls)) == odd && calls == 1 + odd);
    chosen = (order = 5, group_sum(scratch, order)) + (int)sizeof defined_later(scratch, &calls);
    CHECK(chosen == 5 * ITEMS + 4 && calls == 1 + odd);
    chosen = ({ int twice = 2 * me(); group_sum(scratch, twice) + twice; });
    CHECK(chosen == 2 * (276 + me()));
}

kernel void barriers_in_conditions(REPORT, SCRATCH) {
    int calls = 0, rounds = 0, arm;
    if (group() % 2) arm = 1;
    else if (defined_later(scratch, &calls) != ITEMS) arm = 2;
    else arm = 3;
    CHECK(arm == 3 - 2 * (group() % 2) && calls == 1 - group() % 2);
    while (group_sum(scratch, me() + rounds < 3 + zero)) rounds++;
    CHECK(rounds == 3);
    for (rounds = calls = 0; group_sum(scratch, rounds) < I(4 * ITEMS); rounds += group_mean(scratch, 1)) {
        if (rounds == 1) continue;
        calls += 10 + rounds;
    }
    CHECK(rounds == 4 && calls == 35);
    do {
        if (++rounds == 5) continue;
        calls++;
    } while (group_sum(scratch, rounds < I(7)));
    CHECK(rounds == 7 && calls == 37);
}

int defined_later(local int *scratch, int *calls) {
    ++*calls;
    return group_sum(scratch, 1);
}

// The CPU writes such a function out at each call, label and all.
int sum_past_a_label(local int *scratch, int value) {
    if (value >= 0) goto add;
    value = 0;
add:
    return group_sum(scratch, value);
}

kernel void barriers_past_a_label(REPORT, SCRATCH) {
    int mine = me();
    CHECK(sum_past_a_label(scratch, mine - 20) + sum_past_a_label(scratch, mine) + mine == 282 + me());
}

kernel void atomics(REPORT, SCRATCH) {
    local int sum, low, high, swapped, winners;
    local uint bits[3], unsigned_high;
    local float number;
    if (me() == 0) {
        sum = low = high = swapped = winners = bits[0] = bits[1] = unsigned_high = number = 0;
        bits[2] = UINT_MAX;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(&sum, 5); atomic_sub(&sum, me()); atomic_dec(&sum);
    atomic_min(&low, 3 - me()); atomic_max(&high, 3 - me()); atomic_max(&unsigned_high, 3u - me());
    atomic_or(bits, 1u << me()); atomic_xor(bits + 1, 3u << me()); atomic_and(bits + 2, ~(1u << me()));
    if (atomic_cmpxchg(&swapped, 0, me() + 1) == 0) atomic_inc(&winners);
    if (atomic_xchg(&number, 1.5f) == 0) atomic_inc(&winners);
    atomic_add(shared + group(), me());
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    CHECK(sum == 4 * ITEMS - 276 && low == -20 && high == 3 && unsigned_high == UINT_MAX);
    CHECK(bits[0] == 0xffffff && bits[1] == 0x1000001 && bits[2] == 0xff000000);
    CHECK(winners == 2 && number == 1.5f && shared[group()] == 276);
}

#if defined cl_khr_int64_base_atomics && defined cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
kernel void wide_atomics(REPORT, SCRATCH) {
    global long *sum = (global long *)shared + group();
    wide[me()] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atom_add(sum, -(1L << 33)); atom_inc(sum);
    atom_min(wide, -((long)me() << 35)); atom_max((local ulong *)wide + 1, (ulong)-me());
    atom_or(wide + 2, 1L << (me() + 32)); atom_cmpxchg(wide + 3, 0L, 1L << 50);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    CHECK(*sum == ITEMS * (1 - (1L << 33)) && wide[0] == -(23L << 35) && wide[1] == -1);
    CHECK(wide[2] == 0xffffffL << 32 && wide[3] == 1L << 50);
}
#endif

kernel void group_copies(REPORT, SCRATCH) {
    global int *own = shared + group() * ITEMS;
    own[me()] = me() * 3;
    barrier(CLK_GLOBAL_MEM_FENCE);
    event_t copied = async_work_group_strided_copy(scratch, own, ITEMS / 2, 2, 0);
    wait_group_events(1, &copied);
    CHECK(scratch[me() / 2] == me() / 2 * 6);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    copied = async_work_group_copy(own, scratch, ITEMS / 2, 0);
    wait_group_events(1, &copied);
    CHECK(own[me() / 2] == me() / 2 * 6);
}

void rotate_left(int *own, int count, local int *scratch) {
    for (int at = 0; at < count; at++) {
        scratch[me()] = own[at];
        barrier(CLK_LOCAL_MEM_FENCE);
        own[at] = scratch[(me() + 1) % ITEMS];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

kernel void private_arrays_outlive_barriers(REPORT, SCRATCH) {
    int few[2] = { me(), -me() }, many[300], right = (me() + 1) % ITEMS;
    for (int at = 0; at < 300; at++) many[at] = at * me();
    rotate_left(few, 2, scratch);
    rotate_left(many + 298, 2, scratch);
    CHECK(few[0] == right && few[1] == -right && many[299] == 299 * right && many[7] == 7 * me());
}

kernel void pointers_to_private_outlive_barriers(REPORT, SCRATCH) {
    int pair[2] = { 2, 1 }, *chosen = pair + me() % 2;
    rotate_left(chosen, 1, scratch);
    *chosen += 10;
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(me() % 2 ? pair[1] == 12 && pair[0] == 2 : pair[1] == 1 && pair[0] == 11);
}

kernel void values_from_earlier_rounds_outlive_barriers(REPORT, SCRATCH) {
    int id = get_local_id(0), last, stopped, sum = 0;
    for (int round = 0; round < 4; round++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (round > 0) sum += last;
        last = round * 10 + id;
    }
    for (stopped = 0; stopped < id; stopped++) {}
    int copy = stopped;
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(sum == 30 + 3 * id && last == 30 + id && copy == id && stopped == id);
}

#define FOUR(step) step; step; step; step
kernel void many_barriers(REPORT, SCRATCH) {
    int value = me(), own = me(), right = (own + 1) % ITEMS;
    FOUR(FOUR(scratch[own] = value; barrier(CLK_LOCAL_MEM_FENCE); value = scratch[right]; barrier(CLK_LOCAL_MEM_FENCE)));
    CHECK(value == (own + 16) % ITEMS);
}
