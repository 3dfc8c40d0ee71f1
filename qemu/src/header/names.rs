//! Rust's names and text, as C and C++ can have them.

use std::collections::BTreeSet;

/// Keywords of either language, and macros of their compilers and usual headers.
const RESERVED: &str = "alignas alignof and and_eq asm assert auto bitand bitor bool break case catch \
    char class co_await co_return co_yield compl complex concept const const_cast consteval constexpr \
    constinit continue decltype default delete do double dynamic_cast else enum errno explicit export \
    extern false float for friend goto i386 if imaginary inline int linux long moc_bytes moc_str mutable \
    namespace new noexcept noreturn not not_eq nullptr offsetof operator or or_eq private protected \
    public register reinterpret_cast requires restrict return short signed sizeof static static_assert \
    static_cast stderr stdin stdout struct switch template this thread_local throw true try typedef \
    typeid typename typeof typeof_unqual union unix unsigned using virtual void volatile while xor \
    xor_eq EOF FILE I INFINITY NAN NULL";

/// How the macros of `mpi.h`, `moc.h` and `stdint.h` start.
const STARTS: [&str; 5] = ["MPI_", "MOC_", "INT", "UINT", "SIZE_MAX"];

/// `name` in ASCII letters, digits and underscores.
pub fn word(name: &str) -> String {
    let letter = |letter: char| match letter {
        '-' => "_".to_owned(),
        _ if letter == '_' || letter.is_ascii_alphanumeric() => letter.to_string(),
        _ => format!("u{:04x}", u32::from(letter)),
    };
    name.trim_start_matches("r#").chars().map(letter).collect()
}

fn is_reserved(word: &str) -> bool {
    RESERVED.split(' ').any(|reserved| reserved == word)
        || word.ends_with("_t")
        || STARTS.iter().any(|start| word.starts_with(start)) && !word.ends_with('_')
}

/// The name of a type or an endpoint. One with no capital could be a function's or a parameter's.
pub fn global(prefix: &str, name: &str) -> String {
    let word = prefix.to_owned() + &word(name);
    let is_lower = prefix.is_empty() && !word.contains(char::is_uppercase);
    if is_lower || is_reserved(&word) { word + "_" } else { word }
}

/// A name for each member of a struct or a union. One that has none is called by its place.
pub fn members<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<String> {
    let mut taken: BTreeSet<_> = names.clone().map(str::to_owned).collect();
    let member = |(place, name): (usize, &str)| {
        let mut word = if name.is_empty() { format!("_{place}") } else { word(name) };
        if word != name || is_reserved(&word) {
            while is_reserved(&word) || !taken.insert(word.clone()) {
                word.push('_');
            }
        }
        word
    };
    names.enumerate().map(member).collect()
}

/// A string literal. An octal escape cannot run on into the next letter.
pub fn literal(text: &str) -> String {
    let letter = |byte: u8| match byte.is_ascii_alphanumeric() || b" _-./:".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", text.bytes().map(letter).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_member_that_has_to_change_takes_no_other_members_name() {
        let names = members(["class", "class_", "r#type", "é", "u00e9", "size_t"].into_iter());
        assert_eq!(names, ["class__", "class_", "type", "u00e9_", "u00e9", "size_t_"]);
    }
}
