typedef struct __attribute__((packed)) { char a; short3 b; } s;
constant char text[] = "ab", *constant rows[] = { text + 1, "c" };
__attribute__((overloadable)) uint f(global s *p) { return as_uint(p->b.xy); }
kernel void k(global s *p, global uchar *q, int n) {
    global uchar *r = n ? q : (global uchar *)(p + 1);
    vstore3((uchar3)(f(p), rows[n][0], r - q), n, r++);
}
