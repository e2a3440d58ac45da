//! The drivers under build caches, distcc and a jobserver. Each server is the test's own, on the loopback address.

use std::{
    net::{Ipv4Addr, TcpListener, TcpStream},
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::{Project, cargo::with_library, has_once};

const SOURCE: (&str, &str) = ("main.c", "int main(void) { return 0; }");

struct Server {
    process: Child,
    port: u16,
}

impl Server {
    /// Runs a script that ends by becoming a server on `$PORT`.
    fn start(project: &Project, script: &str) -> Self {
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap().port();
        let process = project.shell(script).env("PORT", port.to_string()).stdin(Stdio::null()).spawn().unwrap();
        let (mut server, started) = (Self { process, port }, Instant::now());
        while TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_err() {
            assert!(server.process.try_wait().unwrap().is_none() && started.elapsed().as_secs() < 60, "{script}");
            thread::sleep(Duration::from_millis(20));
        }
        server
    }

    fn sccache(project: &Project) -> Self {
        let settings = "SCCACHE_CONF=/dev/null SCCACHE_DIR=$PWD/cache SCCACHE_SERVER_PORT=$PORT SCCACHE_NO_DAEMON=1";
        Self::start(project, &format!("SCCACHE_START_SERVER=1 {settings} exec sccache"))
    }

    /// Runs a script as a client of sccache, and gives how often the cache has had the answer so far.
    fn hits(&self, project: &Project, script: &str) -> String {
        let count = "sccache --show-stats | awk '/^Cache hits +[0-9]/ { print $3 }'";
        project.run(&format!("export SCCACHE_CONF=/dev/null SCCACHE_SERVER_PORT={}\n{script}\n{count}", self.port))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn ccache_keeps_tenons_objects_apart_from_clangs() {
    let project = Project::new(&[SOURCE]);
    for driver in ["tenon-cc", "tenon-c++ -xc++"] {
        let script = format!(
            "export CCACHE_DIR=$PWD/cache; ccache clang-22 -O1 -MD -c main.c; ccache -z
            for round in 1 2; do rm main.o main.d; ccache {driver} -O1 -MD -c main.c; done; cat main.d; ccache --print-stats"
        );
        let printed = project.run(&script);
        has_once(&printed, &["main.o: main.c", "\ncache_miss\t1\n"]);
        assert!(printed.contains("cache_hit\t1\n") && project.is_tenons("main.o"), "{printed}");
    }
}

#[test]
fn sccache_caches_c_and_cxx() {
    let project = Project::new(&[SOURCE, ("other.cpp", SOURCE.1)]);
    let server = Server::sccache(&project);
    let script = "rm -f *.o; sccache tenon-cc -O1 -c main.c -o main.o; sccache tenon-c++ -c other.cpp -o other.o";
    assert_eq!([(); 2].map(|()| server.hits(&project, script)), ["0\n", "2\n"]);
    assert!(project.is_tenons("main.o") && project.is_tenons("other.o"));
}

#[test]
fn sccache_caches_rust() {
    let project = with_library("pub fn answer() -> u32 { 42 }");
    let server = Server::sccache(&project);
    project
        .run("mkdir .cargo; echo 'build = { rustc-wrapper = \"sccache\", incremental = false }' > .cargo/config.toml");
    let script = "rm -rf target; cargo tenon run -q";
    assert_eq!([(); 2].map(|()| server.hits(&project, script)), ["42\n0\n", "42\n1\n"]);
    assert!(project.is_tenons("target/tenon/debug/libapp.rlib"));
}

#[test]
fn distcc_compiles_on_a_server() {
    let project = Project::new(&[SOURCE]);
    // Started by root, the server becomes another user, who must be able to read the installation.
    project.run(
        "mkdir -p far/bin far/lib/tenon; cp -L bin/{host,tenon-cc} far/bin; cp -L plugins/libx86.so far/lib/tenon
        echo $PWD/far/bin/tenon-cc > commands; touch log; chmod -R a+rX . ; chmod a+w log",
    );
    let server = Server::start(
        &project,
        "unset TENON_PLUGIN_PATH; DISTCC_CMDLIST=$PWD/commands exec distccd --daemon --no-detach --no-fork \
        --listen 127.0.0.1 --allow 127.0.0.1 --port $PORT --log-file $PWD/log",
    );
    let settings = format!("DISTCC_DIR=$PWD DISTCC_FALLBACK=0 DISTCC_HOSTS=127.0.0.1:{}", server.port);
    assert_eq!(
        project.run(&format!("{settings} distcc tenon-cc -O1 -g -c main.c -o main.o; tenon-cc main.o; ./a.out")),
        ""
    );
    assert!(project.is_tenons("main.o"));
}

#[test]
fn threads_are_started_only_for_free_tokens() {
    let counter = r#"#define _GNU_SOURCE
        #include <dlfcn.h>
        #include <errno.h>
        #include <string.h>
        #include <unistd.h>
        int pthread_create(void *a, void *b, void *c, void *d) {
            if (strstr(program_invocation_short_name, "tenon")) write(2, "thread\n", 7);
            return ((int (*)(void *, void *, void *, void *))dlsym(RTLD_NEXT, "pthread_create"))(a, b, c, d);
        }"#;
    let functions = |form: &str| (0..2000).map(|number| form.replace('#', &number.to_string())).collect::<String>();
    let project = with_library(&functions("pub fn f#(n: u32) -> u32 { n * n + # }\n"));
    project.folder.write("large.c", functions("int f#(int n) { return n * n + #; }\n"));
    project.folder.write("counter.c", counter);
    project.run("gcc -w -shared -fPIC counter.c -o counter.so");
    let spare = thread::available_parallelism().unwrap().get().min(2) - 1;
    let threads =
        |command: &str| project.run(&format!("LD_PRELOAD=$PWD/counter.so {command}")).matches("thread\n").count();

    // `busy` takes one of make's slots for as long as the compile runs.
    let rules = "all: busy large\nbusy:\n\tuntil test -e large.o; do sleep 0.05; done\nlarge:\n\t+tenon-cc -g -c large.c || { touch large.o; false; }\n";
    project.folder.write("Makefile", rules);
    let alone = threads("make -s large; rm large.o");
    assert_eq!([2, 3].map(|jobs| threads(&format!("make -sj{jobs}; rm large.o")) - alone), [0, spare]);
    assert_eq!([1, 2].map(|jobs| threads(&format!("cargo tenon build -q --lib -j{jobs}; rm -r target"))), [0, spare]);
}
