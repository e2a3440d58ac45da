//! Compares the plugins that `TENON_BENCH_PLUGINS` lists, each loaded from its library, on the same modules.
//! Throughput is in IR instructions.

mod boundary;
mod modules;

use std::{env, hint::black_box, path::PathBuf, thread, time::Duration};

use criterion::{BenchmarkId, Criterion, Throughput};
use modules::Module;
use tenon::{Compiler, Input, Options, Output};

struct Plugin {
    name: String,
    path: PathBuf,
    compiler: Compiler,
}

impl Plugin {
    fn load(path: PathBuf) -> Self {
        let mut compiler = Compiler::new();
        compiler.load(&path).unwrap_or_else(|error| panic!("{error}"));
        let name = compiler.targets().map(|target| target.name.clone()).collect();
        Self { name, path, compiler }
    }

    fn compile(&self, text: &str, jobs: usize, time_stages: bool) -> Output {
        let mut options = Options::default();
        (options.jobs, options.time_stages) = (jobs, time_stages);
        self.compiler
            .compile(&Input::new("module", text.as_bytes()), &options)
            .unwrap_or_else(|error| panic!("{error}"))
    }
}

/// Whole compiles on one thread and on more, and the share of each stage.
fn throughput(criterion: &mut Criterion, plugins: &[Plugin], module: &Module) {
    let mut group = criterion.benchmark_group(module.name);
    group.throughput(Throughput::Elements(module.instructions));
    for plugin in plugins {
        for jobs in 1..=thread::available_parallelism().map_or(1, usize::from) {
            let id = BenchmarkId::new(&plugin.name, format!("{jobs} threads"));
            group.bench_function(id, |bencher| bencher.iter(|| plugin.compile(&module.text, jobs, false)));
        }
        for &stage in tenon::STAGES {
            let time = |_| {
                plugin
                    .compile(&module.text, 1, true)
                    .times
                    .into_iter()
                    .find(|time| time.0 == stage)
                    .map_or(Duration::ZERO, |time| time.1)
            };
            group.bench_function(BenchmarkId::new(&plugin.name, stage), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(time).sum())
            });
        }
    }
}

/// What a plugin costs before any function is compiled, and for each call into it.
fn overheads(criterion: &mut Criterion, plugin: &Plugin) {
    const EMPTY: &str = "source_filename = \"empty\"";
    plugin.compile(EMPTY, 1, false);
    let mut group = criterion.benchmark_group("overhead");
    // A library is opened once for each process, so this is the manifest and the tables without the dynamic loader.
    let load = || Plugin::load(plugin.path.clone()).compile(EMPTY, 1, false);
    group.bench_function(BenchmarkId::new(&plugin.name, "load"), |bencher| bencher.iter(load));
    let triple = plugin.compiler.targets().flat_map(|target| &target.triples).next().expect("a target has a triple");
    let lower = boundary::lower(&plugin.path, triple);
    let call = || lower.constraint(black_box("").into(), tenon_abi::Type::VOID);
    group.bench_function(BenchmarkId::new(&plugin.name, "boundary call"), |bencher| bencher.iter(call));
}

fn main() {
    let paths =
        env::var_os("TENON_BENCH_PLUGINS").expect("TENON_BENCH_PLUGINS lists the plugins; `make bench` sets it");
    let plugins: Vec<Plugin> = env::split_paths(&paths).map(Plugin::load).collect();
    let quick = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    let mut criterion = quick.configure_from_args();
    plugins.iter().for_each(|plugin| overheads(&mut criterion, plugin));
    modules::all().iter().for_each(|module| throughput(&mut criterion, &plugins, module));
    criterion.final_summary();
}
