int sum(local int *l, int *own) {
    for (int n = 2; n; n /= 2) { if (get_local_id(0) < n) l[*own] += l[*own + n]; barrier(1); }
    return *l;
}
kernel void k(global int *p, local int *l) {
    int ids[2] = { get_local_id(0) }, *at = ids;
again:
    do { *p = sum(l, at++) && atomic_cmpxchg(p, 0, 1); } while (p[1]--);
    if (p[2]) goto again;
}
