; All users of a freeze see one value, though its operand is poison. Each function stores the frozen value, and says
; whether its own view of that value differs from what was stored.
@minus_one = global i32 -1
@whole = global i64 0

define i32 @same(i32 %n) noinline {
  ret i32 %n
}

define i32 @differs(i64 %view, i64 %upper, i64 %high) noinline {
  %stored = load volatile i64, ptr @whole
  %stored_upper = lshr i64 %stored, 3
  %first = icmp ne i64 %stored, %view
  %second = icmp ne i64 %stored_upper, %upper
  %either = or i1 %first, %second
  %stored_high = lshr i64 %stored, 32
  %third = icmp ne i64 %stored_high, %high
  %any = or i1 %either, %third
  %status = zext i1 %any to i32
  ret i32 %status
}

define i32 @zext_nneg(i32 signext %n) noinline {
  %v = zext nneg i32 %n to i64
  %frozen = freeze i64 %v
  store volatile i64 %frozen, ptr @whole
  %high = lshr i64 %frozen, 32
  %upper = lshr i64 %frozen, 3
  %status = call i32 @differs(i64 %frozen, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @zext_nneg_of_a_byte(i32 signext %n) noinline {
  %b = trunc i32 %n to i8
  %v = zext nneg i8 %b to i64
  %frozen = freeze i64 %v
  store volatile i64 %frozen, ptr @whole
  %high = lshr i64 %frozen, 32
  %upper = lshr i64 %frozen, 3
  %status = call i32 @differs(i64 %frozen, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @range(i32 signext %n) noinline {
  %v = call range(i32 0, 4) i32 @same(i32 %n)
  %frozen = freeze i32 %v
  %wide = zext i32 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %high = lshr i64 %wide, 32
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %wide, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @range_of_a_boolean(i32 signext %n) noinline {
  %r = call range(i32 0, 2) i32 @same(i32 %n)
  %v = trunc i32 %r to i1
  %frozen = freeze i1 %v
  %wide = zext i1 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %view = select i1 %frozen, i64 1, i64 0
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %view, i64 %upper, i64 0)
  ret i32 %status
}

define i32 @comparison_of_a_range(i32 signext %n) noinline {
  %r = call range(i32 0, 4) i32 @same(i32 %n)
  %v = icmp slt i32 %r, 2
  %frozen = freeze i1 %v
  %wide = zext i1 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %view = select i1 %frozen, i64 1, i64 0
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %view, i64 %upper, i64 0)
  ret i32 %status
}

define i32 @exact(i32 signext %n) noinline {
  %h = lshr exact i32 %n, 4
  %v = shl i32 %h, 4
  %frozen = freeze i32 %v
  %wide = zext i32 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %high = lshr i64 %wide, 32
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %wide, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @disjoint(i32 signext %n) noinline {
  %v = or disjoint i32 %n, 1
  %frozen = freeze i32 %v
  %wide = zext i32 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %high = lshr i64 %wide, 32
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %wide, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @oversized_shift(i32 signext %n) noinline {
  %b = trunc i32 %n to i8
  %v = lshr i8 1, %b
  %frozen = freeze i8 %v
  %wide = zext i8 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %high = lshr i64 %wide, 32
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %wide, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @out_of_range(i32 signext %n) noinline {
  %x = uitofp i32 %n to double
  %v = fptoui double %x to i8
  %frozen = freeze i8 %v
  %wide = zext i8 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %high = lshr i64 %wide, 32
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %wide, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @comparison_of_undef(i32 signext %n) noinline {
  %v = icmp slt i32 %n, undef
  %frozen = freeze i1 %v
  %wide = zext i1 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %view = select i1 %frozen, i64 1, i64 0
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %view, i64 %upper, i64 0)
  ret i32 %status
}

define i32 @poison_lane(i32 signext %n) noinline {
  %lanes = insertelement <4 x i32> poison, i32 %n, i32 0
  %v = extractelement <4 x i32> %lanes, i32 2
  %frozen = freeze i32 %v
  %wide = zext i32 %frozen to i64
  store volatile i64 %wide, ptr @whole
  %high = lshr i64 %wide, 32
  %upper = lshr i64 %wide, 3
  %status = call i32 @differs(i64 %wide, i64 %upper, i64 %high)
  ret i32 %status
}

define i32 @main() {
  %minus = load volatile i32, ptr @minus_one
  %zext_nneg = call i32 @zext_nneg(i32 signext %minus)
  %after_zext_nneg = or i32 0, %zext_nneg
  %zext_nneg_of_a_byte = call i32 @zext_nneg_of_a_byte(i32 signext %minus)
  %after_zext_nneg_of_a_byte = or i32 %after_zext_nneg, %zext_nneg_of_a_byte
  %range = call i32 @range(i32 signext %minus)
  %after_range = or i32 %after_zext_nneg_of_a_byte, %range
  %range_of_a_boolean = call i32 @range_of_a_boolean(i32 signext %minus)
  %after_range_of_a_boolean = or i32 %after_range, %range_of_a_boolean
  %comparison_of_a_range = call i32 @comparison_of_a_range(i32 signext %minus)
  %after_comparison_of_a_range = or i32 %after_range_of_a_boolean, %comparison_of_a_range
  %exact = call i32 @exact(i32 signext %minus)
  %after_exact = or i32 %after_comparison_of_a_range, %exact
  %disjoint = call i32 @disjoint(i32 signext %minus)
  %after_disjoint = or i32 %after_exact, %disjoint
  %oversized_shift = call i32 @oversized_shift(i32 signext %minus)
  %after_oversized_shift = or i32 %after_disjoint, %oversized_shift
  %out_of_range = call i32 @out_of_range(i32 signext %minus)
  %after_out_of_range = or i32 %after_oversized_shift, %out_of_range
  %comparison_of_undef = call i32 @comparison_of_undef(i32 signext %minus)
  %after_comparison_of_undef = or i32 %after_out_of_range, %comparison_of_undef
  %poison_lane = call i32 @poison_lane(i32 signext %minus)
  %after_poison_lane = or i32 %after_comparison_of_undef, %poison_lane
  ret i32 %after_poison_lane
}
