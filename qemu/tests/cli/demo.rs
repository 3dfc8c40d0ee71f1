//! `moc demo`.

use std::fs;
use std::path::Path;

use crate::Desk;

/// Colour noise, in which a wrong border row cannot go unnoticed.
fn write_noise(path: &Path, width: u32, height: u32) {
    let noise = |at: u32| (at.wrapping_mul(2_654_435_761).wrapping_mul(at) >> 26) as u8;
    let samples: Vec<_> = (0..width * height * 3).map(noise).collect();
    image::save_buffer(path, &samples, width, height, image::ColorType::Rgb8).unwrap();
}

fn size_of_png(path: &Path) -> (u32, u32) {
    image::image_dimensions(path).unwrap()
}

#[test]
fn a_full_hd_picture_goes_through_all_four_local_stores_by_dma() {
    let desk = Desk::new();
    write_noise(&desk.path("in, é.png"), 1920, 1080);
    let report = desk.hear(&mut desk.moc(["demo", "in, é.png", "--out", "out, é.png"])).succeeded();
    assert_eq!(size_of_png(&desk.path("out, é.png")), (1920, 1080));
    let dma = [0, 1, 2, 3, 4].map(|rank| crate::seeing::traffic(&report, rank)[2]);
    assert!(dma[0] == 0 && dma[1..].iter().all(|&bytes| bytes > 256 * 1024), "{report}");
}

#[test]
fn pictures_of_awkward_sizes_match_the_host_too() {
    let desk = Desk::new();
    for (width, height) in [(1, 1), (1, 9), (7, 3), (333, 5), (16_384, 6)] {
        write_noise(&desk.path("in.png"), width, height);
        desk.hear(&mut desk.moc(["demo", "in.png"])).succeeded();
        assert_eq!(size_of_png(&desk.path("edges.png")), (width, height));
    }
    write_noise(&desk.path("in.png"), 16_385, 1);
    desk.hear(&mut desk.moc(["demo", "in.png"])).refused("16385 pixels wide");
}

#[test]
fn a_jpeg_is_read_and_so_is_no_picture_at_all() {
    let desk = Desk::new();
    fs::write(desk.path("photo"), include_bytes!("disc.jpg")).unwrap();
    desk.hear(&mut desk.moc(["demo", "photo"])).succeeded();
    assert_eq!(size_of_png(&desk.path("edges.png")), (45, 30));
    desk.hear(&mut desk.moc(["demo"])).succeeded();
    assert_eq!(size_of_png(&desk.path("edges.png")), (800, 480));
}

#[test]
fn neither_the_picture_nor_an_old_result_is_lost() {
    let desk = Desk::new();
    write_noise(&desk.path("edges.png"), 64, 64);
    let before = fs::read(desk.path("edges.png")).unwrap();
    desk.hear(&mut desk.moc(["demo", "./edges.png"])).refused("edges.png would be overwritten");
    fs::write(desk.path("half.png"), &before[..before.len() / 2]).unwrap();
    desk.hear(&mut desk.moc(["demo", "half.png"]))
        .refused("cannot read half.png: the PNG is damaged");
    let jpeg = include_bytes!("disc.jpg");
    fs::write(desk.path("cut.jpg"), &jpeg[..jpeg.len() - 100]).unwrap();
    desk.hear(&mut desk.moc(["demo", "cut.jpg"]))
        .refused("cannot read cut.jpg: the JPEG is damaged");
    assert_eq!(fs::read(desk.path("edges.png")).unwrap(), before);
}
