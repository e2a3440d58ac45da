; Every instruction, constant and kind of global that LLVM 22 has and that the readers keep.
source_filename = "language.c"
target datalayout = "e-m:e-p3:32:32-i64:64-i128:128-n32:64-S128"
target triple = "made-up-triple"
module asm ".text"
module asm "nop"

%outer = type { %inner, [2 x %inner], ptr }
%inner = type <{ i8, i32 }>
%unknown = type opaque

$group = comdat any
$largest = comdat largest

@0 = private unnamed_addr constant [4 x i8] c"a\5C\22\00", align 1
@"odd name\01" = hidden global i33 -1, section ".odd", comdat($group), align 16
@largest = weak_odr protected local_unnamed_addr global %outer { %inner <{ i8 1, i32 2 }>, [2 x %inner] zeroinitializer, ptr @later }, comdat
@later = internal thread_local(initialexec) global [3 x i16] [i16 1, i16 -2, i16 3]
@general = dso_local thread_local global ptr getelementptr inbounds nuw (i8, ptr @0, i64 2) #2
@shared = addrspace(3) externally_initialized global [2 x double] [double 1.5, double undef]
@generic = linkonce_odr constant ptr addrspacecast (ptr addrspace(3) @shared to ptr)
@tentative = common global [1000000000 x i64] zeroinitializer
@outside = extern_weak global %unknown
@wide = global [3 x i200] [i200 -1, i200 18446744073709551616, i200 -9223372036854775808]
@floats = global { half, bfloat, float, float, x86_fp80, fp128, ppc_fp128 } { half 1.5, bfloat 0xR3F81, float 0x7FF4000000000000, float 0x36A0000000000000, x86_fp80 0xK3FFF8000000000000001, fp128 0xL00000000000000013FFF000000000000, ppc_fp128 0xM3FF00000000000003C80000000000000 }
@vectors = global { <2 x float>, <3 x i1>, <4 x i32>, <2 x ptr> } { <2 x float> <float 1.0, float -0.0>, <3 x i1> <i1 true, i1 false, i1 poison>, <4 x i32> splat (i32 7), <2 x ptr> <ptr @0, ptr null> }
@relative = constant i32 trunc (i64 sub (i64 ptrtoint (ptr dso_local_equivalent @callee to i64), i64 ptrtoint (ptr @relative to i64)) to i32)
@table = constant [2 x ptr] [ptr blockaddress(@jumps, %second), ptr no_cfi @callee]
@slice = constant ptr getelementptr inbounds inrange(-8, 8) ({ [2 x ptr] }, ptr @table, i32 0, i32 0, i32 1)
@llvm.used = appending global [1 x ptr] [ptr @later], section "llvm.metadata"

@other = weak alias i32, getelementptr (i8, ptr @"odd name\01", i64 4)
@chosen = ifunc void (), ptr @resolver

declare i32 @personality(...)
declare extern_weak zeroext i8 @callee(i32 signext, ptr byval(%outer) align 8, ptr noalias readonly captures(none), ...)
declare void @parameters(ptr sret(%inner), ptr nest, i32 inreg, ptr readnone, ptr writeonly captures(address), ptr nonnull byref(i32), ptr swiftself, ptr swifterror, ptr swiftasync, i32 alignstack(16) "key"="value", ptr inalloca(i8))
declare coldcc range(i32 -1, 5) i32 @same(i32 returned range(i32 1, 2), i128 range(i128 1, 2), ptr initializes((0, 4), (8, 12))) memory(argmem: read)
declare void @first() noreturn nounwind returns_twice convergent cold noinline optnone nobuiltin strictfp uwtable(sync) ssp noredzone
declare void @second() hot alwaysinline optsize minsize sspstrong noimplicitfloat noduplicate nomerge norecurse willreturn memory(write)
declare void @third() naked speculatable nonlazybind sspreq safestack shadowcallstack alignstack(32) memory(none)

define ptr @resolver() align 32 prefix { i32 } { i32 1 } prologue i8 2 {
  ret ptr blockaddress(@jumps, %third)
}

