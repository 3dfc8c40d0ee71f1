//! The C type of each shape, with the functions that write and read it.

use std::collections::{BTreeMap, BTreeSet};

use super::names;
use super::shape::{Kind, Shape};

/// How a value is declared, written and read.
struct Member {
    /// With no semicolon.
    declaration: String,
    write: String,
    read: String,
}

/// The three parts of a struct's definition.
#[derive(Default)]
struct Body {
    members: Vec<String>,
    write: Vec<String>,
    read: Vec<String>,
}

impl Body {
    fn add(&mut self, member: Member) {
        self.members.push(member.declaration + ";");
        self.code(member.write, member.read);
    }

    fn code(&mut self, write: String, read: String) {
        self.write.push(write);
        self.read.push(read);
    }
}

fn indent(lines: &[impl AsRef<str>]) -> String {
    let lines = lines.iter().flat_map(|text| text.as_ref().lines());
    lines.map(|line| format!("    {line}\n")).collect()
}

/// `statement` under a `for` or an `if`.
fn under(head: &str, statement: &str) -> String {
    format!("{head}\n{}", indent(&[statement]).trim_end())
}

/// The header's text so far.
#[derive(Default)]
pub struct Types {
    pub text: String,
    /// Each name that it has defined at file scope, as often as it has.
    pub defined: Vec<String>,
    /// The shapes that go by a name of their own. The others are called after their place.
    names: BTreeMap<Shape, String>,
    written: BTreeSet<Shape>,
    /// What the names of a type's functions end in, so that a field's type cannot.
    endings: Vec<&'static str>,
}

impl Types {
    /// `described` are the types that have a description of their own, among all that are `used`.
    pub fn new(
        prefix: &str,
        described: &[&Shape],
        used: &[&Shape],
        mut endings: Vec<&'static str>,
    ) -> Self {
        endings.extend(["write", "read"]);
        let all: BTreeSet<_> = used.iter().flat_map(|shape| shape.all()).collect();
        // A generic type has one name for several shapes.
        let is_alone = |shape: &Shape| all.iter().filter(|it| it.name == shape.name).count() == 1;
        let name = |&shape: &&Shape| {
            let name =
                shape.own_name().filter(|_| described.contains(&shape) || is_alone(shape))?;
            Some((shape.clone(), names::global(prefix, name)))
        };
        Self { names: all.iter().filter_map(name).collect(), endings, ..Self::default() }
    }

    /// Defines the type `name` for a whole message, with `name_write` and `name_read`.
    pub fn message(&mut self, shape: &Shape, name: &str) {
        if self.names.get(shape).is_some_and(|own| own == name) {
            self.define(shape, name);
        } else if shape.kind.scalar().is_some() || self.names.contains_key(shape) {
            let Member { declaration, write, read } = self.member(shape, name, "*value", name, 0);
            self.text += &format!("typedef {declaration};\n\n");
            self.functions(name, &[write], &[read]);
        } else {
            self.define(shape, name);
        }
    }

    /// A value of `shape` at `place`, in a `declarator`. A new type for it is called `context`.
    fn member(
        &mut self,
        shape: &Shape,
        declarator: &str,
        place: &str,
        context: &str,
        depth: usize,
    ) -> Member {
        if let Some(scalar) = shape.kind.scalar() {
            return Member {
                declaration: format!("{} {declarator}", scalar.c_type),
                write: format!("moc_put_{}(to, {place});", scalar.codec),
                read: format!("{place} = moc_get_{}(from);", scalar.codec),
            };
        }
        if shape.kind == Kind::Array {
            let count = shape.count.unwrap_or(0);
            let declarator = format!("{declarator}[{count}]");
            let counts = [count.to_string(), count.to_string()];
            return self.items(&shape.parts[0].1, &declarator, place, context, depth, counts);
        }
        let name = self.define(shape, context);
        let address = place.strip_prefix('*').map_or(format!("&{place}"), Into::into);
        Member {
            // In C++ a member may hide a type of the same name, but not its tag.
            declaration: match shape.is_number() {
                true => format!("uint32_t {declarator} /* {name} */"),
                false => format!("struct {name} {declarator}"),
            },
            write: format!("{name}_write(to, {address});"),
            read: format!("{name}_read(from, {address});"),
        }
    }

    /// The array at `place`, of which so many items are written, and so many read.
    fn items(
        &mut self,
        item: &Shape,
        declarator: &str,
        place: &str,
        context: &str,
        depth: usize,
        [written, read]: [String; 2],
    ) -> Member {
        let at = format!("at{depth}");
        let one = self.member(item, declarator, &format!("{place}[{at}]"), context, depth + 1);
        let each = |count: &str, statement| {
            under(&format!("for (size_t {at} = 0; {at} < {count}; {at}++)"), statement)
        };
        let (write, read) = match item.kind {
            Kind::U8 => (
                format!("moc_put_raw(to, {place}, {written});"),
                format!("moc_get_raw(from, {place}, {read});"),
            ),
            _ => (each(&written, &one.write), each(&read, &one.read)),
        };
        Member { declaration: one.declaration, write, read }
    }

