; What flang says of a module, an allocatable array, a string of a passed length, and a parameter that only a register holds.
@elements = global [3 x i32] [i32 4, i32 5, i32 6]
@descriptor = global {ptr, i64, i64} {ptr @elements, i64 2, i64 3}, !dbg !10
@text = global [5 x i8] c"hello"
@number = global i32 8

declare i32 @getpid()

define void @show(ptr %n, ptr %s, i64 %length) !dbg !20 {
    #dbg_declare(ptr %n, !21, !DIExpression(), !25)
    #dbg_value(i64 %length, !22, !DIExpression(), !25)
    #dbg_declare(ptr %s, !23, !DIExpression(), !25)
  %a = call i32 @getpid(), !dbg !25
  %b = call i32 @getpid(), !dbg !26
  store volatile i64 %length, ptr @length, !dbg !26
  ret void, !dbg !26
}
@length = global i64 0

define i32 @main() !dbg !30 {
  call void @show(ptr @number, ptr @text, i64 4), !dbg !31
  ret i32 0, !dbg !31
}

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_Fortran95, file: !1, emissionKind: FullDebug, globals: !{!10})
!1 = !DIFile(filename: "arrays.f90", directory: "/src")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = !DIBasicType(name: "integer", size: 32, encoding: DW_ATE_signed)
!4 = !DIBasicType(name: "integer(kind=8)", size: 64, encoding: DW_ATE_signed)
!5 = !DISubroutineType(types: !{null})
!6 = !DIModule(scope: !0, name: "tables", file: !1, line: 1)
!10 = !DIGlobalVariableExpression(var: !11, expr: !DIExpression())
!11 = distinct !DIGlobalVariable(name: "values", scope: !6, file: !1, line: 2, type: !12, isLocal: false, isDefinition: true)
!12 = !DICompositeType(tag: DW_TAG_array_type, baseType: !3, elements: !{!13},
    dataLocation: !DIExpression(DW_OP_push_object_address, DW_OP_deref),
    allocated: !DIExpression(DW_OP_push_object_address, DW_OP_deref, DW_OP_lit0, DW_OP_ne))
!13 = !DISubrange(count: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 16, DW_OP_deref),
    lowerBound: !DIExpression(DW_OP_push_object_address, DW_OP_plus_uconst, 8, DW_OP_deref))
!20 = distinct !DISubprogram(name: "show", scope: !6, file: !1, line: 4, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!21 = !DILocalVariable(name: "n", arg: 1, scope: !20, file: !1, line: 4, type: !3)
!22 = !DILocalVariable(name: "length", scope: !20, type: !4, flags: DIFlagArtificial)
!23 = !DILocalVariable(name: "s", arg: 2, scope: !20, file: !1, line: 4, type: !24)
!24 = !DIStringType(name: "", stringLength: !22, encoding: DW_ATE_ASCII)
!25 = !DILocation(line: 5, scope: !20)
!26 = !DILocation(line: 6, scope: !20)
!30 = distinct !DISubprogram(name: "main", scope: !0, file: !1, line: 9, type: !5, spFlags: DISPFlagDefinition, unit: !0)
!31 = !DILocation(line: 10, scope: !30)

; (gdb) break arrays.f90:6
; (gdb) continue
; (gdb) info args
; n = 8
; s = 'hell'
; (gdb) print tables::values
; = (4, 5, 6)
; (gdb) print tables::values(2)
; = 4