define ptx_kernel i32 @arithmetic(i32 %a, i32, float %x, <2 x double> %v) #0 section ".kernel" {
  %2 = add nuw nsw i32 %a, %0
  %3 = sub nsw i32 %2, 1
  %4 = mul nuw i32 %3, -2
  udiv exact i32 %4, 3
  %6 = sdiv i32 %5, %a
  %7 = urem i32 %6, %a
  %8 = srem i32 %7, %a
  %9 = shl nuw i32 %8, 1
  %10 = lshr exact i32 %9, 1
  %11 = ashr i32 %10, 1
  %12 = and i32 %11, %a
  %13 = or disjoint i32 %12, %a
  %"14" = xor i32 %13, %a
  %f1 = fadd fast float %x, 1.0
  %f2 = fsub nnan float %f1, %x
  %f3 = fmul ninf nsz float %f2, %x
  %f4 = fdiv arcp contract float %f3, %x
  %f5 = frem afn float %f4, %x
  %f6 = fneg reassoc <2 x double> %v
  %c1 = icmp samesign ult i32 %"14", 4
  %c2 = fcmp nnan uge <2 x double> %f6, zeroinitializer
  %s1 = select nsz <2 x i1> %c2, <2 x double> %v, <2 x double> poison
  %s2 = select i1 %c1, i32 %a, i32 undef, !prof !3, !unpredictable !{}
  %frozen = freeze i32 %s2
  ret i32 %frozen
}

define void @conversions(i32 %a, float %x, ptr %p) {
  %1 = trunc nuw nsw i32 %a to i7
  %2 = zext nneg i32 %a to i96
  %3 = sext i32 %a to i64
  %4 = fptoui float %x to i32
  %5 = fptosi float %x to i128
  %6 = uitofp nneg i32 %a to half
  %7 = sitofp i32 %a to fp128
  %8 = fptrunc contract float %x to bfloat
  %9 = fpext float %x to ppc_fp128
  %10 = ptrtoint ptr %p to i32
  %11 = inttoptr i32 %a to ptr addrspace(3)
  %12 = bitcast i32 %a to <32 x i1>
  %13 = addrspacecast ptr %p to ptr addrspace(3)
  %14 = ptrtoaddr ptr %p to i64
  ret void
}

define void @memory(ptr %p, i64 %n, <2 x i64> %offsets) {
  %one = alloca %outer
  %many = alloca i16, i64 %n, align 4294967296
  %field = getelementptr inbounds %outer, ptr %one, i64 0, i32 1, i64 %n, i32 1
  %lanes = getelementptr nuw i8, ptr %p, <2 x i64> %offsets
  %plain = load i32, ptr %field, !range !4, !invariant.load !{}
  %strong = load atomic volatile i64, ptr %p syncscope("agent") acquire, align 8
  store volatile i32 %plain, ptr %p, align 2, !nontemporal !{i32 1}
  store atomic ptr %p, ptr %p syncscope("singlethread") release, align 8
  fence syncscope("block") acq_rel
  %pair = cmpxchg weak volatile ptr %p, i16 0, i16 1 seq_cst monotonic
  %old = atomicrmw umax ptr %p, i32 1 monotonic, align 16
  %sum = atomicrmw volatile fadd ptr %p, <2 x half> zeroinitializer release
  %last = atomicrmw fminimum ptr %p, float 1.0 seq_cst
  %next = va_arg ptr %p, double
  %flag = extractvalue { i16, i1 } %pair, 1
  %built = insertvalue %outer poison, i32 %old, 1, 1, 1
  %lane = extractelement <2 x ptr> %lanes, i8 1
  %other = insertelement <2 x ptr> %lanes, ptr %lane, i64 %n
  %mixed = shufflevector <2 x i64> %offsets, <2 x i64> poison, <3 x i32> <i32 3, i32 poison, i32 0>
  ret void
}

define i32 @jumps(i32 %n, ptr %where) {
entry:
  br label %loop
done:
  ret i32 %next
loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ], [ 1, %first ], [ 1, %first ]
  %f = phi nnan float [ 0.0, %entry ], [ %f, %loop ], [ 1.0, %first ], [ 1.0, %first ]
  %next = add i32 %i, 1
  %more = icmp slt i32 %next, %n
  br i1 %more, label %loop, label %first, !prof !3, !llvm.loop !5
first:
  switch i32 %n, label %done [
    i32 -1, label %loop
    i32 7, label %loop
    i32 8, label %second
  ]
second:
  store ptr blockaddress(@jumps, %first), ptr %where
  indirectbr ptr %where, [label %third, label %done]
third:
  %out = callbr i32 asm sideeffect "jump ${1:l}", "=r,!i"() to label %dead [label %done]
