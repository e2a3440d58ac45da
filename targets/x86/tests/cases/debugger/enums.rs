#![allow(unused)]

enum Shape {
    Point,
    Circle(f32),
    Box { width: u8, height: i64 },
}

fn measure(shape: &Shape, name: &str, limit: Option<u32>) -> i64 {
    let mut area = match shape {
        Shape::Box { width, height } => i64::from(*width) * height,
        _ => 0,
    };
    area += name.len() as i64;
    area
}

fn main() {
    let shapes = [Shape::Point, Shape::Circle(1.5), Shape::Box { width: 3, height: -4 }];
    let (niche, nothing) = (Some(&shapes[1]), None::<&u8>);
    let pair = (u128::MAX, 'x');
    let area = measure(&shapes[2], "box", Some(7));
    std::process::exit(area as i32);
}

// (gdb) break enums.rs:14
// (gdb) continue
// enums::measure (shape=
// (gdb) print name
// = "box"
// (gdb) print *shape
// = enums::Shape::Box{width: 3, height: -4}
// (gdb) print limit
// Some(7)
// (gdb) print area
// = -12
// (gdb) set variable area = 100
// (gdb) finish
// Value returned is $
// = 103
// (gdb) print pair
// = (340282366920938463463374607431768211455, 120 'x')
// (gdb) print niche
// Some(0x
// (gdb) print nothing
// None
// (gdb) print shapes[0]
// = enums::Shape::Point
// (gdb) print shapes[1]
// = enums::Shape::Circle(1.5)
