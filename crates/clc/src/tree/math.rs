//! The built-in functions of numbers.

macro_rules! functions {
    ($($variant:ident $name:literal)*) => {
        /// A built-in function with no effects, named after OpenCL's.
        ///
        /// All its arguments have one width: a number that stood beside vectors has been splatted.
        /// None is a `half`. Functions that are only shorthand, such as `mad`, `mul24`, `isless`,
        /// `bitselect`, `distance` and `shuffle`, have been written out.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(missing_docs, reason = "the list describes them in groups")]
        pub enum Math {
            $($variant,)*
        }

        impl Math {
            /// Its name in OpenCL C.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The function with this [`name`](Self::name).
            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

functions! {
    // One `float` or `double` type throughout.
    Acos "acos" Acosh "acosh" Acospi "acospi" Asin "asin" Asinh "asinh" Asinpi "asinpi" Atan "atan"
    Atanh "atanh" Atanpi "atanpi" Cbrt "cbrt" Ceil "ceil" Cos "cos" Cosh "cosh" Cospi "cospi"
    Degrees "degrees" Erf "erf" Erfc "erfc" Exp "exp" Exp2 "exp2" Exp10 "exp10" Expm1 "expm1"
    Fabs "fabs" Floor "floor" Lgamma "lgamma" Log "log" Log2 "log2" Log10 "log10" Log1p "log1p"
    Logb "logb" Radians "radians" Rint "rint" Round "round" Rsqrt "rsqrt" Sign "sign" Sin "sin"
    Sinh "sinh" Sinpi "sinpi" Sqrt "sqrt" Tan "tan" Tanh "tanh" Tanpi "tanpi" Tgamma "tgamma"
    Trunc "trunc" Atan2 "atan2" Atan2pi "atan2pi" Copysign "copysign" Fdim "fdim" Fmax "fmax"
    Fmin "fmin" Fmod "fmod" Hypot "hypot" Maxmag "maxmag" Minmag "minmag" Nextafter "nextafter"
    Pow "pow" Powr "powr" Remainder "remainder" Step "step" Fma "fma" Mix "mix"
    Smoothstep "smoothstep"
    // `float` throughout, with whatever accuracy is fastest.
    NativeCos "native_cos" NativeDivide "native_divide" NativeExp "native_exp"
    NativeExp2 "native_exp2" NativeExp10 "native_exp10" NativeLog "native_log"
    NativeLog2 "native_log2" NativeLog10 "native_log10" NativePowr "native_powr"
    NativeRecip "native_recip" NativeRsqrt "native_rsqrt" NativeSin "native_sin"
    NativeSqrt "native_sqrt" NativeTan "native_tan"
    // A float and an `int`, which give a float.
    Ldexp "ldexp" Pown "pown" Rootn "rootn"
    // What these return. What they store is a separate `Floor`, `Trunc` or `FrexpExponent`.
    Fract "fract" Modf "modf" Frexp "frexp"
    // From floats to an `int`. The last three are what `frexp`, `lgamma_r` and `remquo` store.
    Ilogb "ilogb" FrexpExponent "frexp_exponent" LgammaSign "lgamma_sign"
    RemquoQuotient "remquo_quotient"
    // From a float to its type's truth.
    Isfinite "isfinite" Isinf "isinf" Isnan "isnan" Isnormal "isnormal" Signbit "signbit"
    // One integer type throughout, which may have 8 or 16 bits.
    Clz "clz" Ctz "ctz" Popcount "popcount" AddSat "add_sat" SubSat "sub_sat" Hadd "hadd"
    Rhadd "rhadd" MulHi "mul_hi" MadSat "mad_sat" Rotate "rotate"
    // From integers to the unsigned type of their size.
    Abs "abs" AbsDiff "abs_diff"
    // One integer type throughout, or for `Clamp` a float type too.
    Max "max" Min "min" Clamp "clamp"
    // From an integer vector to a `Bool`, by the top bits of its lanes.
    Any "any" All "all"
    // Of whole float vectors of up to 4 lanes, or numbers. No product in them is fused.
    Dot "dot" Cross "cross" Length "length" Normalize "normalize" FastLength "fast_length"
    FastNormalize "fast_normalize"
}
