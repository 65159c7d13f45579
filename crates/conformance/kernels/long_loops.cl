// Loops of any length, in kernels that are declared in several ways.

typedef uint2 Rounds;

kernel void nested(volatile global uint *, Rounds);

void count_to(volatile global uint *out, uint rounds) {
    for (uint j = 0; j < rounds; j++) *out += 1;
}

kernel void nested(volatile global uint *out, Rounds rounds) {
    if (get_global_id(0) != 37) return;
    for (uint i = 0; i < rounds.x; i++) count_to(out, rounds.y);
}

#define KERNEL(name) kernel __attribute__((reqd_work_group_size(16, 1, 1))) void name

KERNEL(shared)(volatile global uint *shared, Rounds rounds) {
    local uint all;
    if (get_local_id(0) == 0) all = rounds.x * rounds.y;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_global_id(0) != 37) return;
    uint left = all;
    do *shared += 1; while (--left);
}

kernel void idle(void) {}

#define rounds 0
