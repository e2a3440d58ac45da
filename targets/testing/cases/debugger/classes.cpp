#include <vector>

namespace shapes {
enum class Kind : unsigned char { round, square = 200 };
struct Base { virtual int sides() const { return 0; } int id = 1; };
struct Named { const char *name = "box"; static constexpr int limit = 12; static long count; };
long Named::count = 99;
template <typename T, int N> struct Box : Base, virtual Named {
    int sides() const override { return N; }
    T size[N] = {};
    Kind kind = Kind::square;
};
inline namespace units { int scale = 3; }
}
namespace alias = shapes;
using shapes::Box;

int measure(const shapes::Base &shape, std::vector<int> numbers) { return shape.sides() + numbers.back(); }

int main() {
    Box<short, 2> box;
    box.size[1] = shapes::Named::limit + alias::scale;
    std::vector<int> numbers{3, 1, 4};
    int shapes::Base::*member = &shapes::Base::id;
    return measure(box, numbers) + box.*member;
}

// (gdb) python sys.path.append("/usr/share/gcc/python"); from libstdcxx.v6 import printers; printers.register_libstdcxx_printers(None)
// (gdb) break measure
// (gdb) continue
// measure (shape=..., numbers=std::vector of length 3, capacity 3 = {...})
// (gdb) set print object on
// (gdb) print shape
// shapes::Box<short, 2> &)
// id = 1
// "box"
// size = {0, 15}, kind = shapes::Kind::square
// (gdb) up
// (gdb) print numbers
// = std::vector of length 3, capacity 3 = {3, 1, 4}
// (gdb) print box.*member
// = 1
// (gdb) print shapes::Named::count + shapes::Named::limit + alias::units::scale
// = 114
// (gdb) ptype box
// [with T = short] : public shapes::Base, public virtual shapes::Named
// virtual int sides(void) const;
// (gdb) break shapes::Box<short, 2>::sides
// (gdb) continue
// (gdb) finish
// Value returned is $
// = 2
