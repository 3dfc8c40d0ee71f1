//! `--gdb`: a script that attaches to every rank, and the line that tells the user of it.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::AsFd;
use std::process::Command;

use anyhow::{Context, Result};

use super::launch::Launch;
use crate::os;
use crate::output::shell_word;
use crate::voice::say;

/// Where QEMU's users expect it. If that is taken, any free port will do.
const USUAL_PORT: u16 = 1234;

/// Has QEMU wait, stopped, for a debugger on this machine.
pub fn invite_to_qemu(qemu: &mut Command, clusters: &[usize], launch: &Launch<'_>) -> Result<()> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listener = bind(USUAL_PORT).or_else(|_| bind(0)).context("cannot listen for a debugger")?;
    let (address, fd) = (listener.local_addr()?, os::pass(qemu, listener.as_fd())?);
    let socket = format!("socket,id=gdb,fd={fd},server=on,wait=off,nodelay=on");
    qemu.args(["-S", "-chardev", &socket, "-gdb", "chardev:gdb"]);

    let mut script = String::from("set confirm off\nset schedule-multiple on\n");
    for (rank, image) in launch.images.iter().enumerate() {
        let image = quoted(&image.file.to_string_lossy());
        script += &match clusters.iter().position(|&first| first == rank) {
            Some(0) => format!("file {image}\ntarget extended-remote {address}\n"),
            Some(cluster) => {
                format!("add-inferior\ninferior {0}\nfile {image}\nattach {0}\n", cluster + 1)
            }
            None => format!("add-symbol-file {image}\n"),
        };
    }
    invite(
        &format!("the machine is stopped, with a GDB server at {address}"),
        "gdb-multiarch",
        &script,
        launch,
    )
}

/// For ranks that are processes, each of which waits to be attached.
pub fn invite_to_processes(launch: &Launch<'_>, processes: &[u32]) -> Result<()> {
    let mut script = String::from("set confirm off\nset schedule-multiple on\n");
    for (rank, process) in processes.iter().enumerate() {
        if rank > 0 {
            script += &format!("add-inferior\ninferior {}\n", rank + 1);
        }
        script += &format!("attach {process}\n");
    }
    invite("the ranks are stopped", "gdb", &script, launch)
}

fn invite(state: &str, debugger: &str, script: &str, launch: &Launch<'_>) -> Result<()> {
    let path = launch.folder.join("attach.gdb");
    fs::write(&path, format!("{script}inferior 1\n"))?;
    say(format_args!(
        "{state}. Attach from another terminal, set breakpoints, and `continue`:\n    {debugger} -x {}",
        shell_word(&path.to_string_lossy())
    ));
    Ok(())
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', "\\\\").replace('"', "\\\""))
}
