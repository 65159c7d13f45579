//! Images and samplers.

use atomlane_core::{Addressing, Image, ImageFormat, Job, Kernel, Result, Sampler, Source, Stream};

use crate::suite::OPENCL_C;
use crate::{Case, Fixture, assert_error, cases};

pub const CASES: &[Case] = cases! {
    |info| info.images => images_have_one_to_three_dimensions, each_kind_of_channel_is_read,
        samplers_filter_and_address, images_keep_the_order_of_calls, wrong_images_are_named;
    |info| OPENCL_C(info) && !info.images => a_device_without_images_says_so;
};

const KERNELS: &str = "
    #define X (int)get_global_id(0)
    #define Y (int)get_global_id(1)
    kernel void line(image1d_t in, write_only image1d_t out) {
        write_imagef(out, X, read_imagef(in, get_image_width(in) - 1 - X));
    }
    kernel void transpose(read_only image2d_t in, write_only image2d_t out) {
        write_imagef(out, (int2)(Y, X), read_imagef(in, (int2)(X, Y)));
    }
    kernel void project(image3d_t in, write_only image2d_t out) {
        uint4 sum = 0;
        for (int z = 0; z < get_image_depth(in); z++) sum += read_imageui(in, (int4)(X, Y, z, 0));
        write_imageui(out, (int2)(X, Y), sum);
    }
    kernel void sample(image2d_t in, sampler_t how, float x, global float4 *out) {
        *out = read_imagef(in, how, (float2)(x, 0.5f));
    }";

fn kernel(t: &Fixture, name: &str) -> Result<Kernel> {
    t.device.build(&Source::text("images.cl", KERNELS).reused())?.kernel(name)
}

fn grey(levels: &[f32]) -> Vec<[f32; 4]> {
    levels.iter().map(|&level| [level; 4]).collect()
}

fn images_have_one_to_three_dimensions(t: &Fixture) -> Result<()> {
    let float4 = ImageFormat::of::<[f32; 4]>()?;
    let line = Image::upload(&t.device, 3, &grey(&[1.0, 2.0, 3.0]))?;
    let reversed = Image::zeros(&t.device, 3, float4)?;
    unsafe { kernel(t, "line")?.launch(2, (&line, &reversed)) }?;
    assert_eq!(reversed.to_vec::<[f32; 4]>()?, grey(&[3.0, 2.0, 0.0]));

    let wide = Image::upload(&t.device, [3, 2], &grey(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]))?;
    let tall = Image::zeros(&t.device, [2, 3], float4)?;
    unsafe { kernel(t, "transpose")?.launch(wide.size(), (&wide, &tall)) }?;
    assert_eq!(tall.to_vec::<[f32; 4]>()?, grey(&[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]));

    let voxels = Vec::from_iter((0..12_u8).map(|at| [at, 1, 0, 200]));
    let volume = Image::upload(&t.device, [2, 2, 3], &voxels)?;
    let sums = Image::zeros(&t.device, [2, 2], ImageFormat::of::<[u32; 4]>()?)?;
    unsafe { kernel(t, "project")?.launch([2, 2], (&volume, &sums)) }?;
    assert_eq!(sums.to_vec::<[u32; 4]>()?, [12, 15, 18, 21].map(|sum| [sum, 3, 0, 600]));
    assert_eq!(volume.to_vec::<u8>()?, voxels.concat());
    Ok(())
}

fn sampled(t: &Fixture, image: &Image, sampler: Sampler, x: f32) -> Result<[f32; 4]> {
    let mut out = [[0_f32; 4]];
    unsafe { kernel(t, "sample")?.launch(1, (image, sampler, x, &mut out)) }?;
    Ok(out[0])
}

fn each_kind_of_channel_is_read(t: &Fixture) -> Result<()> {
    let first = |image: &Image| sampled(t, image, Sampler::default(), 0.5);
    let bytes = Image::zeros(&t.device, [1, 1], ImageFormat::of::<[u8; 4]>()?.normalized()?)?;
    bytes.write(&[255_u8, 0, 255, 0])?;
    assert_eq!(first(&bytes)?, [1.0, 0.0, 1.0, 0.0]);
    assert_eq!(first(&Image::upload(&t.device, [1, 1], &[2.5_f32])?)?, [2.5, 0.0, 0.0, 1.0]);
    Ok(())
}

