//! A panic ends the run, and says where it was.

use moc_board::report::PANICKED;

use crate::life::fail;

#[cfg(target_os = "none")]
#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    match info.location() {
        Some(place) => fail(PANICKED, format_args!("panicked at {place}: {}", info.message())),
        None => fail(PANICKED, format_args!("panicked: {}", info.message())),
    }
}

pub(crate) fn report_panics() {
    #[cfg(not(target_os = "none"))]
    std::panic::set_hook(std::boxed::Box::new(|info| {
        let payload = info.payload();
        let owned = || payload.downcast_ref::<std::string::String>().map(|text| text.as_str());
        let message = payload.downcast_ref::<&str>().copied().or_else(owned).unwrap_or("?");
        match info.location() {
            Some(place) => fail(PANICKED, format_args!("panicked at {place}: {message}")),
            None => fail(PANICKED, format_args!("panicked: {message}")),
        }
    }));
}
