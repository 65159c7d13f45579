//! Structs, images and the other arguments of `launch` that are more than plain numbers.

use crate::folder::Folder;

const KERNELS: &str = "
    #warning mind the gap
    typedef struct { char tag; float3 at; } Place;
    typedef struct { int type; double mass; Place places[2]; } Body;
    typedef struct { int id; float weight; } Pair;
    kernel void total(global float *out, global const Pair *pairs) {
        out[get_global_id(0)] = pairs[get_global_id(0)].id + pairs[get_global_id(0)].weight;
    }
    kernel void grow(global Body *bodies) { bodies->mass += bodies->places[1].at.z + bodies->type; }
    kernel void one(global float *out, Pair pair) { *out = pair.id + pair.weight; }
    kernel void conjugate(global float2 *z) { z[get_global_id(0)].y *= -1; }
    kernel void ids(global uint *out, uint add) { out[get_global_id(0)] = get_global_id(0) + add; }";

const IMAGES: &str = "
    kernel void mirror(read_only image2d_t in, sampler_t how, write_only image2d_t out) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(out, at, read_imagef(in, how, (int2)(get_image_width(in) - 1 - at.x, at.y)));
    }
    kernel void between(image1d_t in, sampler_t how, global float *out) {
        *out = read_imagef(in, how, 1.0f).x;
    }
    kernel void corner(image3d_t in, global uint *out) { *out = read_imageui(in, (int4)(3, 2, 1, 0)).x; }";

fn folder() -> Folder {
    Folder::with(&[
        ("warns.cl", KERNELS),
        ("k.cl", &KERNELS.replace("#warning", "//")),
        ("images.cl", IMAGES),
    ])
}

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// What a launch on OpenCL prints. Drivers write what they like to standard error.
fn on_opencl(folder: &Folder, line: &str) -> String {
    let ran = folder.run(&words(&format!("launch images.cl --device opencl:// {line}")));
    assert_eq!(ran.status, Some(0), "{ran:?}");
    ran.out
}

#[test]
fn numbers_may_be_hex_and_a_grid_may_have_an_offset() {
    let launch = words("launch k.cl ids 0xff,0,0,-0x0 0x10 --global 0x2 --offset 1");
    assert_eq!(folder().print(&launch), "out = 255 17 18 0\n");
}

#[test]
fn a_list_gives_a_struct_by_its_fields_or_its_bytes() {
    let folder = folder();
    assert_eq!(folder.print(&words("launch k.cl one 0 300,2.5")), "out = 302.5\n");
    assert_eq!(folder.print(&words("launch k.cl one 0 7,1,0,0,0,0,0,0")), "out = 263\n");
    folder.assert_fails(&words("launch k.cl one 0 0.5,1"), 1, "0.5 does not fit in int");
    folder.assert_fails(&words("launch k.cl total 0 300,2.5"), 1, "a .npy file fills fields");
}

#[test]
fn a_warning_is_shown_even_from_the_cache() {
    let folder = folder();
    for line in ["describe warns.cl", "launch warns.cl ids 0 0", "launch warns.cl ids 0 0"] {
        let ran = folder.run(&words(line));
        assert!(ran.status == Some(0) && ran.err.contains("warns.cl:2"), "{ran:?}");
        assert_eq!(ran.err.matches("mind the gap").count(), 1, "{ran:?}");
    }
}

#[test]
fn describe_shows_fields_and_their_rust_types() {
    let folder = folder();
    let text = folder.print(&words("describe k.cl"));
    for field in ["float weight at 4", "double mass at 8", "places[2] at 16", "float3 at at 32"] {
        assert!(text.contains(field), "{field} in {text}");
    }
    let rust = folder.print(&words("describe k.cl --format rust"));
    assert_eq!(rust, include_str!("described.rs"));
}

/// It compiles only if the types have no hidden padding and the kernel's sizes.
#[allow(dead_code)]
mod described {
    include!("described.rs");
}

