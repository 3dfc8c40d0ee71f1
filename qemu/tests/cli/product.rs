//! A product of several cores: its project, and its loadable images.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Desk;

/// Runs `moc new`, and gives the project the workspace's versions, which are built already.
fn new_project(desk: &Desk, words: [&str; 6]) -> PathBuf {
    desk.hear(&mut desk.moc(words)).succeeded();
    let (project, lock) =
        (desk.path(words[1]), Path::new(env!("CARGO_MANIFEST_DIR")).join("../Cargo.lock"));
    fs::copy(lock, project.join("Cargo.lock")).unwrap();
    project
}

pub fn cargo_in(project: &Path) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap());
    cargo.current_dir(project);
    cargo
}

fn product(desk: &Desk, settings: &str) -> PathBuf {
    let project = new_project(desk, ["new", "drive", "--cores", "app,control", "-b", "an521"]);
    let manifest = fs::read_to_string(project.join("Cargo.toml")).unwrap();
    fs::write(
        project.join("Cargo.toml"),
        manifest.replace("programs =", &format!("{settings}\nprograms =")),
    )
    .unwrap();
    project
}

/// Makes the changes that the guide's tutorial shows.
fn follow_the_guide(file: &Path) {
    let guide =
        fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/guide.md")).unwrap();
    let changes = guide.split("```diff").nth(1).unwrap().split("```").next().unwrap();
    let mut text = fs::read_to_string(file).unwrap();
    for change in changes.split("\n@@") {
        let side = |without| {
            change
                .lines()
                .skip(1)
                .filter(|line| !line.starts_with(without))
                .map(|line| line[1..].to_owned() + "\n")
                .collect::<String>()
        };
        assert_eq!(text.matches(&side('+')).count(), 1, "{change}");
        text = text.replace(&side('+'), &side('-'));
    }
    fs::write(file, text).unwrap();
}

#[test]
fn a_new_product_runs_passes_its_tests_and_gives_an_image() {
    let desk = Desk::new();
    let project = product(&desk, r#"images = ["control"]"#);
    let library = project.join("src/lib.rs");
    follow_the_guide(&library);
    let (text, start) = (fs::read_to_string(&library).unwrap(), "    let work = async {");
    let logging = format!("    defmt::error!(\"starting\");\n{start}");
    fs::write(&library, text.replace(start, &logging)).unwrap();
    let log = desk.hear(desk.moc(["run", "--timeout=120"]).current_dir(&project)).succeeded();
    assert_eq!(log, "[rank 0] ERROR starting\n[rank 0] INFO  the level is 42\n");

    desk.hear(desk.moc(["image", "--out", "flash"]).current_dir(&project)).succeeded();
    let image = fs::read(project.join("flash/control-1.moci")).unwrap();
    assert!(image.starts_with(b"MOCI\x01\0\x01\x02an521\0") && image.len() > 10_000);

    for words in [&["clippy", "--all-targets", "--", "-Dwarnings"][..], &["test"]] {
        desk.hear(cargo_in(&project).args(words)).succeeded();
    }
}

#[test]
fn a_new_product_with_two_workers_passes_its_test_of_a_hundred_seeds() {
    let desk = Desk::new();
    let project = new_project(&desk, ["new", "trio", "--cores", "app,left,right", "-b", "host"]);
    let log = desk.hear(cargo_in(&project).args(["test", "--test=faults"])).succeeded();
    assert!(log.contains(" 1 passed"), "{log}");
}

#[test]
fn a_bad_list_of_cores_or_images_is_refused_with_its_fault() {
    for (words, sentence) in [
        ("app", "at least two names"),
        ("app,app", "names app twice"),
        ("app,My App", r#"called "My App" here: try "my-app-core""#),
        ("a,b,c -b an521", "1 to 2 ranks, not 3"),
        ("a,b -b sifive-u", "no core can supervise another"),
    ] {
        let desk = Desk::new();
        let mut new = desk.moc(["new", "drive", "--cores"]);
        desk.hear(new.args(
            words.split(" -b ").enumerate().map(|(at, word)| ["", "-b"][at].to_owned() + word),
        ))
        .refused(sentence);
        assert!(!desk.path("drive").exists());
    }
    for (settings, words, sentence) in [
        (r#"images = "control""#, "run", "`images` under [package.metadata.moc] is not a list"),
        (r#"images = ["contrl"]"#, "run", r#"`images` lists "contrl", which is neither"#),
        (
            r#"images = [{ program = "control", ranks = 1 }]"#,
            "run",
            "takes only `program` and `rank`",
        ),
        (r#"images = [{ program = "control", rank = 0 }]"#, "run", "has one for rank 0"),
        (r#"images = [{ program = "control", rank = 2 }]"#, "image", "has one for rank 2"),
        (r#"images = ["control"]"#, "run -b sifive-u", "sifive-u cannot load any"),
        (r#"images = ["control"]"#, "image -b sim", "only the images of its own run"),
        ("", "image", "has to list its `programs` and its `images`"),
    ] {
        let desk = Desk::new();
        let project = product(&desk, settings);
        desk.hear(desk.moc(words.split(' ')).current_dir(project)).refused(sentence);
    }
}
