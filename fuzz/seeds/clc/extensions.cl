constant sampler_t s = CLK_FILTER_NEAREST;
kernel void refused(read_only image2d_t i, global float4 *p) { *p = read_imagef(i, s, (int2)0); }
kernel void k(global half *h, global double *d, ulong n) {
#pragma unroll
    for (int i = 0; i < 3; i++) h[i] = h[i] * 0.5h + sub_group_scan_exclusive_add(__builtin_clzl(n));
    *d = mad(*d, exp(d[1]), sub_group_ballot(n > 1).x) + convert_uchar_sat_rte(vload_half(1, h));
}
