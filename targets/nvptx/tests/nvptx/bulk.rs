//! Copies that move many bytes at once.

use crate::{arguments, random, tools::Module};

#[test]
fn bulk_copies_through_shared_memory() {
    let module = Module::text(
        "@tile = addrspace(3) global [64 x i32] undef, align 16
         @barrier = addrspace(3) global i64 undef, align 8
         define ptx_kernel void @double(ptr addrspace(1) %data) {
           %t = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
           %leads = icmp eq i32 %t, 0
           br i1 %leads, label %prepare, label %meet
         prepare:
           call void @llvm.nvvm.mbarrier.init.shared(ptr addrspace(3) @barrier, i32 1)
           call void @llvm.nvvm.fence.proxy.async()
           br label %meet
         meet:
           call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
           br label %round
         round:
           %phase = phi i32 [0, %meet], [1, %next]
           %start = getelementptr [64 x i32], ptr addrspace(1) %data, i32 %phase
           br i1 %leads, label %fetch, label %wait
         fetch:
           %generic = addrspacecast ptr addrspace(3) @tile to ptr
           %to = addrspacecast ptr %generic to ptr addrspace(7)
           call i64 @llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta(ptr addrspace(3) @barrier, i32 256)
           call void @llvm.nvvm.cp.async.bulk.prefetch.L2(ptr addrspace(1) %start, i32 256, i64 0, i1 0)
           call void @llvm.nvvm.cp.async.bulk.global.to.shared.cluster(
             ptr addrspace(7) %to, ptr addrspace(3) @barrier, ptr addrspace(1) %start, i32 256, i16 0, i64 0, i1 0, i1 0)
           br label %wait
         wait:
           %is_there = call i1 @llvm.nvvm.mbarrier.try.wait.parity.scope.cta.space.cta(ptr addrspace(3) @barrier, i32 %phase)
           br i1 %is_there, label %work, label %wait
         work:
           %own = getelementptr i32, ptr addrspace(3) @tile, i32 %t
           %x = load i32, ptr addrspace(3) %own
           %twice = add i32 %x, %x
           store i32 %twice, ptr addrspace(3) %own
           call void @llvm.nvvm.fence.proxy.async()
           call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
           br i1 %leads, label %send, label %next
         send:
           call void @llvm.nvvm.cp.async.bulk.shared.cta.to.global(ptr addrspace(1) %start, ptr addrspace(3) @tile, i32 256, i64 0, i1 0)
           call void @llvm.nvvm.cp.async.bulk.commit.group()
           call void @llvm.nvvm.cp.async.bulk.wait.group(i32 0)
           br label %next
         next:
           %is_first = icmp eq i32 %phase, 0
           br i1 %is_first, label %round, label %end
         end:
           ret void
         }",
    );
    let numbers: Vec<_> = random(128).into_iter().map(|number| number as u32).collect();
    module.cpu("sm_90").features("+ptx80").each(|device| {
        let data = device.upload(&numbers);
        device.run("double", 1, 64, arguments![data]);
        assert_eq!(device.download::<u32>(data), numbers.iter().map(|number| number << 1).collect::<Vec<_>>());
    });
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a Blackwell card")]
fn zeros_are_stored_in_bulk_and_copied_under_a_mask() {
    let module = Module::text(
        "@tile = addrspace(3) global [32 x i8] undef, align 16
         define ptx_kernel void @clear(ptr addrspace(1) %data, i16 %mask) {
           call void @llvm.nvvm.st.bulk.shared.cta(ptr addrspace(3) @tile, i64 32, i64 0)
           call void @llvm.nvvm.fence.proxy.async()
           call void @llvm.nvvm.cp.async.bulk.shared.cta.to.global.bytemask(
             ptr addrspace(1) %data, ptr addrspace(3) @tile, i32 32, i64 0, i1 0, i16 %mask)
           call void @llvm.nvvm.cp.async.bulk.commit.group()
           call void @llvm.nvvm.cp.async.bulk.wait.group(i32 0)
           ret void
         }",
    );
    module.cpu("sm_100").features("+ptx86").each(|device| {
        let data = device.upload(&[u64::MAX; 5]);
        device.run("clear", 1, 1, arguments![data, 0x80f1_u16]);
        let (low, high) = (0xffff_ff00, u64::MAX >> 8);
        assert_eq!(device.download::<u64>(data), [low, high, low, high, u64::MAX]);
    });
}

#[test]
#[cfg_attr(feature = "gpu", ignore = "needs a Blackwell card")]
fn only_global_memory_is_accessed_256_bits_at_a_time() {
    let numbers = random(4);
    for ty in ["<8 x float>", "<8 x i32>", "<4 x double>", "<16 x half>", "<32 x i8>", "i256", "[4 x i64]"] {
        let module = Module::text(&format!(
            "@between = addrspace(3) global {ty} undef, align 32
             define ptx_kernel void @copy(ptr %to, ptr %from) {{
               %a = load {ty}, ptr %from, align 32
               store {ty} %a, ptr addrspace(3) @between, align 32
               call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)
               %b = load {ty}, ptr addrspace(3) @between, align 32
               store {ty} %b, ptr %to, align 32
               ret void
             }}"
        ));
        let module = module.cpu("sm_100").features("+ptx88");
        let counts = |module: &Module| {
            let ptx = module.compile(2).unwrap();
            ["ld.global", "st.global", "ld.shared", "st.shared"].map(|access| ptx.matches(access).count())
        };
        assert_eq!((counts(&module), counts(&module.clone().features("+ptx87"))), ([1, 1, 2, 2], [2; 4]), "{ty}");
        module.each(|device| {
            let (to, from) = (device.zeros(32), device.upload(&numbers));
            device.run("copy", 1, 1, arguments![to, from]);
            assert_eq!(device.download::<u64>(to), numbers);
        });
    }
}