fn samplers_filter_and_address(t: &Fixture) -> Result<()> {
    let (image, usual) =
        (Image::upload(&t.device, [2, 1], &grey(&[2.0, 4.0]))?, Sampler::default());
    let repeat = Sampler { addressing: Addressing::Repeat, ..usual };
    for (sampler, x, wanted) in [
        (usual, 0.9, 2.0),
        (usual, 7.0, 4.0),
        (Sampler { linear: true, ..usual }, 1.0, 3.0),
        (Sampler { addressing: Addressing::Clamp, ..usual }, 7.0, 0.0),
        (Sampler { normalized: true, ..usual }, 0.9, 4.0),
        (Sampler { normalized: true, ..repeat }, 1.25, 2.0),
    ] {
        assert_eq!(sampled(t, &image, sampler, x)?[0], wanted, "{sampler:?} at {x}");
    }
    assert_error(sampled(t, &image, repeat, 0.0), &["`how`", "normalized"]);
    Ok(())
}

fn images_keep_the_order_of_calls(t: &Fixture) -> Result<()> {
    let pixels = grey(&Vec::from_iter((0..1 << 14).map(|at| at as f32)));
    let one = Image::upload(&t.device, [128, 128], &pixels)?;
    let other = Image::zeros(&t.device, [128, 128], one.format())?;
    let program = t.device.build(&Source::text("images.cl", KERNELS).reused())?;
    let (aside, stream) =
        (program.kernel("transpose")?.on(&t.device.new_queue()?)?, Stream::to(&program)?);
    unsafe {
        stream.write(Job::new("transpose", one.size()).arg(&one).arg(&other))?;
        one.write(&grey(&[0.0; 1 << 14]))?;
        aside.launch(one.size(), (&other, &one))?;
    }
    assert!(one.to_vec::<[f32; 4]>()? == pixels);
    stream.read().map(drop)
}

fn wrong_images_are_named(t: &Fixture) -> Result<()> {
    let (transpose, pixel) = (kernel(t, "transpose")?, grey(&[0.0]));
    let (flat, line) =
        (Image::upload(&t.device, [1, 1], &pixel)?, Image::upload(&t.device, 1, &pixel)?);
    let (foreign, buffer) = (Image::upload(&t.own_device()?, [1, 1], &pixel)?, t.buffer(&pixel)?);
    unsafe {
        assert_error(transpose.launch(1, (&line, &flat)), &["`in`", "image2d_t", "1-dimensional"]);
        assert_error(
            transpose.launch(1, (&flat, &buffer)),
            &["`out`", "write_only image2d_t", "a buffer"],
        );
        assert_error(transpose.launch(1, (&flat, &foreign)), &["`out`", "another device"]);
        assert_error(transpose.launch(1, (&flat, &flat)), &["`out`", "second image"]);
        assert_error(transpose.launch(1, (Sampler::default(), &flat)), &["`in`", "a sampler"]);
        assert_error(
            kernel(t, "sample")?.launch(1, (&flat, 0, 0, &buffer)),
            &["sampler_t", "number"],
        );
        assert_error(t.kernel("step_all")?.launch(1, (&flat, 0, 0)), &["uint*", "image"]);
    }
    assert_error(flat.write(&[0_u32; 4]), &["1x1 float4", "4 uint"]);
    assert_error(flat.to_vec::<[f32; 2]>(), &["float2"]);
    assert_error(Image::upload(&t.device, [2, 2], &pixel), &["2x2 float4", "1 float4"]);
    assert_error(Image::upload(&t.device, 1, &[0_f64]), &["double"]);
    assert_error(Image::zeros(&t.device, [0, 1], flat.format()), &["empty"]);
    assert_error(Image::zeros(&t.device, [1, 1 << 20], flat.format()), &["height", "limit"]);
    assert_error(Image::zeros(&t.device, [usize::MAX; 3], flat.format()), &["cannot allocate"]);
    Ok(())
}

fn a_device_without_images_says_so(t: &Fixture) -> Result<()> {
    assert_error(Image::upload(&t.device, 1, &[0_f32]), &["has no images"]);
    assert_error(kernel(t, "transpose"), &["has no images"]);
    Ok(())
}
