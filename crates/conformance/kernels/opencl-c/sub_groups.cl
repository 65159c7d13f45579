// Sub-groups of any size. These run in groups of 40, so the last one may be short.
#pragma OPENCL EXTENSION cl_khr_subgroups : enable
#define SCRATCH local int *scratch, local long *wide, global int *shared
#define IDS const int own = get_sub_group_local_id(), size = get_sub_group_size()

kernel void ids(REPORT, SCRATCH) {
    const uint most = get_max_sub_group_size();
    scratch[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_inc(scratch + get_sub_group_id());
    barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(scratch[get_sub_group_id()] == get_sub_group_size() && get_sub_group_size() <= most);
    CHECK(get_sub_group_id() < get_num_sub_groups() && get_num_sub_groups() == (40 + most - 1) / most);
    CHECK(get_sub_group_local_id() < get_sub_group_size());
}

kernel void reductions_and_scans(REPORT, SCRATCH) {
    IDS;
    CHECK(sub_group_reduce_add(own + 1) == size * (size + 1) / 2);
    CHECK(sub_group_reduce_min(5 - own) == 6 - size);
    CHECK(sub_group_reduce_max(own * 0.5f) == (size - 1) * 0.5f);
    CHECK(sub_group_scan_inclusive_add(2 * own + 1) == (own + 1) * (own + 1));
    CHECK(sub_group_scan_exclusive_add(1L << 40) == (long)own << 40);
    CHECK(sub_group_scan_exclusive_min(-own) == (own ? 1 - own : INT_MAX));
    CHECK(sub_group_scan_inclusive_max((uint)own % 4) == min(own, 3));
    CHECK(sub_group_all(own < size));
    CHECK(!sub_group_all(own));
    CHECK(sub_group_any(own == size - 1));
    CHECK(!sub_group_any(zero));
}

kernel void exchanges(REPORT, SCRATCH) {
    IDS;
    CHECK(sub_group_broadcast(own * 3, size - 1) == (size - 1) * 3);
    CHECK(sub_group_broadcast_first(own + 7) == 7);
    CHECK(sub_group_shuffle(own * 1.5f, size - 1 - own) == (size - 1 - own) * 1.5f);
    int paired = sub_group_shuffle_xor(own, 1), lower = sub_group_shuffle_up(own, 1);
    long higher = sub_group_shuffle_down((long)own << 33, 2);
    CHECK(((own ^ 1) >= size || paired == (own ^ 1)) && (own == 0 || lower == own - 1));
    CHECK(own + 2 >= size || higher == (own + 2L) << 33);
    scratch[get_local_id(0)] = own;
    sub_group_barrier(CLK_LOCAL_MEM_FENCE);
    CHECK(scratch[get_local_id(0) - own + size - 1] == size - 1);
}

kernel void ballots(REPORT, SCRATCH) {
    IDS;
    const uint4 thirds = sub_group_ballot(own % 3 == 0);
    CHECK((thirds.x & 1) == 1 && sub_group_ballot_bit_count(thirds) == (size + 2) / 3);
    CHECK(sub_group_ballot_exclusive_scan(thirds) == (own + 2) / 3);
    CHECK(sub_group_ballot_inclusive_scan(thirds) == own / 3 + 1);
    CHECK(!sub_group_inverse_ballot(thirds) == (own % 3 != 0) && sub_group_ballot_bit_extract(thirds, 0));
    CHECK(sub_group_ballot_find_lsb(thirds) == 0 && sub_group_ballot_find_msb(thirds) == (size - 1) / 3 * 3);
    CHECK(sub_group_ballot_bit_count(get_sub_group_lt_mask()) == own);
    CHECK(sub_group_ballot_find_lsb(get_sub_group_eq_mask()) == own);
}
