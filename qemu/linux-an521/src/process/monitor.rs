//! Three commands of QEMU's machine protocol, which is one JSON object on each line.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// QEMU stops a core whatever that is doing, so only a busy desk makes it slow.
const PATIENCE: Duration = Duration::from_secs(20);

fn send(mut socket: &UnixStream, request: &Value) -> io::Result<()> {
    socket.write_all(format!("{request}\n").as_bytes())
}

pub struct Monitor(UnixStream);

impl Monitor {
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_read_timeout(Some(PATIENCE))?;
        // After a reboot of this rank QEMU refuses this, which does no harm.
        send(&socket, &json!({ "execute": "qmp_capabilities" }))?;
        Ok(Self(socket))
    }

    /// Waits for the command's answer, and for `event` too.
    fn execute(&self, command: &str, mut event: Option<&str>) -> io::Result<()> {
        // No late answer to an earlier command has this.
        let id = format!("{command} at {:?}", Instant::now());
        send(&self.0, &json!({ "execute": command, "id": id }))?;
        let mut is_answered = false;
        for line in BufReader::new(&self.0).lines() {
            let line = line?;
            // An earlier call may have read the start of a line, so the rest of one is passed over.
            let reply: Value = serde_json::from_str(&line).unwrap_or_default();
            if reply["id"] == id && reply.get("error").is_some() {
                return Err(io::Error::other(line));
            }
            is_answered |= reply["id"] == id;
            event = event.filter(|&event| reply["event"] != event);
            if is_answered && event.is_none() {
                return Ok(());
            }
        }
        Err(ErrorKind::UnexpectedEof.into())
    }

    pub fn stop(&self) -> io::Result<()> {
        self.execute("stop", None)
    }

    /// Resets the stopped machine, and lets it run. Its RAM stays as it is.
    pub fn reset(&self) -> io::Result<()> {
        self.execute("system_reset", Some("RESET"))?;
        self.execute("cont", None)
    }
}
