//! Images and samplers, as they are typed on the command line.

use atomlane::{
    Addressing, Device, Element, Error, Grid, HostVector, Image, ImageFormat, Result, Sampler,
    Scalar,
};

use crate::launch_arg::{count, numbers};
use crate::npy::{Layout, Npy};

const PIXEL_SCALARS: [Scalar; 8] = {
    use Scalar::*;
    [I8, U8, I16, U16, I32, U32, F16, F32]
};

/// The grid of one to three lengths.
pub fn grid_of(lengths: &[usize]) -> Option<Grid> {
    match *lengths {
        [x] => Some(x.into()),
        [x, y] => Some([x, y].into()),
        [x, y, z] => Some([x, y, z].into()),
        _ => None,
    }
}

/// An image, and the layout to save it in. Zeros with no type of their own have the format `usual`.
pub fn image(
    device: &Device,
    dimensions: usize,
    text: &str,
    usual: Option<ImageFormat>,
) -> Result<(Image, Layout)> {
    let (text, is_normalized) =
        text.strip_prefix("normalized:").map_or((text, false), |rest| (rest, true));
    let marked = |format: ImageFormat| if is_normalized { format.normalized() } else { Ok(format) };
    let size = |lengths: &[usize]| {
        let wrong = || {
            Error::Invalid(format!("an image's size is {dimensions} lengths, as in zeros:640x480"))
        };
        grid_of(lengths).filter(|size| size.dimensions() == dimensions).ok_or_else(wrong)
    };
    let image = if let Some(rest) = text.strip_prefix("zeros:") {
        let (lengths, format) = match rest.split_once(':') {
            Some((lengths, pixel)) => (lengths, format_named(pixel)?),
            None => (rest, usual.map_or_else(ImageFormat::of::<[f32; 4]>, Ok)?),
        };
        let lengths = lengths.split(['x', ',']).map(count).collect::<Result<Vec<_>>>()?;
        Image::zeros(device, size(&lengths)?, marked(format)?)?
    } else if Npy::is_named_by(text) {
        let (lengths, format, pixels) = pixels(&Npy::read(text)?, dimensions, is_normalized)?;
        Image::from_vector(device, size(&lengths)?, marked(format)?, &pixels)?
    } else {
        let pixels = HostVector::from_numbers(Scalar::F32, numbers(text)?)?;
        Image::from_vector(
            device,
            size(&[pixels.len()])?,
            marked(ImageFormat::of::<f32>()?)?,
            &pixels,
        )?
    };
    let (format, lengths) = (image.format(), image.size().global());
    let channels = Some(format.channels().into()).filter(|&channels| channels > 1);
    let shape = lengths[..dimensions].iter().rev().map(|&length| length as u64).chain(channels);
    Ok((image, Layout::of(format.scalar(), shape.collect())))
}

fn format_named(name: &str) -> Result<ImageFormat> {
    let pixels = PIXEL_SCALARS
        .into_iter()
        .flat_map(|scalar| [1, 2, 4].map(|width| Element::Numbers { scalar, width }));
    let unknown =
        || Error::Invalid(format!("`{name}` is not a pixel's type, such as float or uchar4"));
    ImageFormat::new(&{ pixels }.find(|pixel| pixel.to_string() == name).ok_or_else(unknown)?)
}

/// A file's lengths from x on, its format and its channels. Three channels get an opaque fourth.
fn pixels(
    file: &Npy,
    dimensions: usize,
    is_normalized: bool,
) -> Result<(Vec<usize>, ImageFormat, HostVector)> {
    let mut shape = file.layout.shape.clone();
    shape.extend(file.layout.is_complex().then_some(2));
    let (lengths, channels) = match shape.split_at_checked(dimensions) {
        Some((lengths, [])) => (lengths, 1),
        Some((lengths, &[channels @ 1..=4])) => (lengths, channels as u8),
        _ => {
            return Err(Error::Invalid(format!(
                "its shape {shape:?} is not {dimensions} lengths, with x last, and then up to 4 channels"
            )));
        }
    };
    let scalar = match file.scalar()? {
        Scalar::I64 => Scalar::I32,
        Scalar::U64 => Scalar::U32,
        Scalar::F64 => Scalar::F32,
        narrow => narrow,
    };
    let mut vector = file.numbers(scalar)?;
    if channels == 3 {
        let full = [0xffff, 0x7fff, 0xff, 0x7f].into_iter().filter(|_| is_normalized).chain([1]);
        let opaque =
            { full }.find_map(|alpha: u32| scalar.encode(alpha.into())).unwrap_or_default();
        let (colours, size) = (vector, scalar.size());
        vector = HostVector::zeros(scalar.into(), colours.len() / 3 * 4)?;
        for (pixel, colour) in
            vector.bytes_mut().chunks_mut(4 * size).zip(colours.bytes().chunks(3 * size))
        {
            pixel[..3 * size].copy_from_slice(colour);
            pixel[3 * size..].copy_from_slice(&opaque[..size]);
        }
    }
    let format =
        ImageFormat::new(&Element::Numbers { scalar, width: channels.next_power_of_two() })?;
    Ok((lengths.iter().rev().map(|&length| length as usize).collect(), format, vector))
}

/// Words such as `linear,repeat,normalized`, or OpenCL's own `CLK_FILTER_LINEAR|CLK_ADDRESS_CLAMP`.
pub fn sampler(text: &str) -> Result<Sampler> {
    let mut sampler = Sampler::default();
    for word in text.to_ascii_lowercase().replace('-', "_").split([',', '|']).map(str::trim) {
        match word.trim_start_matches("clk_filter_").trim_start_matches("clk_address_") {
            "nearest" => sampler.linear = false,
            "linear" => sampler.linear = true,
            "normalized" | "clk_normalized_coords_true" => sampler.normalized = true,
            "clk_normalized_coords_false" => sampler.normalized = false,
            "none" => sampler.addressing = Addressing::None,
            "clamp" => sampler.addressing = Addressing::Clamp,
            "clamp_to_edge" => sampler.addressing = Addressing::ClampToEdge,
            "repeat" => sampler.addressing = Addressing::Repeat,
            "mirrored_repeat" => sampler.addressing = Addressing::MirroredRepeat,
            _ => {
                return Err(Error::Invalid(format!(
                    "`{word}` is none of a sampler's words: nearest, linear, normalized, none, clamp, \
                     clamp_to_edge, repeat and mirrored_repeat"
                )));
            }
        }
    }
    Ok(sampler)
}
