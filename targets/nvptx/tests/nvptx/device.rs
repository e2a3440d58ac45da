//! Where kernels run: the simulator, or a real card through the CUDA driver.

use bytemuck::Pod;
use ptx_run::Grid;

pub use backend::Device;

/// A kernel's arguments, each as its bytes.
#[macro_export]
macro_rules! arguments {
    ($($argument:expr),*) => { &[$(bytemuck::bytes_of(&$argument)),*] };
}

impl Device {
    /// The address of a new buffer that holds `items`.
    pub fn upload<T: Pod>(&mut self, items: &[T]) -> u64 {
        self.allocate(bytemuck::cast_slice(items))
    }

    pub fn zeros(&mut self, bytes: usize) -> u64 {
        self.allocate(&vec![0; bytes])
    }

    /// The whole of a buffer.
    pub fn download<T: Pod>(&mut self, buffer: u64) -> Vec<T> {
        bytemuck::pod_collect_to_vec(&self.read(buffer))
    }

    /// Launches a one-dimensional grid.
    pub fn run(&mut self, kernel: &str, blocks: u32, threads: u32, arguments: &[&[u8]]) {
        self.launch(kernel, Grid::linear(blocks, threads), arguments);
    }
}

#[cfg(not(feature = "gpu"))]
mod backend {
    use std::collections::HashMap;

    use ptx_run::{Grid, Machine};

    pub struct Device {
        pub machine: Machine,
        sizes: HashMap<u64, usize>,
    }

    impl Device {
        pub fn load(ptx: &str) -> Self {
            Self { machine: Machine::load(ptx).unwrap(), sizes: HashMap::new() }
        }

        pub(super) fn allocate(&mut self, bytes: &[u8]) -> u64 {
            let address = self.machine.allocate(bytes).unwrap();
            self.sizes.insert(address, bytes.len());
            address
        }

        pub(super) fn read(&mut self, buffer: u64) -> Vec<u8> {
            self.machine.read(buffer, self.sizes[&buffer]).unwrap()
        }

        pub fn launch(&mut self, kernel: &str, grid: Grid, arguments: &[&[u8]]) {
            self.machine.launch(kernel, grid, arguments).unwrap();
        }
    }
}

#[cfg(feature = "gpu")]
mod backend {
    use std::{
        collections::{BTreeMap, HashMap},
        sync::Arc,
    };

    use cudarc::driver::{
        CudaContext, CudaModule, CudaSlice, CudaStream, DevicePtr, LaunchConfig, PushKernelArg, sys::CUevent_flags,
    };
    use ptx_run::Grid;

    pub struct Device {
        stream: Arc<CudaStream>,
        module: Arc<CudaModule>,
        buffers: HashMap<u64, CudaSlice<u8>>,
        /// The milliseconds that each kernel has run for.
        pub times: BTreeMap<String, f32>,
    }

    impl Device {
        pub fn load(ptx: &str) -> Self {
            let context = CudaContext::new(0).expect("a CUDA card");
            let module = context.load_module(cudarc::nvrtc::Ptx::from_src(ptx)).unwrap();
            Self { stream: context.default_stream(), module, buffers: HashMap::new(), times: BTreeMap::new() }
        }

        pub(super) fn allocate(&mut self, bytes: &[u8]) -> u64 {
            let buffer = self.stream.clone_htod(bytes).unwrap();
            let address = buffer.device_ptr(&self.stream).0;
            self.buffers.insert(address, buffer);
            address
        }

        pub(super) fn read(&mut self, buffer: u64) -> Vec<u8> {
            self.stream.clone_dtoh(&self.buffers[&buffer]).unwrap()
        }

        #[allow(unsafe_code, reason = "the driver cannot check a kernel's arguments")]
        pub fn launch(&mut self, kernel: &str, grid: Grid, arguments: &[&[u8]]) {
            let function = self.module.load_function(kernel).unwrap();
            let mut launch = self.stream.launch_builder(&function);
            for argument in arguments {
                launch.arg(&argument[0]);
            }
            launch.record_kernel_launch(CUevent_flags::CU_EVENT_DEFAULT);
            let (grid_dim, block_dim) = (grid.blocks.into(), grid.threads.into());
            // SAFETY: the driver copies each parameter's size from the address of its first byte. The simulator checks
            // those sizes, and every access, when it runs the same tests.
            let events =
                unsafe { launch.launch(LaunchConfig { grid_dim, block_dim, shared_mem_bytes: grid.shared_bytes }) };
            let (start, end) = events.unwrap().unwrap();
            self.stream.synchronize().unwrap();
            *self.times.entry(kernel.to_owned()).or_default() += start.elapsed_ms(&end).unwrap();
        }
    }
}
