//! Textures and surfaces: as handles, as variables, and as the parameters of an OpenCL kernel.

use ptx_run::{Channel, Image, Outside, Sampler};

use crate::{arguments, device::Device, tools::Module};

/// Two layers of 4 by 3 texels. A texel's channels are its three coordinates and its number.
fn picture(device: &mut Device) -> Image {
    let texels: Vec<_> = (0..24).map(|at| [at % 4, at / 4 % 3, at / 12, at].map(|number| number as f32)).collect();
    Image { address: device.upload(&texels), extent: [4, 3, 2], channels: 4, channel: Channel::Float(32) }
}

/// Stores what each call gives, one after another.
fn fetching(calls: &[&str]) -> String {
    let fetch = |(number, call): (usize, &&str)| {
        format!(
            "%texel{number} = call {{float, float, float, float}} @llvm.nvvm.{call}
             %place{number} = getelementptr [4 x float], ptr addrspace(1) %out, i32 {number}
             store {{float, float, float, float}} %texel{number}, ptr addrspace(1) %place{number}\n"
        )
    };
    calls.iter().enumerate().map(fetch).collect()
}

#[test]
fn texture_objects_and_references() {
    let calls = fetching(&[
        "tex.unified.1d.v4f32.s32(i64 %near, i32 2)",
        "tex.unified.2d.v4f32.f32(i64 %near, float 3.5, float 9.0)",
        "tex.unified.3d.grad.v4f32.f32(i64 %near, float 1.5, float 2.5, float 1.5, float 0.0, float 0.0, float 0.0, float 0.0, float 0.0, float 0.0)",
        "tex.unified.2d.array.level.v4f32.f32(i64 %near, i32 1, float 2.0, float 1.0, float 0.0)",
        "tld4.unified.a.2d.v4f32.f32(i64 %near, float 2.0, float 1.0)",
        "tex.unified.2d.v4f32.f32(i64 %smooth, float 1.4375, float 0.5)",
    ]);
    let source = format!(
        "@smooth = addrspace(1) global i64 undef
         define ptx_kernel void @run(ptr addrspace(1) %out, i64 %near, ptr %size) {{
           %smooth = call i64 @llvm.nvvm.texsurf.handle.p1(metadata ptr addrspace(1) @smooth, ptr addrspace(1) @smooth)
           {calls}
           %height = call i32 @llvm.nvvm.txq.height(i64 %near)
           store i32 %height, ptr %size
           ret void
         }}
         !nvvm.annotations = !{{!0}}
         !0 = !{{ptr addrspace(1) @smooth, !\"texture\", i32 1}}"
    );
    let test = |device: &mut Device| {
        let (image, out, size) = (picture(device), device.zeros(96), device.zeros(4));
        let near = device.machine.texture(image, Sampler::default());
        let smooth = Sampler { outside: [Outside::Wrap; 3], is_linear: true, is_normalized: true };
        let (smooth, variable) = (device.machine.texture(image, smooth), device.machine.global("smooth").unwrap());
        device.machine.write(variable, &smooth.to_le_bytes()).unwrap();
        device.run("run", 1, 1, arguments![out, near, size]);
        let expected = [
            [2., 0., 0., 2.],
            [3., 2., 0., 11.],
            [1., 2., 1., 21.],
            [2., 1., 1., 18.],
            [5., 6., 2., 1.],
            [1.25, 1., 0., 5.25],
        ];
        assert_eq!((device.download::<[f32; 4]>(out), device.download::<u32>(size)), (expected.into(), vec![3]));
    };
    // llc takes only the form without metadata.
    Module::text(&source).without_llc().each(test);
    Module::text(&source.replace("handle.p1(metadata ptr addrspace(1) @smooth, ", "handle.internal.p1(")).each(test);
}

#[test]
fn surfaces_at_and_beyond_their_edges() {
    let module = Module::text(
        r#"@target = addrspace(1) global i64 undef
           define ptx_kernel void @run(i64 %source) {
             %target = call i64 @llvm.nvvm.texsurf.handle.internal.p1(ptr addrspace(1) @target)
             %pair = call {i16, i16} @llvm.nvvm.suld.2d.v2i8.trap(i64 %source, i32 2, i32 1)
             %low = extractvalue {i16, i16} %pair, 0
             %high = extractvalue {i16, i16} %pair, 1
             %last = call i16 @llvm.nvvm.suld.2d.i16.clamp(i64 %source, i32 40, i32 -1)
             %none = call i16 @llvm.nvvm.suld.2d.i16.zero(i64 %source, i32 0, i32 2)
             call void @llvm.nvvm.sust.b.2d.v2i8.trap(i64 %target, i32 0, i32 0, i16 %high, i16 %low)
             call void @llvm.nvvm.sust.b.2d.v2i16.clamp(i64 %target, i32 0, i32 7, i16 %last, i16 %none)
             call void @llvm.nvvm.sust.b.2d.i32.zero(i64 %target, i32 4, i32 0, i32 0)
             ret void
           }
           !nvvm.annotations = !{!0}
           !0 = !{ptr addrspace(1) @target, !"surface", i32 1}"#,
    );
    module.each(|device| {
        let buffers = [device.upload(&[1_u8, 2, 3, 4, 5, 6, 7, 8]), device.upload(&[9_u8; 8])];
        let [source, target] = buffers.map(|address| {
            device.machine.surface(Image { address, extent: [4, 2, 1], channels: 1, channel: Channel::Unsigned(8) })
        });
        let variable = device.machine.global("target").unwrap();
        device.machine.write(variable, &target.to_le_bytes()).unwrap();
        device.run("run", 1, 1, arguments![source]);
        assert_eq!(device.download::<u8>(buffers[1]), [8, 7, 9, 9, 3, 4, 0, 0]);
    });
}

#[test]
fn the_images_and_samplers_of_a_kernel() {
    let calls = fetching(&[
        "tex.2d.v4f32.f32(i64 %first, i64 %given, float 9.0, float 1.0)",
        "tex.2d.v4f32.f32(i64 %second, i64 %given, float 1.0, float 1.0)",
        "tex.2d.v4f32.f32(i64 %first, i64 %fixed, float 1.0, float 9.0)",
    ]);
    let module = Module::text(&format!(
        r#"@fixed = internal addrspace(1) global i64 18
           define ptx_kernel void @run(ptr addrspace(1) %out, i64 %first, i64 %given, i64 %second, i64 %written) {{
             %fixed = call i64 @llvm.nvvm.texsurf.handle.internal.p1(ptr addrspace(1) @fixed)
             {calls}
             %is_texture = call i1 @llvm.nvvm.istypep.texture(i64 %first)
             %is_sampler = call i1 @llvm.nvvm.istypep.sampler(i64 %written)
             %differ = xor i1 %is_texture, %is_sampler
             %word = select i1 %differ, i32 7, i32 8
             call void @llvm.nvvm.sust.p.1d.i32.trap(i64 %written, i32 1, i32 %word)
             ret void
           }}
           !nvvm.annotations = !{{!0, !1, !2}}
           !0 = !{{ptr addrspace(1) @fixed, !"sampler", i32 1}}
           !1 = !{{ptr @run, !"rdoimage", i32 1, !"sampler", i32 2, !"wroimage", i32 4}}
           !2 = !{{ptr @run, !"rdoimage", i32 3}}"#
    ));
    assert!(module.assembled(2).contains(", texmode_independent"));
    let module = module.for_opencl();
    assert_eq!(module.compile(2).unwrap().matches(".param .texref").count(), 2);
    module.each(|device| {
        let (image, out, address) = (picture(device), device.zeros(48), device.zeros(8));
        let first = device.machine.texture(image, Sampler::default());
        let second = device
            .machine
            .texture(Image { address: image.address + 192, extent: [4, 3, 1], ..image }, Sampler::default());
        let given = device.machine.sampler(Sampler { outside: [Outside::Border; 3], ..Sampler::default() });
        let written =
            device.machine.surface(Image { address, extent: [2, 1, 1], channels: 1, channel: Channel::Signed(32) });
        device.run("run", 1, 1, arguments![out, first, given, second, written]);
        assert_eq!(device.download::<[f32; 4]>(out), [[0.; 4], [1., 1., 1., 17.], [0.5, 2., 0., 8.5]]);
        assert_eq!(device.download::<u32>(address), [0, 7]);
    });
}
