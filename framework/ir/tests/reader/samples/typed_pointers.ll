; The dialect of LLVM 14 and of NVVM: typed pointers, old intrinsics and constant expressions that are gone.
target triple = "nvptx64-nvidia-cuda"

%node = type { %list*, i32, void (%list)* }
%list = type { %node, [2 x %list]* }

@"head" = addrspace(1) global %list zeroinitializer
@text = internal constant [3 x i8] c"hi\00"
@start = global i8* getelementptr ([3 x i8], [3 x i8]* @text, i64 0, i64 0)
@erased = global i8* bitcast (void (%node*, i8*)* @"kernel" to i8*)
@odd = global i64 select (i1 icmp ult (i8** @start, i8** @erased), i64 udiv (i64 ptrtoint (i8** @start to i64), i64 3), i64 1)

define void @"kernel"(%node* byval(%node) %".1", i8* nocapture %".2") argmemonly !dbg !3
{
"entry block":
  %"slot" = alloca i32
  %".3" = bitcast i32* %"slot" to i8*
  call void @llvm.lifetime.start.p0i8(i64 4, i8* %".3"), !dbg !4
  call void @"llvm.dbg.declare"(metadata i32* %"slot", metadata !5, metadata !DIExpression()), !dbg !6
  %".4" = getelementptr %node, %node* %".1", i32 0, i32 1
  %".5" = load i32, i32* %".4", !dbg !6, !range !{i32 0, i32 9}
  %".6" = atomicrmw add i32* %"slot", i32 %".5" monotonic
  %".7" = load i32, i32 addrspace(1)* getelementptr inbounds (%list, %list addrspace(1)* @"head", i64 0, i32 0, i32 1)
  %".8" = call i32 asm "mov.u32 $0, %laneid;", "=r"() readnone
  %".9" = call i32 @llvm.flt.rounds()
  ret void
}

declare void @llvm.lifetime.start.p0i8(i64 %size, i8* %pointer)
declare void @"llvm.dbg.declare"(metadata %".1", metadata %".2", metadata %".3")
declare i32 @llvm.flt.rounds()

!nvvm.annotations = !{ !0 }
!llvm.dbg.cu = !{ !1 }
!llvm.module.flags = !{ !7 }
!0 = !{ void (%node*, i8*)* @"kernel", !"kernel", i32 1 }
!1 = distinct !DICompileUnit(emissionKind: DebugDirectivesOnly, file: !2, language: DW_LANG_Python)
!2 = !DIFile(directory: ".", filename: "kernel.py")
!3 = distinct !DISubprogram(file: !2, isDefinition: true, line: 1, name: "kernel", unit: !1)
!4 = !DILocation(column: 1, line: 2, scope: !3)
!5 = !DILocalVariable(name: "slot", scope: !3)
!6 = !DILocation(column: 1, line: 3, scope: !3)
!7 = !{ i32 2, !"Debug Info Version", i32 3 }
