; A cleanup's selector is not that of a type which no landing pad of the function catches.
@format = private constant [4 x i8] c"%d\0A\00"
@_ZTIi = external constant ptr
@_ZTIl = external constant ptr
declare i32 @printf(ptr, ...)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_allocate_exception(i32)
declare void @__cxa_throw(ptr, ptr, ptr)

define void @clean_up() noinline personality ptr @__gxx_personality_v0 {
  %thrown = call ptr @__cxa_allocate_exception(i32 4)
  invoke void @__cxa_throw(ptr %thrown, ptr @_ZTIi, ptr null) to label %never unwind label %pad
never:
  unreachable
pad:
  %exception = landingpad { ptr, i32 } cleanup
  %selector = extractvalue { ptr, i32 } %exception, 1
  %long = call i32 @llvm.eh.typeid.for(ptr @_ZTIl)
  %matches = icmp eq i32 %selector, %long
  %printed = zext i1 %matches to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %printed)
  resume { ptr, i32 } %exception
}

define i32 @main() personality ptr @__gxx_personality_v0 {
  invoke void @clean_up() to label %done unwind label %pad
pad:
  landingpad { ptr, i32 } catch ptr null
  br label %done
done:
  ret i32 0
}
