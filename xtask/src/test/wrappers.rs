//! `moc wrappers`: other people's build systems, with nothing changed but `PATH`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cargo_moc::board::{self, Options};
use cargo_moc::cleanup::{self, Scratch};
use cargo_moc::program::c::{CXX, Compiler, Library};
use cargo_moc::program::{self, Build, Part};
use cargo_moc::setup::{self, Need};
use cargo_moc::voice::say;
use object::Object;

use super::mpi::exports_only_its_headers;
use crate::commands::{moc, succeed};
use crate::system_mpi::MPICH;

pub const NEEDS: [Need; 5] = [
    Need::new(&["cmake"], &["cmake"]),
    Need::new(&["make"], &["make"]),
    Need::new(&["pkg-config"], &["pkg-config"]),
    CXX,
    MPICH.need,
];

/// A copy of the tool. The wrappers name its file, and other steps replace the one that was built.
const TOOL: &str = "cargo-moc";

/// A folder with the wrappers of one board, and a copy of `tests/wrappers` to work in.
struct User {
    wrappers: PathBuf,
    work: PathBuf,
    /// Holds another MPI's commands, as `/usr/bin` may.
    system: PathBuf,
    tool: PathBuf,
    root: PathBuf,
}

impl User {
    fn new(root: &Path, scratch: &Path, board: &str) -> Result<Self> {
        let [wrappers, work, system] =
            ["it's my, é", "work", "system"].map(|name| scratch.join(board).join(name));
        let tool = scratch.join(TOOL);
        succeed(Command::new(&tool).args(["wrappers", "--board", board]).arg(&wrappers))?;
        fs::create_dir(&work)?;
        for file in fs::read_dir(root.join("tests/wrappers"))?.flatten() {
            fs::copy(file.path(), work.join(file.file_name()))?;
        }
        fs::create_dir(&system)?;
        for name in ["mpicc", "mpicxx", "mpiexec"] {
            let other = MPICH.need.program().with_file_name(format!("{name}.mpich"));
            symlink(other, system.join(name))?;
        }
        Ok(Self { wrappers, work, system, tool, root: root.to_owned() })
    }

    fn shell(&self, line: &str) -> Result<Command> {
        // The shell's own PATH is the one that finds what the cache holds.
        let mut shell = Command::new("timeout");
        shell.args(["900", "sh", "-ec", &format!("PATH=\"$DIR:$SYSTEM:$PATH\"; {line}")]);
        shell.env("DIR", &self.wrappers).env("SYSTEM", &self.system).env("ROOT", &self.root);
        shell.env("MOC", &self.tool).current_dir(&self.work);
        if let Some(target) = env::var_os("CARGO_TARGET_DIR").filter(|target| !target.is_empty()) {
            shell.env("CARGO_TARGET_DIR", std::path::absolute(target)?);
        }
        Ok(shell)
    }

    fn does(&self, line: &str) -> Result<String> {
        cleanup::text(&mut self.shell(line)?).with_context(|| format!("`{line}` failed"))
    }

    /// Ranks print in any order, so `expected` is sorted.
    fn sees(&self, line: &str, expected: &[&str]) -> Result<()> {
        let printed = self.does(line)?;
        let mut lines: Vec<_> = printed.lines().collect();
        lines.sort_unstable();
        ensure!(lines == expected, "`{line}` printed {lines:?}, not {expected:?}");
        Ok(())
    }

    fn is_told(&self, line: &str, status: i32, cause: &str) -> Result<()> {
        let output = cleanup::output(&mut self.shell(line)?)?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(
            output.status.code() == Some(status) && said.contains(cause),
            "`{line}` was to end with {status} and {cause:?}, but gave {} and {said:?}",
            output.status
        );
        Ok(())
    }
}

pub fn check(root: &Path) -> Result<()> {
    setup::ensure(&NEEDS, &[])?;
    let scratch = Scratch::new()?;
    succeed(Command::new("cp").arg(moc().get_program()).arg(scratch.path().join(TOOL)))?;
    for board in ["host", "virt-rv32", "sifive-u"] {
        let user = User::new(root, scratch.path(), board)?;
        make_builds_programs_that_run_side_by_side_and_use_files(&user)?;
        if board == "host" {
            cmake_finds_moc_before_the_systems_mpi(&user)?;
            every_answer_builds_a_program(&user)?;
            a_rust_program_links_against_the_library(&user)?;
            a_program_started_alone_is_a_world_of_one(&user)?;
            mpiexec_takes_what_other_launchers_do(&user)?;
            a_program_of_another_mpi_is_refused(&user)?;
            only_the_wrappers_own_files_are_replaced(&user)?;
        } else {
            a_program_without_files_links_none_of_their_code(&user, board)?;
            user.is_told("mpicxx -c echo.c", 1, "C++ programs run only on host")?;
        }
        say(format_args!("ok: the wrappers for {board}"));
    }
    Ok(())
}

fn make_builds_programs_that_run_side_by_side_and_use_files(user: &User) -> Result<()> {
    user.does("make; cp echo other")?;
    user.sees(
        "mpiexec ./echo -n 'a \"b' : -np 2 other",
        &["0/3 [./echo] [-n] [a \"b]", "1/3 [other]", "2/3 [other]"],
    )?;
    user.sees(
        "echo 40 >given; mpirun -n 2 ./system \"$PWD/given\"; grep '' result-*",
        &["result-0:40", "result-1:41"],
    )
}

