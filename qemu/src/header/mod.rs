//! Writes a C header from a crate's message types and endpoints.

mod description;
mod names;
mod shape;
mod types;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use self::description::{Endpoint, Form, Item};
use self::shape::Shape;
use self::types::Types;
use crate::output;
use crate::voice::say;

const START: &str = "/* Written by `moc header`";

pub const FILE: output::Kind =
    output::Kind { name: "a header from `moc header`", starts: &[START.as_bytes()] };

/// The most bytes of a message that does not go in pieces.
const LONGEST_SHORT: usize = 1024;

// In each of these, `@` stands for the name of a type or an endpoint.
const ENCODED: &str = include_str!("templates/encoded.h");
const PLAIN: &str = include_str!("templates/plain.h");
const END: &str = include_str!("templates/end.h");
const SHORT: &str = include_str!("templates/short.h");
const LONG: &str = include_str!("templates/long.h");
const FRAMES: &str = include_str!("templates/frames.h");
const CALL: &str = include_str!("templates/call.h");
const LONG_CALL: &str = include_str!("templates/long_call.h");

/// The header of the package `name`, from its compiled `files`.
pub fn make(name: &str, prefix: &str, files: &[PathBuf]) -> Result<String> {
    let mut items = Vec::new();
    for item in description::read(files)? {
        match shapes(&item) {
            Ok(shapes) => items.push((item, shapes)),
            Err(why) => say(format_args!("`{}` is left out: {why}", item.name)),
        }
    }
    ensure!(
        !items.is_empty(),
        "{name} has nothing for C: use `#[derive(Message)]`, `endpoint!`, `long_endpoint!` or `export!`"
    );
    // Each comes after the types that it uses.
    items.sort_by_key(|(item, shapes)| (item.endpoint.is_some(), shapes[0].all().len()));
    let used: Vec<_> = items.iter().flat_map(|(_, shapes)| shapes).collect();
    let messages = items.iter().filter(|(item, _)| item.endpoint.is_none());
    let described = messages.filter(|(item, shapes)| item.name == shapes[0].name);
    let described: Vec<_> = described.map(|(_, shapes)| &shapes[0]).collect();

    let endings = [ENCODED, END, SHORT, LONG, FRAMES].into_iter().flat_map(endings).collect();
    let mut header = Header(Types::new(prefix, &described, &used, endings));
    for (item, shapes) in &items {
        let name = names::global(prefix, &item.name);
        header.0.text += &format!("/* ---- {name} ---- */\n\n");
        match &item.endpoint {
            None => header.message(&name, &item.forms[0], &shapes[0]),
            Some(endpoint) => header.endpoint(&name, endpoint, &item.forms, shapes),
        }
    }
    let (Types { text, defined, .. }, mut seen) = (header.0, BTreeSet::new());
    if let Some(twice) = defined.iter().find(|name| !seen.insert(*name)) {
        bail!("two things would be called `{twice}` in C, which has no modules: rename one");
    }
    let name = names::word(name);
    let guard = format!("MOC_HEADER_{prefix}{}_H", name.to_uppercase());
    Ok(format!(
        "{START} from the crate {name}. Do not edit it. */\n\
         #ifndef {guard}\n#define {guard}\n\n#include <moc_codec.h>\n\n{text}#endif\n"
    ))
}

/// The shape of each of an item's forms, if C can have them.
fn shapes(item: &Item) -> Result<Vec<Shape>> {
    let shape = |form: &Form| {
        form.shape.as_ref().context("it has an encoding of its own")?.checked(form.longest)
    };
    item.forms.iter().map(shape).collect()
}

/// What comes after `@_` in the names that a template defines.
fn endings(template: &str) -> impl Iterator<Item = &str> {
    template.lines().filter_map(|line| {
        let starts = ["static inline int @_", "typedef struct @_"];
        starts.iter().find_map(|start| line.strip_prefix(start))?.split(['(', ' ']).next()
    })
}

struct Header(Types);

impl Header {
    fn constant(&mut self, name: &str, constant: &str, value: impl ToString) {
        self.0.text += &format!("#define {name}_{constant} {}\n", value.to_string());
        self.0.defined.push(format!("{name}_{constant}"));
    }

    fn expand(&mut self, template: &str, name: &str) {
        self.0.defined.extend(endings(template).map(|ending| format!("{name}_{ending}")));
        self.0.text += &(template.replace('@', name) + "\n");
    }

    /// A type with its encoder and its decoder. It says whether that is plain data.
    fn codec(&mut self, name: &str, form: &Form, shape: &Shape) -> bool {
        self.0.message(shape, name);
        if let Some(longest) = form.longest {
            self.constant(name, "LONGEST", longest);
            self.0.text += "\n";
        }
        // C has no struct of no bytes.
        let is_plain = form.is_plain && !shape.is_empty();
        self.expand(if is_plain { PLAIN } else { ENCODED }, name);
        is_plain
    }

    fn message(&mut self, name: &str, form: &Form, shape: &Shape) {
        let is_plain = self.codec(name, form, shape);
        self.constant(name, "FINGERPRINT", format_args!("{:#010x}u\n", form.fingerprint));
        let is_short = form.longest.is_some_and(|longest| longest <= LONGEST_SHORT);
        for (template, applies) in
            [(END, true), (SHORT, is_short), (LONG, true), (FRAMES, is_plain)]
        {
            if applies {
                self.expand(template, name);
            }
        }
    }

    fn endpoint(&mut self, name: &str, endpoint: &Endpoint, forms: &[Form], shapes: &[Shape]) {
        for ((form, shape), part) in forms.iter().zip(shapes).zip(["request", "reply"]) {
            self.codec(&format!("{name}_{part}"), form, shape);
        }
        self.constant(name, "NAME", names::literal(&endpoint.name));
        let (sizes, template) = match endpoint.pieces {
            [0, _] => (vec![("CALLS", endpoint.calls)], CALL),
            [request, reply] => {
                (vec![("REQUEST_PIECE", request), ("REPLY_PIECE", reply)], LONG_CALL)
            }
        };
        sizes.into_iter().for_each(|(constant, size)| self.constant(name, constant, size));
        self.constant(name, "FINGERPRINT", format_args!("{:#010x}u\n", endpoint.fingerprint));
        self.expand(END, name);
        self.expand(template, name);
    }
}