    /// Defines the type of `shape` unless it has been, and gives its name.
    fn define(&mut self, shape: &Shape, context: &str) -> String {
        let name = self.names.get(shape).map_or(context, String::as_str).to_owned();
        if self.names.contains_key(shape) && !self.written.insert(shape.clone()) {
            return name;
        }
        let mut body = self.body(shape, &name);
        if shape.is_empty() {
            body.members = vec!["char unused;".into()];
            body.code("(void)to, (void)value;".into(), "(void)from, (void)value;".into());
        }
        self.text += &match shape.is_number() {
            true => format!("typedef uint32_t {name};\n\n"),
            false => format!("typedef struct {name} {{\n{}}} {name};\n\n", indent(&body.members)),
        };
        self.functions(&name, &body.write, &body.read);
        name
    }

    fn functions(&mut self, name: &str, write: &[String], read: &[String]) {
        self.defined.extend(["", "_write", "_read"].map(|end| format!("{name}{end}")));
        self.text += &format!(
            "static inline void {name}_write(moc_writer *to, const {name} *value)\n{{\n{}}}\n\n\
             static inline void {name}_read(moc_reader *from, {name} *value)\n{{\n{}}}\n\n",
            indent(write),
            indent(read)
        );
    }

    fn field(&mut self, shape: &Shape, member: &str, owner: &str) -> Member {
        let ending = member.trim_start_matches('_');
        let mark = if self.endings.contains(&ending) { "_field" } else { "" };
        let context = format!("{owner}_{ending}{mark}");
        self.member(shape, member, &format!("value->{member}"), &context, 0)
    }

    fn body(&mut self, shape: &Shape, name: &str) -> Body {
        let (mut body, most) = (Body::default(), shape.count.unwrap_or(0));
        let item = shape.parts.first().map(|(_, item)| item).filter(|item| !item.is_empty());
        match shape.kind {
            _ if shape.is_empty() => {}
            Kind::Enum => return self.variants(shape, name),
            Kind::Array => body.add(self.field(shape, "items", name)),
            Kind::String => body.add(Member {
                declaration: format!("size_t len;\nchar text[{most} + 1]"),
                write: format!("moc_put_text(to, value->text, value->len, {most});"),
                read: format!("value->len = moc_get_text(from, value->text, {most});"),
            }),
            Kind::List => {
                let item = item.filter(|_| most != 0);
                let keep = if item.is_some() { "size_t len = " } else { "" };
                body.add(Member {
                    declaration: "size_t len".into(),
                    write: format!("{keep}moc_put_count(to, value->len, {most});"),
                    read: format!("value->len = moc_get_count(from, {most});"),
                });
                if let Some(item) = item {
                    let (items, context) = (format!("items[{most}]"), format!("{name}_item"));
                    let counts = ["len".into(), "value->len".into()];
                    body.add(self.items(item, &items, "value->items", &context, 0, counts));
                }
            }
            Kind::Option => {
                body.add(Member {
                    declaration: "bool is_some".into(),
                    write: "moc_put_bool(to, value->is_some);".into(),
                    read: "value->is_some = moc_get_bool(from);".into(),
                });
                if let Some(item) = item {
                    let Member { declaration, write, read } = self.field(item, "value", name);
                    let [write, read] = [write, read].map(|it| under("if (value->is_some)", &it));
                    body.add(Member { declaration, write, read });
                }
            }
            _ => {
                let members = names::members(shape.parts.iter().map(|(name, _)| &**name));
                for ((_, part), member) in shape.parts.iter().zip(members) {
                    if !part.is_empty() {
                        body.add(self.field(part, &member, name));
                    }
                }
            }
        }
        body
    }

    /// An enum is a number, and if any variant holds something, a union too.
    fn variants(&mut self, shape: &Shape, name: &str) -> Body {
        let members = names::members(shape.parts.iter().map(|(name, _)| &**name));
        let (mut cases, mut constants) = (Body::default(), Vec::new());
        for ((variant, fields), member) in shape.parts.iter().zip(members) {
            let constant = format!("{name}_{}", names::word(variant));
            let held = match &fields.parts[..] {
                [(name, only)] if name.is_empty() => only,
                _ => fields,
            };
            if !held.is_empty() {
                let (place, context) = (format!("value->as.{member}"), format!("{constant}_value"));
                let Member { declaration, write, read } =
                    self.member(held, &member, &place, &context, 0);
                let case = |it| under(&format!("case {constant}:"), &format!("{it}\nbreak;"));
                cases.add(Member { declaration, write: case(write), read: case(read) });
            }
            constants.push(format!("{constant},"));
            self.defined.push(constant);
        }
        self.text += &format!("enum {{\n{}}};\n\n", indent(&constants));

        let tag = if shape.is_number() { "*value" } else { "value->tag" };
        let (mut body, last) = (Body::default(), shape.parts.len() - 1);
        body.add(Member {
            declaration: "uint32_t tag".into(),
            write: format!("moc_put_count(to, {tag}, {last});"),
            read: format!("{tag} = moc_get_count(from, {last});"),
        });
        if !shape.is_number() {
            let switch = |cases: &[String]| {
                format!("switch ({tag}) {{\n{}\ndefault:\n    break;\n}}", cases.join("\n"))
            };
            body.add(Member {
                declaration: format!("union {{\n{}}} as", indent(&cases.members)),
                write: switch(&cases.write),
                read: switch(&cases.read),
            });
        }
        body
    }
}
