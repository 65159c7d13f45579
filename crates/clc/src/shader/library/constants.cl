// Constants of the floating-point library. Arithmetic on literals is done when a kernel is translated.

// A number given as the sum of two doubles, as the sum of two T.
#define PAIR(high, low) (Pair)((T)(high), (T)((high) - (T)(high) + (low)))

#define PI PAIR(3.141592653589793, 1.2246467991473532e-16)
#define INVERSE_PI PAIR(0.3183098861837907, -1.9678676675182486e-17)
#define LN2 PAIR(0.6931471805599453, 2.3190468138462996e-17)
#define LN10 PAIR(2.302585092994046, -2.1707562233822494e-16)
#define LOG10_E PAIR(0.4342944819032518, 1.098319650216765e-17)
#define TWO_THIRDS PAIR(0.6666666666666666, 3.700743415417188e-17)
#define HALF_LOG_2PI PAIR(0.9189385332046728, -3.8782941580672414e-17)

// ln 2 and pi / 2 in parts. All but the last are so short that their multiples are exact.
#if IS_DOUBLE
constant T ln2_parts[] = {0x1.62e42fefa4p-1, -0x1.8432a1b0e2634p-43};
constant T half_pi_parts[] = {0x1.921fb544p+0, 0x1.0b4611a6p-34, 0x1.3198a2ep-69, 0x1.b839a252049c1p-104};
#define LARGE_ANGLE 1.6e6
#else
constant T ln2_parts[] = {0x1.62e4p-1f, 0x1.7f7d1cp-20f};
constant T half_pi_parts[] = {0x1.922p+0f, -0x1.2afp-18f, 0x1.0b48p-34f, -0x1.ee59dap-50f};
#define LARGE_ANGLE 1600
#endif

// The bits of 2 / pi, after 64 zeros.
constant uint two_over_pi[] = {
    0, 0, 0xa2f9836e, 0x4e441529, 0xfc2757d1, 0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab, 0xdebbc561,
    0xb7246e3a, 0x424dd2e0, 0x06492eea, 0x09d1921c, 0xfe1deb1c, 0xb129a73e, 0xe88235f5, 0x2ebb4484, 0xe99c7026,
    0xb45f7e41, 0x3991d639, 0x835339f4, 0x9c845f8b, 0xbdf9283b, 0x1ff897ff, 0xde05980f, 0xef2f118b, 0x5a0a6d1f,
    0x6d367ecf, 0x27cb09b7, 0x4f463f66, 0x9e5fea2d, 0x7527bac7, 0xebe5f17b, 0x3d0739f7, 0x8a5292ea, 0x6bfb5fb1,
    0x1f8d5d08, 0x56033046, 0xfc7b6bab,
};

// 1 / n!
constant T inverse_factorials[] = {
    1, 1, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320, 1.0 / 362880, 1.0 / 3628800,
    1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800, 1.0 / 87178291200, 1.0 / 1307674368000, 1.0 / 20922789888000,
    1.0 / 355687428096000,
};

// exp(-n^2 / 4), from n = 1.
constant T gaussian[] = {
    0.7788007830714049, 0.36787944117144233, 0.10539922456186433, 0.01831563888873418, 0.0019304541362277093,
    0.00012340980408667956, 4.785117392129009e-06, 1.1253517471925912e-07, 1.6052280551856116e-09,
    1.3887943864964021e-11, 7.287724095819692e-14, 2.3195228302435696e-16, 4.4777324417183015e-19,
};

// B(2n) / (2n (2n - 1)), from n = 1, where B is Bernoulli's numbers.
constant T stirling[] = {
    1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680, 1.0 / 1188, -691.0 / 360360, 1.0 / 156,
};
