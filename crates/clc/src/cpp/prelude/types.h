// The types of a translated program. Those shared with Rust are described in abi.rs.
namespace clc {

using schar = signed char;
using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned int;
using slong = long long;
using ulong = unsigned long long;
using half = ushort;

using Pointer = uchar*;

template <class T, ulong N> struct Array { T e[N]; };

struct Grid {
    ulong global_size[3], group_count[3], first_group[3], global_offset[3];
    uint group_size[3], work_dim;
};

struct Traits {
    ulong local_bytes, reserved_bytes, private_bytes;
    uint sees_groups, is_checked;
};

struct Fault {
    uint line, column, file, object;
    slong offset;
    ulong bytes, item[3];
};

enum Rounding { rte, rtz, rtp, rtn };

template <int bytes> struct Sized;
template <> struct Sized<1> { using Unsigned = uchar; };
template <> struct Sized<2> { using Unsigned = ushort; };
template <> struct Sized<4> { using Unsigned = uint; };
template <> struct Sized<8> { using Unsigned = ulong; };
template <class T> using Unsigned = typename Sized<sizeof(T)>::Unsigned;

template <class T> constexpr int bits = 8 * sizeof(T);
template <class T> constexpr bool is_float = T(0.5) != T(0);
template <class T> constexpr bool is_signed = T(-1) < T(0);
template <class T> constexpr T highest = T(~0ull >> (64 - bits<T> + is_signed<T>));
template <class T> constexpr T lowest = T(~highest<T>);

}