#[test]
fn images_and_samplers_are_arguments() {
    let folder = folder();
    assert_eq!(on_opencl(&folder, "between 2,4 linear zeros:1 --global 1"), "out = 3\n");
    let zeros = on_opencl(&folder, "mirror zeros:2x1:float4 nearest,clamp zeros:2x1");
    assert_eq!(zeros, "out = 0 0 0 0 0 0 0 0\n");
    for (line, cause) in [
        ("mirror zeros:2 nearest zeros:2x1 --device opencl://", "2 lengths"),
        ("mirror zeros:2x1 blurry zeros:2x1 --device opencl://", "`blurry`"),
        ("mirror zeros:2x1 nearest zeros:1x2 --device opencl://", "--global"),
        ("between 2,4 linear 0", "no images; use the device `opencl://"),
    ] {
        folder.assert_fails(&words(&format!("launch images.cl {line}")), 1, cause);
    }
    let auto =
        folder.run(&words("launch images.cl between 2,4 nearest 0 --global 1 --device auto"));
    assert_eq!(auto.out, "out = 4\n", "{auto:?}");
}

#[test]
#[ignore = "needs NumPy"]
fn numpy_arrays_are_images() {
    let folder = folder();
    folder.numpy("np.save('rgb.npy', np.arange(18, dtype='u1').reshape(2, 3, 3))");
    on_opencl(&folder, "mirror normalized:rgb.npy nearest zeros:3x2 --out out=out.npy");
    folder.numpy(
        "out = np.load('out.npy'); assert out.dtype == 'u1' and (out[..., 3] == 255).all(); \
         assert np.array_equal(out[..., :3], np.load('rgb.npy')[:, ::-1])",
    );
    folder.numpy("np.save('v.npy', np.arange(96, dtype='u2').reshape(2, 3, 4, 4))");
    assert_eq!(on_opencl(&folder, "corner v.npy 0 --global 1"), "out = 92\n");
}

#[test]
#[ignore = "needs NumPy"]
fn numpy_arrays_fill_structs_and_complex_numbers() {
    let (folder, total) = (folder(), words("launch k.cl total zeros:2 p.npy"));
    let save = |array: &str| folder.numpy(&format!("np.save('p.npy', {array})"));
    for array in [
        "np.array([[1, 300], [2, 400]], 'i4')",
        "np.array([1, 300, 2, 400], '>f8')",
        "np.array([(1, 300), (2, 400)], 'i4,f4')",
        "np.array([(300, 1), (400, 2)], [('weight', 'f8'), ('id', 'u1')])",
    ] {
        save(array);
        assert_eq!(folder.print(&total), "out = 301 402\n", "{array}");
    }
    for (array, cause) in [
        ("np.zeros((2, 3), 'i4')", "a row of 2 numbers"),
        ("np.full((2, 2), 0.5)", "0.5 is not exact as int"),
        ("np.zeros(2, 'f4,i4')", "`int id` is given float"),
        ("np.zeros(2, 'i4,f4,f4')", "has 2 fields, and is given 3"),
        ("np.zeros(2, [('a', 'i2'), ('b', 'f4')])", "nor its type and offset"),
    ] {
        save(array);
        folder.assert_fails(&total, 1, cause);
    }

    save(
        "np.array([(1, 2, [(0, [0, 0, 0]), (7, [0, 0, 4])])], \
         [('type', 'i4'), ('mass', 'f8'), ('places', [('tag', 'i1'), ('at', 'f4', 3)], 2)])",
    );
    for mass in [7, 12] {
        folder.print(&words("launch k.cl grow p.npy --out bodies=p.npy"));
        folder.numpy(&format!(
            "p = np.load('p.npy'); assert p['mass'] == [{mass}] and p['places']['tag'][0, 1] == 7"
        ));
    }

    save("np.array([1 + 2j, 3 - 4j])");
    folder.print(&words("launch k.cl conjugate p.npy --out z=z.npy"));
    folder.numpy("z = np.load('z.npy'); assert z.dtype == 'c8' and (z == [1 - 2j, 3 + 4j]).all()");
}
