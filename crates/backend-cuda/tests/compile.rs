//! Compiles kernels with the real NVRTC, which needs no GPU.

use std::path::Path;

use atomlane_core::{Error, Source};
use atomlane_cuda::{Compiler, Cubin};

fn compile(source: &Source) -> Result<Cubin, Error> {
    Compiler::new(90).unwrap().compile(source)
}

/// The signatures of a program that builds, whose kernels must all be in its cubin.
fn signatures(source: &Source) -> Vec<String> {
    let cubin = compile(source).unwrap_or_else(|error| panic!("{error}"));
    assert!(cubin.image.starts_with(b"\x7fELF"));
    for symbol in &cubin.symbols {
        let section = format!(".text.{symbol}\0");
        assert!(cubin.image.windows(section.len()).any(|at| at == section.as_bytes()), "{symbol}");
    }
    cubin.signatures.iter().map(ToString::to_string).collect()
}

fn cuda(text: &str) -> Source {
    Source::text("test.cu", text)
}

#[test]
#[ignore = "needs NVRTC"]
fn the_built_in_kernels_compile_without_warnings_for_old_and_new_gpus() {
    for architecture in [75, 90] {
        let compiler = Compiler::new(architecture).unwrap();
        let (major, minor) = compiler.version();
        if let Ok(wanted) = std::env::var("ATOMLANE_TEST_NVRTC") {
            assert_eq!(format!("{major}.{minor}"), wanted);
        }
        for source in atomlane_table::kernel_sources() {
            let cubin = compiler.compile(&source).unwrap();
            assert_eq!(cubin.log, "");
            for kernel in &cubin.signatures {
                let traits = atomlane_clc::traits_symbol(&kernel.name) + "\0";
                assert!(cubin.image.windows(traits.len()).any(|at| at == traits.as_bytes()));
            }
        }
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn a_gpu_that_is_newer_than_nvrtc_gets_ptx() {
    let source = Source::text("a.cl", "kernel void k(global int *x) { *x = 1; }");
    let built = Compiler::new(990).unwrap().compile(&source).unwrap();
    let ptx = std::ffi::CStr::from_bytes_with_nul(&built.image).unwrap().to_str().unwrap();
    assert!(ptx.contains(&format!(".entry {}", built.symbols[0])), "{ptx}");
}

#[test]
#[ignore = "needs NVRTC"]
fn conditions_see_nvrtcs_own_macros() {
    let text = "#if defined(__CUDACC_VER_BUILD__) && __CUDA_ARCH_LIST__ == 900 && !defined(ABSENT)
        __global__ void seen() {}
        #endif";
    assert_eq!(signatures(&cuda(text)), ["seen()"]);
}

#[test]
#[ignore = "needs NVRTC"]
fn the_kernels_of_the_device_tests_compile() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let kernels = root.join("crates/conformance/kernels");
    let macros = Source::file(kernels.join("opencl-c/check.h")).unwrap();
    for folder in [kernels.join("opencl-c"), kernels, root.join("tests/kernels")] {
        let files = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let kernels = files.flat_map(|path| match path.extension().and_then(|end| end.to_str()) {
            Some("cl") => {
                let source = macros.clone().and(Source::file(path).unwrap());
                [signatures(&source), signatures(&source.checked())].concat()
            }
            Some("cu") => signatures(&Source::file(path).unwrap()),
            _ => Vec::new(),
        });
        assert_ne!(kernels.count(), 0, "{}", folder.display());
    }
}

#[test]
#[ignore = "needs NVRTC"]
fn signatures_are_what_the_compiler_sees() {
    let text = r#"
        #include <cstdint>
        #include "cuda_runtime.h"
        #define KERNEL(name) extern "C" __global__ void name
        #define T 3
        typedef REAL real;
        template <class E> struct Pair { E a, b; };
        struct Base { virtual __device__ int f(); };
        struct Body : Pair<double> { char tag; __device__ double sum() const { return a + b; } };
        enum class Mode : short { On };
        struct Hidden;
        int helper() { return 1'000; }
        KERNEL(scale)(real *__restrict__ out, const real *__restrict__ x, const real by, size_t n) {}
        __global__ void __launch_bounds__(64) shapes(Body *bodies, Pair<int> pair, float4 v, float3 w,
            const float (*rows)[4], Mode mode, bool flag, std::int64_t big, uint8_t) {}
        namespace deep { namespace { static __global__ void odd(void *any, const Hidden *hidden,
            volatile int *flag, float **table) {} } }
        __global__ void tiled(int *out) { extern __shared__ int tile[]; *out = tile[threadIdx.x]; }
        #if __CUDA_ARCH__ == 900
        __global__ void none() {}
        #endif"#;
    let wanted = [
        "scale(global double* out, global const double* x, double by, ulong n)",
        "shapes(global Body (24 bytes)* bodies, Pair (8 bytes) pair, float4 v, float3 (12 bytes) w, \
         global const float* rows, short mode, uchar flag, long big, uchar arg8)",
        "deep::odd(global void* any, global const void* hidden, global int* flag, global ulong* table)",
        "tiled(global int* out, local void* shared_bytes)",
        "none()",
    ];
    assert_eq!(signatures(&cuda(text).define("REAL", "double")), wanted);
    assert_eq!(compile(&cuda("__global__ void quiet() {}")).unwrap().log, "");
}

#[test]
#[ignore = "needs NVRTC"]
fn templates_and_overloads_are_left_out_by_name() {
    let text = "template <class T> __global__ void generic(T *x) {}
        __global__ void twice(int) {} __global__ void twice(float) {}";
    let message = compile(&cuda(text)).unwrap_err().to_string();
    assert!(
        message.contains("`generic` is a template") && message.contains("`twice` is overloaded")
    );
    let cubin = compile(&cuda(&format!("{text} __global__ void plain() {{}}"))).unwrap();
    assert_eq!(cubin.symbols, ["_Z5plainv"]);
    assert!(cubin.log.contains("`generic` is a template"));
}

#[test]
#[ignore = "needs NVRTC"]
fn errors_point_at_the_users_file() {
    let folder = tempfile::Builder::new().prefix("tést dir").tempdir().unwrap();
    let [main, header] = ["main.cu", "part.cuh"].map(|name| folder.path().join(name));
    std::fs::write(&main, "\u{feff}#include \"part.cuh\"\r\n\r\n#include <absent.h>\r\n").unwrap();
    std::fs::write(&header, "\n__device__ int f() { return missing; }").unwrap();
    let message = compile(&Source::file(&main).unwrap()).unwrap_err().to_string();
    for words in ["part.cuh(2)", "missing", "main.cu(3)", "absent.h"] {
        assert!(message.contains(words), "wanted {words} in {message}");
    }
    let message = compile(&cuda("").option("--no-such-option")).unwrap_err().to_string();
    assert!(message.contains("--no-such-option"), "{message}");
}
