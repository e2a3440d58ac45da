// Exceptions through frames of every shape, with values in saved registers, cleanups, rethrows and catch-all.
#include <cstdio>
#define APART __attribute__((noinline))

struct Base { int code; };
struct Derived : Base {};
struct Noisy {
  int id;
  ~Noisy() { std::printf("~%d ", id); }
};
static volatile int one = 1;

APART static int fail(int kind) {
  if (kind == 1) throw 7;
  if (kind == 2) throw Derived{{9}};
  if (kind == 3) throw "text";
  return kind;
}
// The frame is set up only on the path that calls.
APART int late_frame(int kind, int x) { return kind < 0 ? x : fail(kind) * x + fail(0); }
APART int large(int kind) {
  volatile char bytes[70000];
  bytes[69999] = kind;
  Noisy noisy{1};
  return late_frame(bytes[69999], 3) + 1;
}
APART int aligned(int kind) {
  alignas(256) volatile int cell = kind;
  return large(cell) + cell;
}
APART int growing(int kind, int size) {
  volatile char *bytes = static_cast<char *>(__builtin_alloca(size));
  bytes[size - 1] = kind;
  try {
    return aligned(bytes[size - 1]);
  } catch (Base &base) {
    base.code += bytes[size - 1];
    throw;
  }
}
template <class T> APART T keeps(int kind, T a, T b) {
  T sum = a * b, difference = a - b;
  try {
    Noisy noisy{2};
    sum += growing(kind, 100 * one);
    difference += fail(kind + 1);
  } catch (int code) {
    return sum + difference + code;
  } catch (const Base &base) {
    return sum - difference + base.code;
  } catch (...) {
    return a;
  }
  return sum * difference;
}
int main() {
  for (int kind = -1; kind < 5; kind++) {
    double real = keeps<double>(kind, 1.5 * one, 2.25 * kind);
    long long whole = keeps<long long>(kind, 1ll << 33, kind * one);
    std::printf("%g %lld\n", real, whole);
  }
}
