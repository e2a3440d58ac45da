// Exceptions through calls that are inlined, with the library's containers for deep nests of small functions.
#include <stdexcept>
#include <stdio.h>
#include <vector>

volatile int chosen;
struct Noisy {
  int name;
  ~Noisy() { printf("~%d ", name); }
};

[[gnu::noinline]] static void may_throw(int place) {
  if (chosen == place) throw place;
  if (chosen == place + 10) throw std::runtime_error("text");
}

static void bare() { may_throw(1); }
static int cleans() { Noisy own{2}; bare(); own.name = 3; may_throw(2); return own.name; }
static int catches() {
  try { Noisy own{4}; return cleans(); } catch (const std::exception &error) { printf("%s ", error.what()); }
  may_throw(3);
  return 0;
}
static int rethrows() {
  try { may_throw(4); } catch (...) { printf("again "); throw; }
  return 5;
}

struct Shape { virtual int sides() const = 0; };
struct Square : Shape { int sides() const override { may_throw(5); return 4; } };
static int sides_of(const Shape &shape) { return shape.sides(); }

int main() {
  for (int choice : {0, 1, 2, 3, 4, 5, 11, 12, 13, 14, 15}) {
    int stage = 0;
    std::vector<int> results;
    chosen = choice;
    try {
      Noisy outer{1};
      results.push_back(catches());
      stage = 1;
      results.push_back(rethrows());
      stage = 2;
      results.push_back(sides_of(Square()));
      stage = results.at(chosen + 3);
    } catch (int place) {
      printf("int %d ", place);
    } catch (const std::exception &) {
      printf("other ");
    }
    printf("stage %d, %zu results\n", stage, results.size());
  }
}
