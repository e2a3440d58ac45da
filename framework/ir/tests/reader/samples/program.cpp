// Exceptions, virtual calls, atomics, vectors and thread-local data, with no header, for any version of clang.
typedef int Lanes __attribute__((vector_size(16)));
struct Large { long words[9]; };
struct Shape {
  virtual ~Shape() {}
  virtual long double area() const = 0;
};
template <int N> struct Square : Shape {
  long double area() const override { return N * 0.1L; }
};
void risky(Large, ...);
thread_local int depth = 3;
static const char *const names[] = {"one", "two", &"three"[2]};

static inline int scale(int value) { return __builtin_expect(value < 0, 0) ? -value : value * depth; }

int run(int *counter, Lanes lanes, int count) {
  static void *const steps[] = {&&even, &&odd};
  Shape *shape = new Square<7>;
  try {
    Large large = {{count}};
    risky(large, shape->area(), names[count]);
  } catch (const Shape &) {
    __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL);
  }
#pragma nounroll
  for (int index = 0; index < count; index++) lanes[index & 3] += scale(counter[index]);
  goto *steps[count & 1];
even:
  asm volatile("" : "+r"(count) : : "memory");
  return __atomic_compare_exchange_n(counter, &count, 0, true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
odd:
  return (__int128)lanes[count] * count >> 40;
}