fn cmake_finds_moc_before_the_systems_mpi(user: &User) -> Result<()> {
    user.does(
        "CXXFLAGS='-Wall -Wextra -pedantic -Werror' cmake -S \"$ROOT/examples/cxx\" -B build",
    )?;
    let report = user.does("cmake --build build; cd build; ctest --output-on-failure")?;
    ensure!(report.contains("0 tests failed out of 3"), "ctest said {report}");
    user.sees(
        "echo 'int new;' >plain.c; \"$MOC\" run \"$ROOT/examples/cxx/solve.cpp\" plain.c | cut -d, -f1",
        &["solved by a world of 2"],
    )
}

fn every_answer_builds_a_program(user: &User) -> Result<()> {
    for build in [
        "eval \"$(mpicc -show echo.c)\"",
        "eval \"$(mpicc -compile-info -c echo.c)\"; eval \"$(mpicc -link-info echo.o)\"",
        "eval \"cc $(mpicc --showme:compile) echo.c $(mpicc --showme:link)\"",
        "eval \"cc echo.c $(PKG_CONFIG_PATH=$DIR pkg-config --cflags --libs mpi)\"",
        "mpic++ -xc++ - <echo.c",
        "mpicc -shared -fPIC echo.c -o libecho.so; mpicc ./libecho.so",
    ] {
        let line = format!("rm -f a.out; {build}; mpiexec -n 2 a.out");
        user.sees(&line, &["0/2 [a.out]", "1/2 [a.out]"])?;
    }
    Ok(())
}

fn a_rust_program_links_against_the_library(user: &User) -> Result<()> {
    exports_only_its_headers(&user.root, &user.wrappers.join("libmoc_mpi.a"))?;
    user.sees(
        "rustc --edition=2024 ranks.rs -L \"$DIR\" -l moc_mpi; mpiexec -n 2 ./ranks",
        &["0/2 true", "1/2 true"],
    )
}

fn a_program_started_alone_is_a_world_of_one(user: &User) -> Result<()> {
    user.sees("./echo word", &["0/1 [./echo] [word]"])?;
    user.is_told("./echo abort", 7, "MPI_Abort")?;
    user.is_told("./echo stray", 6, "rank 0: MPI_Send: the communicator has no such rank")
}

fn mpiexec_takes_what_other_launchers_do(user: &User) -> Result<()> {
    user.sees(
        "mpirun --oversubscribe --bind-to none -x A=1 -genv B 2 sh -c './echo $A$B' : ./echo",
        &["0/2 [./echo] [12]", "1/2 [./echo]"],
    )?;
    user.sees("mpiexec -usize 3 ./echo", &["0/1 [./echo]"])?;
    user.is_told("mpiexec -usize 1 -n 2 ./echo", 1, "a universe of 1 cannot hold 2 ranks")?;
    user.is_told("mpiexec -n 2 ./echo abort", 7, "MPI_Abort")?;
    user.is_told("mpiexec -timeout 0.1 sleep 60", 124, "timed out")?;
    user.is_told("mpiexec -hostfile hosts ./echo", 1, "has no option -hostfile")?;
    user.is_told("mpiexec -n 0 ./echo", 1, "takes a number of ranks")?;
    user.is_told("mpiexec ./echo :", 1, "needs a program")?;
    user.is_told("mpiexec ./echo.c", 1, "there is no executable ./echo.c")
}

fn a_program_of_another_mpi_is_refused(user: &User) -> Result<()> {
    let cause = "foreign is linked against another MPI";
    user.is_told("mpicc.mpich echo.c -o foreign; \"$MOC\" run ./foreign", 1, cause)?;
    user.is_told("mpiexec ./echo : ./foreign", 1, cause)?;
    let built_in = "echo 'int PMPI_Init; int main() {}' | cc -xc - -o foreign; mpiexec ./foreign";
    user.is_told(built_in, 1, cause)
}

fn only_the_wrappers_own_files_are_replaced(user: &User) -> Result<()> {
    user.does(
        "echo false >>\"$DIR/mpicc\"; \"$MOC\" wrappers \"$DIR\"; ! grep -x false \"$DIR/mpicc\"",
    )?;
    for plant in ["echo mine >mpirun", "ln -s nowhere mpicc", "ar rc libmoc_mpi.a ../echo.o"] {
        user.does(&format!("rm -rf taken; mkdir taken; cd taken; {plant}"))?;
        let before = user.does("ls -l taken")?;
        user.is_told("\"$MOC\" wrappers taken", 1, "is not from `moc wrappers`")?;
        ensure!(user.does("ls -l taken")? == before, "after `{plant}`, the folder was changed");
    }
    Ok(())
}

fn a_program_without_files_links_none_of_their_code(user: &User, board: &str) -> Result<()> {
    let (board, scratch) = (board::find(board)?, Scratch::new()?);
    let library = Library::build(&Compiler::new(board)?, &Build::new(board), scratch.path())?;
    for (name, uses_files) in [("echo", false), ("system", true)] {
        let part = Part { program: library.program(name.into(), &user.work.join(name)), ranks: 2 };
        let linked = program::link(&[part], board, &Options::default(), scratch.path())?;
        let bytes = fs::read(&linked.images[0].file)?;
        let image = object::File::parse(&*bytes)?;
        for symbol in ["files", "flush_streams", "sys_semihost", "__bufio_put"] {
            let is_linked = image.symbol_by_name(symbol).is_some();
            ensure!(is_linked == uses_files, "whether {name} has {symbol} is {is_linked}");
        }
    }
    Ok(())
}
