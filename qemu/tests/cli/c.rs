//! C programs, through `run` and `cc`.

use std::fs;

use crate::{BOARDS, Desk};

const PROGRAM: &str = r#"
#include <errno.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int twice(int number);
static int visits = 5;

__attribute__((constructor)) static void early(void) { visits++; }

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (strcmp(argv[1], "abort") == 0 && rank == 1) {
        printf("last words");
        MPI_Abort(MPI_COMM_WORLD, 7);
    }
    if (strcmp(argv[1], "stray") == 0 && rank == 2)
        MPI_Send(&rank, 1, MPI_INT, 9, 0, MPI_COMM_WORLD);
    printf("%d: %s ", rank, argv[1]);
    fflush(NULL);
    MPI_Barrier(MPI_COMM_WORLD);
    struct timespec before, after;
    clock_gettime(CLOCK_MONOTONIC, &before);
    usleep(2000);
    clock_gettime(CLOCK_MONOTONIC, &after);
    if (after.tv_sec == before.tv_sec && after.tv_nsec - before.tv_nsec < 1900000)
        abort();
    strtol("99999999999999999999", NULL, 10);
    int ranged = errno == ERANGE, heap = malloc(HEAP) != NULL;
    printf("%s %d %.3f %d%d\n", WORDS, twice(visits += rank), sqrt(argc), ranged, heap);
    MPI_Finalize();
    return strcmp(argv[1], "status") == 0 && rank == 2 ? 5 : 0;
}
"#;

const FILES: [&str; 2] = ["a, é.c", "twice.c"];

fn desk() -> Desk {
    let desk = Desk::new();
    fs::write(desk.path(FILES[0]), PROGRAM).unwrap();
    fs::write(desk.path(FILES[1]), "int twice(int number) { return 2 * number; }\n").unwrap();
    desk
}

#[test]
fn each_rank_has_its_own_c_library_and_its_lines_come_whole() {
    let desk = desk();
    for board in BOARDS {
        let heap = if board == "sifive-u" { 32 << 10 } else { 64 << 20 };
        let mut run = desk.run(board, "--cflags");
        run.arg(format!("-DHEAP={heap} '-DWORDS=\"two words\"'"))
            .args(FILES)
            .args(["--", "ça, va"]);
        let said = desk.hear(&mut run);
        let mut lines: Vec<_> = said.stdout.lines().collect();
        lines.sort_unstable();
        let line = |rank| format!("{rank}: ça, va two words {} 1.414 11", 12 + 2 * rank);
        assert_eq!(lines, [0, 1, 2].map(line), "{said:?}");
        assert_eq!(said.status, Some(0));
    }
}

#[test]
fn what_cc_makes_runs_on_its_board_and_every_ending_is_passed_on() {
    let desk = desk();
    for board in BOARDS {
        let cc = |words: &[&str]| desk.hear(desk.moc(["cc", "--board", board]).args(words));
        assert_eq!(
            cc(&["-c", "-DHEAP=1", "-DWORDS=\"\"", FILES[0], "-o", "main.o"]).status,
            Some(0)
        );
        let lacking = cc(&["main.o", "-o", "lacking", "-lm"]);
        assert!(lacking.status != Some(0) && lacking.stderr.contains("twice"), "{lacking:?}");
        assert!(!desk.path("lacking").exists());
        let made = cc(&["main.o", FILES[1], "-o", "made", "-lm"]);
        assert_eq!(made.status, Some(0), "{made:?}");

        let run =
            |word| desk.hear(&mut desk.moc(["run", "-n3", "--timeout=120", "made", "--", word]));
        assert_eq!(run("status").status, Some(5));
        let aborted = run("abort");
        assert!(aborted.status == Some(7) && aborted.stdout.contains("last words"), "{aborted:?}");
        let stray = run("stray");
        let cause = "rank 2: MPI_Send: the communicator has no such rank";
        assert!(stray.status == Some(6) && stray.stderr.contains(cause), "{stray:?}");
    }
    let misplaced = desk.hear(&mut desk.run("host", "made"));
    assert!(misplaced.stderr.contains("was made for sifive-u"), "{misplaced:?}");
}