dead:
  unreachable
}

define void @calls(ptr %p, <4 x i1> %mask) gc "shadow-stack" personality ptr @personality {
  %1 = notail call zeroext i8 (i32, ptr, ptr, ...) @callee(i32 signext 1, ptr byval(%outer) align 8 %p, ptr %p, double 2.0) #1
  %2 = tail call nnan float %p() [ "deopt"(i32 1) ]
  %3 = call { i32, i64 } asm alignstack inteldialect "op $0, $1", "=r,=r,=*m,0,~{memory}"(ptr elementtype(i32) %p, i32 1)
  call void @llvm.assume(i1 true) [ "align"(ptr %p, i64 8) ]
  %4 = call double @llvm.experimental.constrained.fadd.f64(double 1.0, double 2.0, metadata !"round.upward", metadata !"fpexcept.strict")
  %5 = call i64 @llvm.read_register.i64(metadata !7)
  %6 = call <4 x i32> @llvm.masked.load.v4i32.p0(ptr %p, i32 16, <4 x i1> %mask, <4 x i32> poison)
  %result = invoke coldcc i32 @same(i32 1, i128 1, ptr %p) to label %normal unwind label %pad
normal:
  call cc99 void %p(i32 %result)
  musttail call void @calls(ptr %p, <4 x i1> %mask)
  ret void
pad:
  %caught = landingpad { ptr, i32 } cleanup catch ptr @0 filter [1 x ptr] [ptr @0]
  resume { ptr, i32 } %caught
}

define void @funclets() personality ptr @personality {
  invoke void @second() to label %done unwind label %dispatch
dispatch:
  %switch = catchswitch within none [label %handler] unwind label %cleanup
handler:
  %catch = catchpad within %switch [ptr null, i32 64]
  catchret from %catch to label %done
cleanup:
  %pad = cleanuppad within none []
  cleanupret from %pad unwind to caller
done:
  ret void
}

define i32 @located(i32 %a) !dbg !12 {
  #dbg_value(i32 %a, !18, !DIExpression(), !15)
  %b = add i32 %a, 1, !dbg !15
  %c = add i32 %b, 1, !dbg !15
  %d = add i32 %c, 1
  ret i32 %d, !dbg !DILocation(line: 9, column: 1, scope: !12)
}

declare void @llvm.assume(i1)
declare double @llvm.experimental.constrained.fadd.f64(double, double, metadata, metadata)
declare <4 x i32> @llvm.masked.load.v4i32.p0(ptr, i32, <4 x i1>, <4 x i32>)

attributes #0 = { nounwind "target-cpu"="big" "flag" "nvvm.maxntid"="128,1" }
attributes #1 = { cold readonly }
attributes #2 = { "data-section"="fast" }

!llvm.module.flags = !{!0, !1}
!nvvm.annotations = !{!2}
!llvm.dbg.cu = !{!10}

!0 = !{i32 2, !"Debug Info Version", i32 3}
!1 = !{i32 4, !"nvvm-reflect-ftz", i32 1}
!2 = !{ptr @arithmetic, !"custom", !{i64 -1, null, i1 true}}
!3 = !{!"branch_weights", !"expected", i32 2000, i32 1}
!4 = !{i32 -4, i32 4}
!5 = distinct !{!5, !6}
!6 = !{!"llvm.loop.unroll.disable"}
!7 = !{!"r1"}
!10 = distinct !DICompileUnit(language: DW_LANG_C11, file: !11, producer: "by hand", isOptimized: true, emissionKind: FullDebug)
!11 = !DIFile(filename: "language.c", directory: "/source")
!12 = distinct !DISubprogram(name: "located", linkageName: "_Z7located", scope: !11, file: !11, line: 3, type: !17, scopeLine: 4, spFlags: DISPFlagDefinition, unit: !10)
!13 = distinct !DISubprogram(name: "inlined", scope: !11, file: !11, line: 20, type: !17, spFlags: DISPFlagDefinition, unit: !10)
!14 = distinct !DILexicalBlock(scope: !13,
                               file: !DIFile(filename: "h\C3\A9ader.h", directory: ""), line: 21)
!15 = !DILocation(line: 22, column: 7, scope: !14, inlinedAt: !16)
!16 = distinct !DILocation(line: 5, column: 3, scope: !12)
!17 = !DISubroutineType(types: !{})
!18 = !DILocalVariable(name: "a", scope: !13)
